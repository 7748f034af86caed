"""What the rollout and the training loop ask of an algorithm."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.algorithms.schedules import linear_decay, warm_up
from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.envs.episodes import Step
from jaxrl_loco.networks.actor_critic import Actor, ActorOutput, Weights
from jaxrl_loco.networks.dense import Arithmetic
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


class Teacher(NamedTuple):
    actor: Actor
    weights: Weights


class TeacherRun(NamedTuple):
    path: str
    encoder: Callable[..., Any] | None  # its actor's, if that is the user's own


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
    """Pure functions over a state: a pytree whose `agent` field is the same on every device.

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
    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> Any:
        """A first state. Call `rollout_shapes` only if it is needed: it traces a rollout."""

    @abc.abstractmethod
    def explore(self, output: ActorOutput, key: jax.Array) -> tuple[jax.Array, Any]:
        """The action to take, and the decision to keep."""

    @abc.abstractmethod
    def update(
        self, state: Any, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        """Learn from a rollout. `steps`, a float, counts the environment steps before it."""

    def with_demonstrations(self, state: Any, demonstrations: Any) -> Any:
        """The state for the next `update`, if the algorithm names a file of them."""
        return state


@settings
class Algorithm:
    """The settings that every algorithm has. A subclass must give `learner`."""

    EXTENSIBLE: ClassVar[bool] = True

    rollout_steps: int = setting(12, "Steps of each environment in an iteration.", at_least=1)
    learning_rate: float = setting(3e-3, "Adam's step size at the start.", above=0, at_most=1)
    decay_steps: int = setting(500_000, "Environment steps that a linear decay takes.", at_least=1)
    decay_to: float = setting(0.1, "The share of the rate left after that.", at_least=0, at_most=1)
    rate_warmup_steps: int | None = setting(
        None,
        "Environment steps over which the rate first rises. None is 0, or 20 iterations' worth "
        "when fine-tuning.",
        at_least=0,
    )
    soap: bool = setting(False, "Run Adam in each layer's eigenbasis, which takes fewer steps.")
    mixed_precision: bool = setting(
        False, "Train with the hidden layers' products in bfloat16. All else stays float32."
    )
    max_gradient_norm: float = setting(1.0, "Gradients are clipped to this norm.", above=0)

    @property
    def arithmetic(self) -> Arithmetic:
        return "bfloat16" if self.mixed_precision else "quick"

    @property
    def rollouts_ahead(self) -> int:
        """How far the collector may run ahead of the learner."""
        return 0

    @property
    def rollouts_held(self) -> int:
        return self.rollouts_ahead + 1

    def rate_decay(self, steps: jax.Array) -> jax.Array | float:
        return linear_decay(steps, self.decay_steps, self.decay_to)

    def decayed_rate(self, steps: jax.Array) -> jax.Array:
        rate = self.learning_rate * self.rate_decay(steps)
        return jnp.asarray(rate * warm_up(steps, self.rate_warmup_steps))

    def complete(self, networks: Networks) -> Networks:
        """With this algorithm's choices in place of those left to it."""
        return networks.defaulting_to("gaussian", varying_std=False)

    def check_fit(self, networks: Networks, envs: int, devices: int) -> None:
        """Refuse networks that it cannot train, or `envs` on each device that it cannot divide."""

    def ignored(self, networks: Networks) -> Ignored:
        """The settings that it has no use for."""
        return {}

    def critic_signature(self) -> object:
        """Equal for two algorithms only if one's critic can serve the other."""
        return type(self).__name__

    def replay_rows(self, num_envs: int) -> int:
        """Steps of each environment that it keeps, besides its rollouts."""
        return 0

    def teacher_run(self) -> TeacherRun | None:
        """A run whose actor its `Setup` must have."""
        return None

    def demonstrations_file(self) -> str | None:
        """Recorded transitions for its learner's `with_demonstrations`."""
        return None

    def resized(self, rollout: float, minibatches: int) -> Self:
        """With these factors on a rollout's length and on its minibatches, if it has any."""
        return dataclasses.replace(self, rollout_steps=math.ceil(rollout * self.rollout_steps))

    @classmethod
    def like(cls, other: "Algorithm", **changes: Any) -> Self:
        """With another algorithm's values of the settings that the two inherit in common."""
        common: Any = next(base for base in cls.__mro__ if isinstance(other, base))
        shared = {field.name: getattr(other, field.name) for field in dataclasses.fields(common)}
        return cls(**shared | changes)

    def learner(self, setup: Setup) -> Learner:
        raise NotImplementedError(f"{type(self).__name__} has no learner(setup)")
