"""The interface between a task and everything that learns from it."""

from typing import Any, Protocol

import jax
from flax import struct

from jaxrl_loco.networks.spaces import Observation, Space


class Outcome(struct.PyTreeNode):
    """What one step led to, before any reset."""

    observation: Observation
    reward: jax.Array  # [B]
    terminated: jax.Array  # [B] bool: the episode has no future, as after a fall
    failed: jax.Array  # [B] bool: the simulation broke, and nothing here has meaning
    metrics: dict[str, jax.Array]  # each [B], reported as its mean over an iteration


class Env(Protocol):
    """A batch of environments as pure functions, with no time limit and no automatic reset.

    *Traits* are what each environment keeps from one episode to the next, such as its masses.
    Traits and states are pytrees whose every leaf has the batch as its first axis.
    """

    observation_spaces: dict[str, Space]
    action_space: Space
    episode_steps: int

    def draw_traits(self, seed: int, count: int) -> Any:
        """Runs once, on the host."""

    def reset(self, traits: Any, key: jax.Array, last: Any = None) -> tuple[Any, Observation]:
        """A fresh state, and its observation. A curriculum may look at the `last` one, if any."""

    def step(
        self, traits: Any, state: Any, action: jax.Array, key: jax.Array
    ) -> tuple[Any, Outcome]: ...
