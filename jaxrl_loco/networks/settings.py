"""The shapes of the actor and the critic."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Self

from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.networks.spaces import Space

Convolutions = tuple[tuple[int, int, int], ...]

_CONVOLUTIONS = ((16, 4, 2), (32, 3, 2))


@settings
class Networks:
    """In order, a network has: convolutions, encoder, memory, estimator, layers and blocks."""

    actor_inputs: tuple[str, ...] = setting(
        (), "Actor's observation groups; () is all but the privileged."
    )
    critic_inputs: tuple[str, ...] = setting((), "Critic's groups; () is all.")
    actor_convolutions: Convolutions = setting(
        _CONVOLUTIONS, "For each image: (channels, kernel, stride).", at_least=1, at_most=1024
    )
    critic_convolutions: Convolutions = setting(
        _CONVOLUTIONS, "The same for the critic.", at_least=1, at_most=1024
    )
    actor_encoder: Callable[..., Any] | None = setting(None, "Factory for a custom Flax module.")
    critic_encoder: Callable[..., Any] | None = setting(None, "The same for the critic.")
    actor_memory: tuple[int, ...] = setting((), "RNN sizes.", at_least=1, at_most=8192)
    critic_memory: tuple[int, ...] = setting((), "RNN sizes.", at_least=1, at_most=8192)
    cell: Literal["gru", "lstm"] = setting("gru", "In every recurrent layer.")
    actor_estimates: str | None = setting(
        None, "Observation group that a learned state estimator predicts for the actor."
    )
    actor_estimator: tuple[int, ...] = setting(
        (64,), "That estimator's hidden layers.", at_least=1, at_most=8192
    )
    actor_estimate_size: int = setting(0, "Set by the run: that group's size.", at_least=0)
    actor_sizes: tuple[int, ...] = setting((64, 64), "Hidden layers.", at_least=1, at_most=8192)
    critic_sizes: tuple[int, ...] = setting((128, 64), "Hidden layers.", at_least=1, at_most=8192)
    actor_blocks: int = setting(0, "Residual blocks after those layers.", at_least=0, at_most=64)
    critic_blocks: int = setting(0, "The same for the critic.", at_least=0, at_most=64)
    activation: Literal["elu", "relu", "silu", "tanh"] = setting("elu", "In every hidden layer.")
    distribution: Literal["auto", "gaussian", "tanh"] = setting(
        "auto", "Action distribution; auto is tanh for SAC and TD3, else gaussian."
    )
    tanh_limit: float = setting(1.0, "Bound of tanh-squashed actions.", above=0)
    initial_std: float = setting(0.45, "Initial action std; TD3 has its own.", above=0)
    varying_std: bool | None = setting(None, "State-dependent std. None is true for SAC alone.")
    teams: tuple[int, ...] = setting(
        (),
        "Each agent's team; a team shares networks. () is one team.",
        at_least=0,
        at_most=63,
    )
    symmetric: bool = setting(True, "Average a robot's actor with its left-right mirror image.")
    normalise_observations: bool = setting(True, "Standardise vectors by their running moments.")
    normalise_values: bool = setting(True, "Have PPO's critic predict standardised returns.")

    @property
    def is_recurrent(self) -> bool:
        return bool(self.actor_memory or self.critic_memory)

    def ignored(self) -> Ignored:
        ignored = {}
        if not self.is_recurrent:
            ignored["networks.cell"] = "no network has a memory"
        if not self.actor_estimates:
            ignored["networks.actor_estimator"] = "networks.actor_estimates is None"
        if self.distribution != "tanh":
            ignored["networks.tanh_limit"] = "networks.distribution is not tanh"
        return ignored

    def reading(self, spaces: dict[str, Space]) -> Self:
        """Fill in the groups that each network reads, and the size of any estimate."""
        public = tuple(name for name, space in spaces.items() if not space.privileged)
        estimate_size = self.actor_estimate_size if self.actor_estimates else 0
        if self.actor_estimates in spaces:  # A controller's spaces are only those that it reads.
            estimate_size = spaces[self.actor_estimates].size
        return dataclasses.replace(
            self,
            actor_estimate_size=estimate_size,
            actor_inputs=self.actor_inputs or public,
            critic_inputs=self.critic_inputs or tuple(spaces),
        )

    def defaulting_to(self, distribution: Literal["gaussian", "tanh"], varying_std: bool) -> Self:
        return dataclasses.replace(
            self,
            distribution=distribution if self.distribution == "auto" else self.distribution,
            varying_std=varying_std if self.varying_std is None else self.varying_std,
        )
