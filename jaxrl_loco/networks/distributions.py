"""Distributions over actions.

A *sample* is what is drawn and stored; its *action* is what the environment gets. They differ only
under a squash, where keeping the sample saves inverting a saturated tanh.
"""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

_LOG_SQRT_TWO_PI = 0.5 * np.log(2 * np.pi)


class Gaussian(struct.PyTreeNode):
    """Independent normal distributions along the last axis, which the densities sum over."""

    mean: jax.Array  # [..., A]
    log_std: jax.Array  # [..., A]

    def sample(self, key: jax.Array) -> jax.Array:
        return self.mean + jnp.exp(self.log_std) * jax.random.normal(key, self.mean.shape)

    def action(self, sample: jax.Array) -> jax.Array:
        return sample

    def mode(self) -> jax.Array:
        """The action to take when not exploring."""
        return self.action(self.mean)

    def log_prob(self, sample: jax.Array) -> jax.Array:
        """The log density of the sample's action."""
        z = (sample - self.mean) * jnp.exp(-self.log_std)
        return jnp.sum(-0.5 * z**2 - self.log_std - _LOG_SQRT_TWO_PI, axis=-1)

    def entropy(self) -> jax.Array:
        return jnp.sum(0.5 + self.log_std + _LOG_SQRT_TWO_PI, axis=-1)

    def kl(self, other: Self) -> jax.Array:
        """KL(self || other). Squashing both leaves it as it is."""
        log_ratio = self.log_std - other.log_std
        z = (self.mean - other.mean) * jnp.exp(-other.log_std)
        return jnp.sum(0.5 * (jnp.expm1(2 * log_ratio) + z**2) - log_ratio, axis=-1)


class SquashedGaussian(Gaussian):
    """tanh of a Gaussian, so that every action lies in (-1, 1)."""

    def action(self, sample: jax.Array) -> jax.Array:
        return jnp.tanh(sample)

    def log_prob(self, sample: jax.Array) -> jax.Array:
        return super().log_prob(sample) - _log_tanh_slope(sample).sum(axis=-1)

    def entropy(self) -> jax.Array:
        """H(x) + E[log tanh'(x)]. The expectation has no closed form, so it is by quadrature."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(16)
        samples = self.mean[..., None] + jnp.exp(self.log_std)[..., None] * nodes
        expected = _log_tanh_slope(samples) @ (weights / weights.sum())
        return super().entropy() + expected.sum(axis=-1)


def _log_tanh_slope(x: jax.Array) -> jax.Array:
    """log(1 - tanh(x)^2), in a form that stays finite for large x."""
    return 2 * (np.log(2) - x - jax.nn.softplus(-2 * x))
