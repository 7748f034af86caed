"""A controller without its network: from signals to observations, and from actions to outputs.

Training and the deployed controller both run a task's pipeline, so the two cannot differ.
"""

import abc
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from chex import ArrayTree
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Observation, Space

Signals = Mapping[str, jax.Array]

# ONNX has other uses for these names.
RESERVED_SIGNALS = ("state", "next_state", "action", "joint_targets")


class Pipeline(abc.ABC):
    """It is for one robot, and for the observation groups of one actor."""

    output: str  # the name of what it gives
    signal_shapes: dict[str, tuple[int, ...]]
    spaces: dict[str, Space]
    action_space: Space

    @abc.abstractmethod
    def initial_state(self) -> ArrayTree:
        """Return a state of all zeros."""

    @abc.abstractmethod
    def from_signals(self, state: Any, signals: Signals) -> tuple[ArrayTree, Observation]: ...

    @abc.abstractmethod
    def to_output(
        self, state: Any, action: jax.Array, signals: Signals
    ) -> tuple[ArrayTree, jax.Array]: ...

    def facts(self) -> dict[str, Any]:
        """What whoever runs the controller must know, as plain values."""
        return {}


class FramePipeline(Pipeline):
    """Each signal is one frame of a group, flattened. The output is in the environment's units."""

    output = "action"

    def __init__(
        self,
        spaces: dict[str, Space],
        action_space: Space,
        bounds: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf),
    ) -> None:
        self.spaces = spaces
        self.action_space = action_space
        self._bounds = bounds
        self._groups = {
            f"{g}_" if g in ("state", "next_state", self.output) else g: g for g in spaces
        }
        self.signal_shapes = {
            k: (math.prod(spaces[g].frame_shape),) for k, g in self._groups.items()
        }

    def initial_state(self) -> ArrayTree:
        """The state has one unused number, because C has no empty arrays."""
        return no_history(self.spaces), jnp.zeros(())

    def from_signals(self, state: Any, signals: Signals) -> tuple[ArrayTree, Observation]:
        frames = {
            group: signals[name].reshape(self.spaces[group].frame_shape)
            for name, group in self._groups.items()
        }
        observation, history = stack_frames(frames, state[0])
        scaled = {g: x / 255 if self.spaces[g].is_bytes else x for g, x in observation.items()}
        return (history, state[1]), scaled

    def to_output(
        self, state: Any, action: jax.Array, signals: Signals
    ) -> tuple[ArrayTree, jax.Array]:
        return state, self.in_bounds(action)

    def in_bounds(self, action: jax.Array) -> jax.Array:
        """From -1 to 1 spans a float's bounds. One that lacks a bound is only clipped."""
        floats, indices = jnp.split(action, [self.action_space.size], axis=-1)
        low, high = (np.asarray(bound, np.float32) for bound in self._bounds)
        bounded = np.isfinite(low) & np.isfinite(high)
        start = np.where(bounded, low, -1)
        end = np.where(bounded, high, 1)
        floats = jnp.clip((start / 2 + end / 2) + (end / 2 - start / 2) * floats, low, high)
        return jnp.concatenate([floats, indices], axis=-1)

    def signals_in(self, observation: Observation) -> dict[str, jax.Array]:
        """Recover the signals behind a batch of observations."""
        signals = {}
        for name, group in self._groups.items():
            newest = observation[group][..., : self.spaces[group].frame_shape[-1]]
            signals[name] = newest.reshape(len(newest), -1).astype(float)
        return signals


def stack_frames(frames: Observation, history: Observation) -> tuple[Observation, Observation]:
    """Each frame with those before it, newest first on the last axis; and the next history."""
    stacked = {g: jnp.concatenate([frames[g], earlier], axis=-1) for g, earlier in history.items()}
    return stacked, {g: x[..., : history[g].shape[-1]] for g, x in stacked.items()}


def no_history(spaces: dict[str, Space], *batch: int) -> Observation:
    """Zeros, in place of the frames before an episode's first."""
    return {
        group: jnp.zeros((*batch, *space.image, space.size - space.frame_shape[-1]))
        for group, space in spaces.items()
    }


def refuse_privileged(groups: Sequence[str]) -> None:
    if groups:
        raise InputError(
            f"This run's actor reads the privileged group {groups[0]!r}, which only training has. "
            "Distil it, or train with that out of networks.actor_inputs."
        )
