"""Running means and variances."""

import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

# Averages a pytree over the devices that train together.
DeviceMean = Callable[[Any], Any]

# Which steps belong to an episode. None means all of them.
Real = jax.Array | None

_SMALLEST_VARIANCE = 1e-4


def real_mean(x: jax.Array, real: Real) -> jax.Array:
    """Over the real steps, and zero if there are none."""
    return x.mean() if real is None else jnp.where(real, x, 0).sum() / jnp.maximum(real.sum(), 1)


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

    def update(self, samples: jax.Array, device_mean: DeviceMean, real: Real = None) -> Self:
        """Merge in `samples` [..., *shape], of which every device has the same number."""
        rows = math.prod(samples.shape[: samples.ndim - self.mean.ndim])
        samples = samples.reshape(rows, *self.mean.shape)
        weights = jnp.ones(rows) if real is None else real.ravel().astype(float)
        added, total = device_mean((weights.sum(), _weighted_sum(weights, samples)))
        mean = total / jnp.maximum(added, 1e-9)
        variance = device_mean(_weighted_sum(weights, jnp.square(samples - mean)))
        variance /= jnp.maximum(added, 1e-9)
        count = self.count + added
        share = added / jnp.maximum(count, 1e-9)
        shift = mean - self.mean
        return self.replace(
            mean=self.mean + share * shift,
            variance=(1 - share) * (self.variance + share * shift**2) + share * variance,
            count=count,
        )


def _weighted_sum(weights: jax.Array, rows: jax.Array) -> jax.Array:
    """At the default precision, a GPU would round the rows to ten bits."""
    return jnp.tensordot(weights, rows, 1, precision="highest")
