"""What all outside environments share: their settings, stacked frames, and actions in bounds."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import jax
from numpy.typing import ArrayLike

from jaxrl_loco.config.own_code import function_name
from jaxrl_loco.config.schema import REQUIRED, Ignored, setting, settings
from jaxrl_loco.core.env import Env, Outcome
from jaxrl_loco.core.pipeline import FramePipeline, no_history, stack_frames
from jaxrl_loco.errors import InputError, suggest, users_code
from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.task import Signature, Task

T = TypeVar("T")


@settings
class Outside(Task):
    """A task that is not one of ours. It has no use for a config's `robot` and `physics`."""

    env: str | Callable[..., Any] = setting(
        REQUIRED, "Environment name or factory.", positional=True
    )
    options: dict[str, bool | int | float | str] = setting(
        {}, "Its keyword arguments.", positional=True
    )
    history: dict[str, int] = setting(
        {}, "Stacked frames, by observation group.", at_least=1, at_most=200
    )
    privileged: tuple[str, ...] = setting(
        (), "Critic-only groups, besides those named privileged*."
    )
    action_mask: str | None = setting(
        None, "Group that is 1 for legal actions. Turn-based games have their own."
    )

    def make_env(self, robot: Robot, physics: Physics) -> "OutsideEnv":
        what = f"task: {type(self).__name__} could not make {self.env!r}"
        with users_code(what, "Check task.env and task.options."):
            return OutsideEnv(self.adapter(), self)

    def ignored(self, physics: Physics) -> Ignored:
        return dict.fromkeys(("robot.*", "physics.*"), "this task has its own robot and physics")

    def observation_signature(self, groups: Sequence[str]) -> Signature:
        return {f"task.history.{group}": self.history.get(group, 1) for group in groups}

    def reward_signature(self) -> object:
        return self.env if isinstance(self.env, str) else function_name(self.env), self.options

    def judged_as(self, other: Task) -> Task | None:
        if type(other) is not type(self) or other.env != self.env:
            return None
        return dataclasses.replace(self, options=other.options)

    def adapter(self) -> "Adapter":
        raise NotImplementedError


class Adapter(Env):
    """Takes actions in the environment's own units, and gives one frame at a time."""

    action_bounds: tuple[ArrayLike, ArrayLike] = (-1.0, 1.0)


class OutsideEnv(Env):
    def __init__(self, adapter: Adapter, task: Outside) -> None:
        self._adapter = adapter
        self.frames = adapter.observation_spaces
        for setting_name in ("history", "privileged"):
            for group in getattr(task, setting_name):
                if group not in self.frames:
                    raise InputError(
                        f"task.{setting_name} names {group!r}. {suggest(group, self.frames)}"
                    )
        self.observation_spaces = {
            group: dataclasses.replace(
                space,
                size=space.size * task.history.get(group, 1),
                frames=task.history.get(group, 1),
                privileged=group.startswith("privileged") or group in task.privileged,
            )
            for group, space in self.frames.items()
        }
        self.action_space = _masked(adapter.action_space, task.action_mask, self.frames)
        self.action_bounds = adapter.action_bounds
        self._pipeline = FramePipeline(
            self.observation_spaces, self.action_space, self.action_bounds
        )
        self.episode_steps = adapter.episode_steps
        self.team_size = adapter.team_size

    def draw_params(self, seed: int, count: int) -> Any:
        return self._adapter.draw_params(seed, count)

    def reset(self, env_params: Any, key: jax.Array, last: Any = None) -> tuple[Any, Observation]:
        state, frames = self._adapter.reset(env_params, key, last[0] if last else None)
        blank = no_history(self.observation_spaces, len(jax.tree.leaves(frames)[0]))
        blank = {group: x.astype(frames[group].dtype) for group, x in blank.items()}
        observation, earlier = stack_frames(frames, blank)
        return (state, earlier), observation

    def step(
        self, env_params: Any, state: Any, action: jax.Array, key: jax.Array
    ) -> tuple[Any, Outcome]:
        inner, outcome = self._adapter.step(
            env_params, state[0], self._pipeline.in_bounds(action), key
        )
        observation, earlier = stack_frames(outcome.observation, state[1])
        return (inner, earlier), outcome.replace(observation=observation)

    def take_logs(self) -> dict[str, float]:
        return self._adapter.take_logs()

    def close(self) -> None:
        self._adapter.close()


def _masked(actions: Space, group: str | None, frames: dict[str, Space]) -> Space:
    if group is None:
        return actions
    if group not in frames:
        raise InputError(f"task.action_mask names {group!r}. {suggest(group, frames)}")
    if frames[group].shape != (sum(actions.choices),):
        raise InputError(
            f"task.action_mask: {group!r} has shape {frames[group].shape}. Name a group with one "
            f"number for each of the actions' {sum(actions.choices)} choices."
        )
    return dataclasses.replace(actions, mask=group)


def as_groups(pairs: Iterable[tuple[object, T]]) -> dict[str, T]:
    """Under names that a config, a checkpoint and C can all hold."""
    groups = {}
    for key, value in pairs:
        if (name := re.sub(r"^(?=\d)|[^A-Za-z0-9]", "_", str(key))) in groups:
            raise InputError(f"Two observations would both be the group {name!r}. Rename one.")
        groups[name] = value
    return groups
