"""One world of Brax or of MuJoCo Playground, with what their training wrappers would add."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# Neither library is imported until it is used, so their types cannot be named here.
BraxEnv = Any
State = Any
Model = Any

# The fields of a model that differ between worlds, by their path.
ModelFields = dict[str, jax.Array]


class BraxWorld:
    """Its physics multiplies in full float32, as a GPU's default of TF32 upsets the solvers."""

    def __init__(self, env: BraxEnv, action_repeat: int = 1) -> None:
        self._env = env
        self._action_repeat = action_repeat
        self.action_size = env.action_size

    def reset(self, key: jax.Array) -> tuple[State, Any]:
        with jax.default_matmul_precision("highest"):
            state = self._env.reset(key)
        return state, state.obs

    def step(self, state: State, action: jax.Array, key: jax.Array) -> tuple[Any, ...]:
        with jax.default_matmul_precision("highest"):
            if self._action_repeat > 1:
                return self._repeat(state, action)
            state = self._env.step(state, action)
        return state, state.obs, state.reward, state.done, state.metrics

    def _repeat(self, state: State, action: jax.Array) -> tuple[Any, ...]:
        """Any of the steps may end the episode, and those after it earn nothing."""

        def step(state: State, _: None) -> tuple[State, tuple[Any, ...]]:
            state = self._env.step(state, action)
            return state, (state.reward, jnp.bool_(state.done), state.metrics)

        state, (rewards, dones, metrics) = jax.lax.scan(step, state, length=self._action_repeat)
        had_ended = jnp.cumsum(dones, axis=0) - dones > 0
        return state, state.obs, jnp.where(had_ended, 0, rewards).sum(), dones.any(), metrics


class DomainRandomiser:
    """A model for each world, by Playground's `randomise(model, keys) -> (models, axes)`."""

    def __init__(
        self, env: BraxEnv, randomise: Callable[[Model, jax.Array], tuple[Model, Model]]
    ) -> None:
        self._env = env.unwrapped
        self._randomise = randomise
        # A randomiser may also set fields that are the same in every world.
        self._template, axes = randomise(env.mjx_model, _keys(0, 1))
        self._axes = _by_path(axes)
        self.example = self._varying(self._template)

    def draw(self, seed: int, count: int) -> ModelFields:
        """Each field is [count, ...], on the host."""
        models, _ = self._randomise(self._env.mjx_model, _keys(seed, count))
        return self._varying(models)

    @contextlib.contextmanager
    def applied(self, fields: ModelFields) -> Iterator[None]:
        """Playground's environments take no model as an argument, so theirs is swapped to trace."""
        nominal = self._env._mjx_model
        self._env._mjx_model = jax.tree.map_with_path(
            lambda path, shared: fields.get(_name(path), shared), self._template
        )
        try:
            yield
        finally:
            self._env._mjx_model = nominal

    def _varying(self, models: Model) -> ModelFields:
        fields = _by_path(models)
        return jax.device_get(
            {name: jnp.moveaxis(fields[name], axis, 0) for name, axis in self._axes.items()}
        )


def _keys(seed: int, count: int) -> jax.Array:
    """Folded, as the learner and the first episodes split the same seed's key."""
    return jax.random.split(jax.random.fold_in(jax.random.PRNGKey(np.uint32(seed)), 2**31), count)


def _by_path(model: Model) -> dict[str, Any]:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(model)}


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
