"""Running means and variances."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

# Averages a pytree over the devices that train together.
DeviceMean = Callable[[Any], Any]

_SMALLEST_VARIANCE = 1e-4


class Normaliser(struct.PyTreeNode):
    """The moments of everything seen so far. Before any data it changes nothing."""

    mean: jax.Array
    variance: jax.Array
    count: jax.Array  # A float, which cannot overflow.

    @classmethod
    def create(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape), jnp.ones(shape), jnp.zeros(()))

    def normalise(self, x: jax.Array) -> jax.Array:
        return (x - self.mean) * jax.lax.rsqrt(jnp.maximum(self.variance, _SMALLEST_VARIANCE))

    def denormalise(self, x: jax.Array) -> jax.Array:
        return x * jnp.sqrt(jnp.maximum(self.variance, _SMALLEST_VARIANCE)) + self.mean

    def update(self, samples: jax.Array, device_mean: DeviceMean) -> Self:
        """Merge in `samples` [..., *shape], of which every device has the same number."""
        samples = samples.reshape(-1, *self.mean.shape)
        mean = device_mean(samples.mean(axis=0))
        variance = device_mean(jnp.square(samples - mean).mean(axis=0))
        count = self.count + len(samples)
        share, shift = len(samples) / count, mean - self.mean
        return self.replace(
            mean=self.mean + share * shift,
            variance=(1 - share) * (self.variance + share * shift**2) + share * variance,
            count=count,
        )
