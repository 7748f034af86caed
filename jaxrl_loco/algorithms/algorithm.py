"""What the rollout and the training loop ask of an algorithm."""

from collections.abc import Callable
from typing import Any, Protocol

import jax
from flax import struct

from jaxrl_loco.envs.episodes import Step
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.networks.normaliser import Normaliser
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.networks.torsos import Memory

Metrics = dict[str, jax.Array]


class Transition(Step):
    """A step, with what came before it. A rollout is one of these with leaves [T, B, ...]."""

    observation: Observation
    memory: Memory  # the actor's, before this step
    start: jax.Array  # bool: the first step of an episode
    decision: Any  # what the algorithm noted when it acted


class Agent(struct.PyTreeNode):
    """What training has learned: the part of a run that another run can start from."""

    actor: Weights
    critic: Weights
    returns: Normaliser  # the units of the critic's output


class Learner(Protocol):
    """Pure functions over a state: a pytree whose `agent` field is the same on every device."""

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> Any:
        """A first state. Call `rollout_shapes` only if it is needed: it traces a rollout."""

    def act(
        self,
        actor: Weights,
        memory: Memory,
        observation: Observation,
        start: jax.Array,
        key: jax.Array,
    ) -> tuple[Memory, jax.Array, Any]:
        """Explore. Returns the next memory, the action, and the decision to keep."""

    def update(
        self, state: Any, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        """Learn from a rollout. `steps`, a float, counts the environment steps before it."""
