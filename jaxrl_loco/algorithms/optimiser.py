"""Adam with clipped gradients, averaged over devices."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from jaxrl_loco.algorithms.soap import scale_by_soap
from jaxrl_loco.core.learner import Metrics
from jaxrl_loco.networks.normaliser import DeviceMean

T = TypeVar("T")


class Adam:
    """It keeps all parameters in one vector, for one optimiser kernel and one all-reduce."""

    def __init__(
        self, max_gradient_norm: float, device_mean: DeviceMean, soap: bool = False
    ) -> None:
        """With `soap`, it works in the eigenbasis of each layer's gradients."""
        self._soap = soap
        self._device_mean = device_mean
        self._clip = optax.clip_by_global_norm(max_gradient_norm)
        self._adam = scale_by_soap() if soap else optax.scale_by_adam()

    def init(self, params: Any) -> optax.OptState:
        return self._adam.init(params if self._soap else ravel_pytree(params)[0])

    def step(
        self,
        loss: Callable[[T], tuple[jax.Array, Metrics]],
        params: T,
        state: optax.OptState,
        rate: jax.Array,
    ) -> tuple[T, optax.OptState, Metrics]:
        gradient, metrics = jax.grad(loss, has_aux=True)(params)
        return self.apply(gradient, metrics, params, state, rate)

    def apply(
        self, gradient: T, metrics: Metrics, params: T, state: optax.OptState, rate: jax.Array
    ) -> tuple[T, optax.OptState, Metrics]:
        """Take a step from this device's gradient, and the metrics that came with it."""
        vector, unravel = ravel_pytree(gradient)
        vector, metrics = self._device_mean((vector, metrics))
        clipped, _ = self._clip.update(vector, optax.EmptyState())
        direction, state = self._adam.update(unravel(clipped) if self._soap else clipped, state)
        metrics["optimiser/learning_rate"] = rate
        metrics["optimiser/gradient_norm"] = jnp.linalg.norm(vector)
        direction = direction if self._soap else unravel(direction)
        return optax.tree.add_scale(params, -rate, direction), state, metrics
