"""The actor and the critic, from raw observation groups to a distribution and a value."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.networks.distributions import Gaussian, SquashedGaussian
from jaxrl_loco.networks.normaliser import DeviceMean, Normaliser
from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.networks.torsos import MLP, NO_MEMORY, Memory

_INPUT_LIMIT = 10.0  # standard deviations


@settings
class Networks:
    actor_inputs: tuple[str, ...] = setting(("sensors",), "The observation groups that it reads.")
    critic_inputs: tuple[str, ...] = setting(
        ("sensors", "privileged"), "The observation groups that it reads."
    )
    actor_sizes: tuple[int, ...] = setting((64, 64), "Hidden layers.", at_least=1, at_most=8192)
    critic_sizes: tuple[int, ...] = setting((128, 64), "Hidden layers.", at_least=1, at_most=8192)
    actor_encoder: Callable[..., Any] | None = setting(
        None, "Makes your own Flax module, which comes before the hidden layers."
    )
    critic_encoder: Callable[..., Any] | None = setting(None, "The same for the critic.")
    activation: Literal["elu", "relu", "silu", "tanh"] = setting("elu", "In every hidden layer.")
    distribution: Literal["gaussian", "tanh"] = setting(
        "gaussian", "The policy's noise. tanh squashes actions into (-1, 1)."
    )
    initial_std: float = setting(0.45, "The policy's noise at the start.", above=0)
    symmetric: bool = setting(True, "Average the actor with its left-right mirror image.")
    normalise_observations: bool = setting(True, "Standardise inputs by their running moments.")
    normalise_values: bool = setting(True, "Have the critic predict standardised returns.")


class Weights(struct.PyTreeNode):
    """One network: what gradients train, and what statistics set."""

    params: Any
    inputs: Normaliser


class _Network:
    """A torso over some observation groups, joined and normalised."""

    def __init__(
        self, config: Networks, groups: tuple[str, ...], spaces: dict[str, Space], torso: MLP
    ) -> None:
        for group in groups or ("",):
            if group not in spaces:
                raise InputError(
                    f"networks: the {type(self).__name__.lower()}'s input {group!r} is not in "
                    f"task.observations. {suggest(group, spaces)}"
                )
        self._config, self._groups, self._torso = config, groups, torso
        self._input_space = Space.concatenate([spaces[group] for group in groups])

    def init(self, key: jax.Array) -> Weights:
        x = jnp.zeros(self._input_space.size)
        params = self._torso.init(key, NO_MEMORY, x, jnp.array(True))["params"]
        return Weights(params, Normaliser.create(x.shape))

    def adapt(self, weights: Weights, seen: Observation, device_mean: DeviceMean) -> Weights:
        """Take these observations into the input normaliser."""
        if not self._config.normalise_observations:
            return weights
        return weights.replace(inputs=weights.inputs.update(self._join(seen), device_mean))

    def _join(self, observation: Observation) -> jax.Array:
        return jnp.concatenate([observation[group] for group in self._groups], axis=-1)

    def _apply(
        self, weights: Weights, memory: Memory, x: jax.Array, start: jax.Array
    ) -> tuple[Memory, jax.Array]:
        if self._config.normalise_observations:
            x = jnp.clip(weights.inputs.normalise(x), -_INPUT_LIMIT, _INPUT_LIMIT)
        outputs: Any = self._torso.apply({"params": weights.params}, memory, x, start)
        return outputs


class Actor(_Network):
    def __init__(self, config: Networks, spaces: dict[str, Space], actions: Space) -> None:
        # A small last layer starts the robot near its standing pose.
        torso = MLP(config.actor_sizes, config.activation, actions.size, 0.01, config.actor_encoder)
        super().__init__(config, config.actor_inputs, spaces, torso)
        self._actions = actions
        if config.symmetric and not (self._input_space.mirror and actions.mirror):
            raise InputError(
                "networks.symmetric needs a mirror image of all that the actor reads. Give each "
                "of its observation terms a `mirror`, or set networks.symmetric=False."
            )

    def init(self, key: jax.Array) -> Weights:
        weights = super().init(key)
        log_std = jnp.full(self._actions.size, np.log(self._config.initial_std), jnp.float32)
        return weights.replace(params={**weights.params, "log_std": log_std})

    def __call__(
        self, weights: Weights, memory: Memory, observation: Observation, start: jax.Array
    ) -> tuple[Memory, Gaussian]:
        x, log_std = self._join(observation), weights.params["log_std"]
        mirror_input, mirror_action = self._input_space.mirror, self._actions.mirror
        if self._config.symmetric and mirror_input and mirror_action:
            memory, means = self._apply(weights, memory, jnp.stack([x, mirror_input(x)]), start)
            mean = (means[0] + mirror_action(means[1])) / 2
            log_std = (log_std + log_std[mirror_action.sources]) / 2
        else:
            memory, mean = self._apply(weights, memory, x, start)
        family = SquashedGaussian if self._config.distribution == "tanh" else Gaussian
        return memory, family(mean, jnp.broadcast_to(log_std, mean.shape))


class Critic(_Network):
    """Predicts the value in the units of a `Normaliser` of returns, which the learner keeps."""

    def __init__(self, config: Networks, spaces: dict[str, Space]) -> None:
        torso = MLP(config.critic_sizes, config.activation, 1, 0.1, config.critic_encoder)
        super().__init__(config, config.critic_inputs, spaces, torso)

    def __call__(self, weights: Weights, observation: Observation) -> jax.Array:
        _, value = self._apply(weights, NO_MEMORY, self._join(observation), jnp.array(False))
        return value[..., 0]

    def adapt_returns(
        self, returns: Normaliser, targets: jax.Array, device_mean: DeviceMean
    ) -> Normaliser:
        return returns.update(targets, device_mean) if self._config.normalise_values else returns
