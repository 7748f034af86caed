"""A trained controller as one pure function."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from jaxrl_loco.core.pipeline import Pipeline
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import Actor, Weights
from jaxrl_loco.networks.spaces import Observation


class Policy:
    """The pipeline and the actor that trained, for one robot, over a flat state.

    It can be jitted, vmapped and differentiated. The actor's memory comes last in its state.

    Attributes:
        signal_shapes: of each signal that it needs, by name.
        facts: a robot's `joint_names`, `kp`, `kd`, `home`, `control_dt` and so on, as exported.
        weights: the actor's. Pass others to a call, to differentiate by them.
    """

    def __init__(self, pipeline: Pipeline, actor: Actor, weights: Weights) -> None:
        self.pipeline = pipeline
        self.weights = weights
        self.signal_shapes = pipeline.signal_shapes
        self.facts = pipeline.facts()
        self._actor = actor
        flat, self._unflatten = ravel_pytree((pipeline.initial_state(), actor.first_memory()))
        self.state_size = flat.size
        self.memory_size = actor.memory_size

    def initial_state(self) -> jax.Array:
        return jnp.zeros(self.state_size)

    def __call__(
        self, state: ArrayLike, signals: Mapping[str, ArrayLike], weights: Weights | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Return the next state and the joint targets. A state of one zero is the initial one."""
        return self._step(state, signals, weights)[:2]

    def act(
        self, state: ArrayLike, signals: Mapping[str, ArrayLike], weights: Weights | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Return the next state and the action, which is what an environment takes."""
        return self._step(state, signals, weights)[::2]

    def act_on(self, observation: Observation) -> jax.Array:
        """Return the action of an actor with no memory, for an observation built elsewhere."""
        memory, start = self._actor.first_memory(), jnp.array(False)
        return self._actor.step(self.weights, memory, observation, start).policy.mode()

    def _step(
        self, state: ArrayLike, signals: Mapping[str, ArrayLike], weights: Weights | None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        state = self.initial_state() + state if jnp.ndim(state) == 0 else state
        given = {**signals, "state": state}
        arrays = {name: jnp.asarray(x, float) for name, x in given.items()}
        for name, shape in (self.signal_shapes | {"state": (self.state_size,)}).items():
            if name not in arrays or arrays[name].shape != shape:
                found = f"has shape {arrays[name].shape}" if name in arrays else "is missing"
                raise InputError(f"{name!r} {found}. Give shape {shape}, and jax.vmap for a batch.")

        own, memory = self._unflatten(arrays.pop("state"))
        own, observation = self.pipeline.from_signals(own, arrays)
        acted = self._actor.step(weights or self.weights, memory, observation, jnp.array(False))
        own, output = self.pipeline.to_output(own, acted.policy.mode(), arrays)
        return ravel_pytree((own, acted.memory))[0], output, acted.policy.mode()
