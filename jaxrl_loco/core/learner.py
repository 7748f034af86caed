"""What the rollout and the trainer ask of a learning algorithm."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.episodes import Step
from jaxrl_loco.networks.actor_critic import Actor, ActorOutput, Weights
from jaxrl_loco.networks.memory import Memory
from jaxrl_loco.networks.normaliser import DeviceMean
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.networks.spaces import Observation, Space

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
    critic: Any = None  # `Weights`, if the algorithm has a critic
    returns: Any = None  # a `Normaliser`: the units of the critic's output, if they adapt
    auxiliary: Any = None  # the `Weights` of any other network, such as AMP's discriminator


class LearnerState(Protocol):
    """Any pytree with this field, which is the same on every device."""

    @property
    def agent(self) -> Agent: ...


class Teacher(NamedTuple):
    actor: Actor
    weights: Weights


class Setup(NamedTuple):
    """What a learner is built for.

    Attributes:
        networks: their settings.
        observations: a `Space` for each group.
        actions: likewise.
        envs: how many there are on each device.
        devices: how many there are.
        device_mean: averages a pytree over them.
        examples: the environment's method of that name.
    """

    networks: Networks
    observations: dict[str, Space]
    actions: Space
    envs: int
    devices: int
    device_mean: DeviceMean
    teacher: Teacher | None = None
    examples: Callable[[str], np.ndarray] | None = None


class Learner(abc.ABC):
    """Pure functions over a `LearnerState`.

    Attributes:
        config: its algorithm's settings.
        setup: what it was built for.
        actor: the policy's network.
    """

    def __init__(self, config: Any, setup: Setup) -> None:
        self.config = config
        self.setup = setup
        self.device_mean = setup.device_mean
        self.actor = Actor(setup.networks, setup.observations, setup.actions, config.arithmetic)

    @abc.abstractmethod
    def new_agent(self, key: jax.Array) -> Agent: ...

    @abc.abstractmethod
    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> LearnerState:
        """Make a first state. Call `rollout_shapes` only if it is needed: it traces a rollout."""

    @abc.abstractmethod
    def explore(self, output: ActorOutput, key: jax.Array) -> tuple[jax.Array, Any]:
        """Return the action to take, and the decision to keep."""

    @abc.abstractmethod
    def update(
        self, state: Any, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        """Learn from a rollout. `steps`, a float, counts the environment steps before it."""

    def with_demonstrations(self, state: Any, demonstrations: ArrayTree) -> Any:
        """The state for the next `update`, if the algorithm names a file of them."""
        return state
