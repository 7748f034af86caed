"""Pure JAX functions of one world: the user's own environments, Brax's and Playground's."""

import contextlib
import io
import math
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.adapters.brax_worlds import BraxEnv, BraxWorld, DomainRandomiser
from jaxrl_loco.adapters.outside import Adapter, Outside, as_groups
from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.core.env import Outcome
from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.physics.batching import map_worlds

T = TypeVar("T")


@settings
class PureJax(Outside):
    """`env(**options)` has `reset(key)`, `step(state, action, key)` and its action's sizes."""

    episode_steps: int = setting(1000, "The time limit.", at_least=1, at_most=10**9)

    def adapter(self) -> Adapter:
        return _Batched(self._world(), self.episode_steps)

    def _world(self) -> Any:
        if isinstance(self.env, str):
            raise InputError("task.env must be a class or function that makes your environment.")
        return self.env(**self.options)


@settings
class Brax(PureJax):
    """An environment without Brax's training wrappers, whose resets lose the last observation."""

    def _world(self) -> BraxWorld:
        return BraxWorld(self._make())

    def _make(self) -> BraxEnv:
        # Brax 0.14 checks that this field is uniform, and MuJoCo 4 no longer has it.
        if not hasattr(mujoco.MjModel, "geom_solmix"):
            mujoco.MjModel.geom_solmix = property(lambda model: np.ones(model.ngeom))
        return self._load(self.env) if isinstance(self.env, str) else self.env(**self.options)

    def _load(self, name: str) -> BraxEnv:
        with contextlib.redirect_stdout(io.StringIO()):  # It imports MJX, which prints notices.
            envs = import_extra("brax.envs", "brax")
        return envs.get_environment(name, **self.options)


@settings
class Playground(Brax):
    """For a name, `options` override the environment's default config."""

    episode_steps: int | None = setting(  # type: ignore[assignment]
        None,
        "The time limit, in actions. None is the environment's episode_length / action_repeat.",
        at_least=1,
        at_most=10**9,
    )
    action_repeat: int | None = setting(
        None,
        "Environment steps per action; None is the environment's own.",
        at_least=1,
        at_most=1000,
    )
    domain_randomisation: bool = setting(
        True, "Apply Playground's randomiser for this environment."
    )

    def adapter(self) -> Adapter:
        env = self._make()
        if hasattr(env, "mjx_model"):
            _require_jax_physics(env.mjx_model.impl.value)
        repeat = self.action_repeat or _own_count(env, "action_repeat", 1)
        steps = self.episode_steps or math.ceil(_own_count(env, "episode_length", 1000) / repeat)
        return _Batched(BraxWorld(env, repeat), steps, self._randomiser(env))

    def _load(self, name: str) -> BraxEnv:
        options = {"impl": "jax"} | self.options  # Playground's default is Warp.
        _require_jax_physics(options["impl"])
        return _registry().load(name, config_overrides=options)

    def _randomiser(self, env: BraxEnv) -> DomainRandomiser | None:
        if not (self.domain_randomisation and isinstance(self.env, str)):
            return None
        with contextlib.redirect_stdout(io.StringIO()):  # It prints a notice if there is none.
            randomise = _registry().get_domain_randomizer(self.env)
        return DomainRandomiser(env, randomise) if randomise else None


def _registry() -> ModuleType:
    with contextlib.redirect_stdout(io.StringIO()):
        return import_extra("mujoco_playground", "playground").registry


def _require_jax_physics(impl: object) -> None:
    if impl != "jax":
        raise InputError(
            f"task: Playground's impl is {impl!r}, and only 'jax' works here. Worlds are reset and "
            "saved one by one, while Warp keeps all their contacts in one buffer. Set impl to "
            "'jax' in task.options, or in the config that your own function gives it."
        )


def _own_count(env: BraxEnv, name: str, default: int) -> int:
    """From the config of a Playground environment, to which it gives no public name."""
    count = getattr(getattr(env, "_config", None), name, default)
    if count < 1:
        raise InputError(f"task: the environment's {name} is {count}. Make it at least 1.")
    return count


