"""Gymnasium's vector environments, in each of their auto-reset modes, and EnvPool's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrl_loco.adapters.gymnasium_spaces import Actions, Observations
from jaxrl_loco.adapters.hosted import Frames, Hosted, Result
from jaxrl_loco.adapters.outside import Adapter, Outside
from jaxrl_loco.config.schema import settings
from jaxrl_loco.errors import InputError, import_extra


@settings
class Gymnasium(Outside):
    """A name goes to `gymnasium.make_vec`. A function is called as `env(num_envs, **options)`."""

    def adapter(self) -> Adapter:
        return Hosted(self._open)

    def check(self) -> None:
        if isinstance(self.env, str) and ":" in self.env:  # A stored config may import nothing.
            raise InputError("env names a module to import. Give a function that makes it instead.")

    def _open(self, count: int, seed: int) -> "_Vector":
        if not isinstance(self.env, str):
            return _Vector(self.env(count, **self.options), count, seed)
        gymnasium = import_extra("gymnasium", "gymnasium")
        return _Vector(gymnasium.make_vec(self.env, count, **self.options), count, seed)


@settings
class EnvPool(Outside):
    """A name goes to `envpool.make`. A function is called as `env(num_envs, seed, **options)`."""

    def adapter(self) -> Adapter:
        return Hosted(self._open)

    def check(self) -> None:
        if "batch_size" in self.options:
            raise InputError("options: every environment steps each time, so leave out batch_size.")

    def _open(self, count: int, seed: int) -> "_Vector":
        if not isinstance(self.env, str):
            return _Vector(self.env(count, seed, **self.options), count, None)
        make = import_extra("envpool", "envpool").make_gymnasium
        return _Vector(make(self.env, num_envs=count, seed=seed, **self.options), count, None)


class _Vector:
    """A `Host`."""

    team_size = 1

    def __init__(self, env: Any, count: int, seed: int | None) -> None:
        if (found := getattr(env, "num_envs", None)) != count:
            raise InputError(
                f"task.env was asked for a vector of {count} environments, and its num_envs is "
                f"{found}. Make as many as its first argument says."
            )
        self._env = env
        self._seed = seed
        self._observations = Observations(env.single_observation_space)
        self.spaces = self._observations.spaces
        self.actions = Actions(env.single_action_space)
        mode = env.metadata.get("autoreset_mode", "NextStep")
        self._mode = getattr(mode, "value", mode)
        self._ended = np.zeros(count, bool)

    def reset(self) -> Frames:
        return self._observations.of_batch(self._env.reset(seed=self._seed)[0])

    def step(self, action: np.ndarray) -> tuple[Result, list[Mapping[str, Any]]]:
        batch, reward, terminated, truncated, info = self._env.step(self.actions.to_batch(action))
        reached = following = self._observations.of_batch(batch)
        idle = self._ended & (self._mode == "NextStep")  # There, a reset takes up a step.
        self._ended = ended = np.logical_or(terminated, truncated)
        if ended.any() and self._mode == "SameStep":
            reached = {group: x.copy() for group, x in following.items()}
            for group, x in self._observations.of_each(list(info["final_obs"][ended])).items():
                reached[group][ended] = x
        elif ended.any() and self._mode == "Disabled":
            fresh = self._observations.of_batch(self._env.reset(options={"reset_mask": ended})[0])
            following = {group: x.copy() for group, x in reached.items()}
            for group, x in fresh.items():
                following[group][ended] = x[ended]
        return Result(reached, following, reward, terminated, truncated, idle), [info]

    def close(self) -> None:
        self._env.close()
