"""The settings that every algorithm has."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxrl_loco.algorithms.schedules import linear_decay, warm_up
from jaxrl_loco.config.schema import Ignored, Steps, setting, settings
from jaxrl_loco.core.learner import Learner, Setup
from jaxrl_loco.core.rollout import Acting
from jaxrl_loco.networks.dense import Arithmetic
from jaxrl_loco.networks.settings import Networks


class TeacherRun(NamedTuple):
    path: str
    encoder: Callable[..., Any] | None  # its actor's, if that is the user's own


@settings
class Algorithm:
    """The settings that every algorithm has. A subclass must give `learner`."""

    EXTENSIBLE: ClassVar[bool] = True

    rollout_steps: int = setting(12, "Steps per environment per iteration.", at_least=1)
    learning_rate: float = setting(3e-3, "Initial Adam learning rate.", above=0, at_most=1)
    decay_steps: Steps | None = setting(
        None, "Environment steps of linear rate decay; None is total_steps.", at_least=1
    )
    decay_to: float = setting(0.1, "Final / initial learning rate.", at_least=0, at_most=1)
    rate_warmup_steps: Steps | None = setting(
        None,
        "Learning rate warm-up, environment steps. None is 0, or 20 iterations when fine-tuning.",
        at_least=0,
    )
    soap: bool = setting(False, "Run Adam in each layer's eigenbasis, which takes fewer steps.")
    mixed_precision: bool = setting(
        False, "Train with bfloat16 matmuls in hidden layers; the rest is float32."
    )
    max_gradient_norm: float = setting(1.0, "Gradient clipping norm.", above=0)

    @property
    def arithmetic(self) -> Arithmetic:
        return "bfloat16" if self.mixed_precision else "quick"

    @property
    def acting(self) -> Acting:
        return Acting()

    @property
    def rollouts_ahead(self) -> int:
        """How far the collector may run ahead of the learner."""
        return 0

    @property
    def rollouts_held(self) -> int:
        return self.rollouts_ahead + 1

    def over(self, total_steps: int) -> Self:
        """Fit its schedule to a run of this length, unless it has a length of its own."""
        return dataclasses.replace(self, decay_steps=self.decay_steps or total_steps)

    def rate_decay(self, steps: jax.Array) -> jax.Array | float:
        assert self.decay_steps, "a learner is made from algorithm.over(total_steps)"
        return linear_decay(steps, self.decay_steps, self.decay_to)

    def decayed_rate(self, steps: jax.Array) -> jax.Array:
        rate = self.learning_rate * self.rate_decay(steps)
        return jnp.asarray(rate * warm_up(steps, self.rate_warmup_steps))

    def complete(self, networks: Networks) -> Networks:
        """Write in this algorithm's choices, in place of those that were left to it."""
        return networks.defaulting_to("gaussian", varying_std=False)

    def check_fit(self, networks: Networks, envs: int, devices: int) -> None:
        """Refuse networks that it cannot train, or `envs` on each device that it cannot divide."""

    def ignored(self, networks: Networks) -> Ignored:
        """The settings that it has no use for."""
        return {}

    def critic_signature(self) -> object:
        """Equal for two algorithms only if one's critic can serve the other."""
        return type(self).__name__

    def auxiliary_inputs(self) -> tuple[str, ...]:
        """The observation groups that its agent's auxiliary network reads, if it has one."""
        return ()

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
        """Scale a rollout's length, and its minibatches if it has any, by these factors."""
        return dataclasses.replace(self, rollout_steps=math.ceil(rollout * self.rollout_steps))

    @classmethod
    def like(cls, other: "Algorithm", **changes: Any) -> Self:
        """Make one with another algorithm's values of the settings that both inherit."""
        common: Any = next(base for base in cls.__mro__ if isinstance(other, base))
        shared = {field.name: getattr(other, field.name) for field in dataclasses.fields(common)}
        return cls(**shared | changes)

    def learner(self, setup: Setup) -> Learner:
        raise NotImplementedError(f"{type(self).__name__} has no learner(setup)")