class _Batched(Adapter):
    def __init__(
        self, world: Any, episode_steps: int, randomiser: DomainRandomiser | None = None
    ) -> None:
        self._world = world
        self._randomiser = randomiser
        self.episode_steps = episode_steps
        choices = tuple(getattr(world, "action_choices", ()))
        self.action_space = Space(getattr(world, "action_size", 0), choices=choices)
        if self.action_space.shape == (0,):
            raise InputError("Give your environment an action_size, action_choices, or both.")
        key = jax.random.PRNGKey(0)
        env_params = randomiser.example if randomiser else np.zeros(1)
        state, observation = jax.eval_shape(self.reset, env_params, key)
        self.observation_spaces = {group: Space.of_batch(x) for group, x in observation.items()}
        if not isinstance(world, BraxWorld):  # Those are sound, and slow to trace.
            action = np.zeros((1, *self.action_space.shape), np.float32)
            jax.eval_shape(self.step, env_params, state, action, key)

    def draw_params(self, seed: int, count: int) -> Any:
        if self._randomiser is None:
            return super().draw_params(seed, count)
        return self._randomiser.draw(seed, count)

    def reset(self, env_params: Any, key: jax.Array, last: Any = None) -> tuple[Any, Observation]:
        return self._map(self._reset_one, env_params, key)

    def step(
        self, env_params: Any, state: Any, action: jax.Array, key: jax.Array
    ) -> tuple[Any, Outcome]:
        return self._map(self._step_one, env_params, key, state, action)

    def _map(self, function: Callable[..., T], env_params: Any, key: jax.Array, *batches: Any) -> T:
        """`function(*rows, key)` in each world, with that world's own model."""

        def in_world(world: tuple[Any, ...]) -> T:
            fields, *arguments = world
            if self._randomiser is None:
                return function(*arguments)
            with self._randomiser.applied(fields):
                return function(*arguments)

        keys = jax.random.split(key, len(jax.tree.leaves(env_params)[0]))
        return map_worlds(in_world, (env_params, *batches, keys))

    def _reset_one(self, key: jax.Array) -> tuple[Any, Observation]:
        state, observation = self._world.reset(key)
        return state, _groups(observation)

    def _step_one(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Outcome]:
        floats, indices = jnp.split(action, [self.action_space.size])
        parts = [part for part in (floats, indices.astype(int)) if part.size]
        dtypes = jax.tree.map(jnp.result_type, state)  # Now, as Brax writes into its old state.
        stepped, observation, reward, terminated, *logs = self._world.step(
            state, parts[0] if len(parts) == 1 else tuple(parts), key
        )
        stepped = jax.tree.map_with_path(_as_before, stepped, dtypes)
        metrics = {f"env/{k}": jnp.mean(x, dtype=float) for log in logs for k, x in log.items()}
        reward = jnp.float32(reward).reshape(())
        terminated = jnp.bool_(terminated).reshape(())
        return stepped, Outcome(_groups(observation), reward, terminated, jnp.array(False), metrics)


def _as_before(path: Any, new: Any, old: np.dtype) -> jax.Array:
    if jnp.issubdtype(jnp.result_type(new), np.floating) and old.kind in "biu":
        raise InputError(
            f"The environment's state{jax.tree_util.keystr(path)} is {old} after reset and a "
            "float after step. Make it a float in both, as with 0.0 in place of 0."
        )
    return jnp.asarray(new, old)


def _groups(observation: Any) -> Observation:
    """An array with three axes is an image, and any other is a vector."""
    named = observation if isinstance(observation, Mapping) else {"observation": observation}
    groups = {}
    for name, value in as_groups(named.items()).items():
        x = jnp.asarray(value)
        is_pixels = x.ndim == 3 and x.dtype == np.uint8
        x = x if is_pixels else x.astype(float)
        groups[name] = x if x.ndim == 3 else x.ravel()
    return groups
