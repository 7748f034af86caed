"""Distributions over actions.

A *sample* is what is drawn and stored; its *action* is what the environment gets. They differ only
under a squash, where keeping the sample saves inverting a saturated tanh.
"""

from collections.abc import Iterable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.networks.normaliser import Real, real_mean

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
        return jnp.sum(0.5 * (jnp.exp(2 * log_ratio) - 1 + z**2) - log_ratio, axis=-1)


class SquashedGaussian(Gaussian):
    """`limit * tanh(x / limit)` of a Gaussian x: small actions as they were, and none too large."""

    limit: float = struct.field(pytree_node=False, default=1.0)

    def action(self, sample: jax.Array) -> jax.Array:
        return self.limit * jnp.tanh(sample / self.limit)

    def log_prob(self, sample: jax.Array) -> jax.Array:
        return super().log_prob(sample) - _log_tanh_slope(sample / self.limit).sum(axis=-1)

    def entropy(self) -> jax.Array:
        """H(x) + E[log tanh'(x)]. The expectation has no closed form, so it is by quadrature."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(16)
        samples = self.mean[..., None] + jnp.exp(self.log_std)[..., None] * nodes
        expected = _log_tanh_slope(samples / self.limit) @ (weights / weights.sum())
        return super().entropy() + expected.sum(axis=-1)


class Mixed(struct.PyTreeNode):
    """Some floats, perhaps none, followed by independent choices. An index is kept as a float."""

    floats: Gaussian
    log_chances: tuple[jax.Array, ...]  # for each choice, [..., options]

    def sample(self, key: jax.Array) -> jax.Array:
        key, *keys = jax.random.split(key, 1 + len(self.log_chances))
        indices = map(jax.random.categorical, keys, self.log_chances)
        return _with_indices(self.floats.sample(key), indices)

    def action(self, sample: jax.Array) -> jax.Array:
        floats, indices = self._split(sample)
        return _with_indices(self.floats.action(floats), indices)

    def mode(self) -> jax.Array:
        return _with_indices(self.floats.mode(), (x.argmax(axis=-1) for x in self.log_chances))

    def log_prob(self, sample: jax.Array) -> jax.Array:
        floats, indices = self._split(sample)
        return self.floats.log_prob(floats) + sum(
            jnp.take_along_axis(x, index[..., None].astype(int), axis=-1)[..., 0]
            for x, index in zip(self.log_chances, indices, strict=True)
        )

    def entropy(self) -> jax.Array:
        return self.floats.entropy() - sum((jnp.exp(x) * x).sum(axis=-1) for x in self.log_chances)

    def kl(self, other: Self) -> jax.Array:
        pairs = zip(self.log_chances, other.log_chances, strict=True)
        return self.floats.kl(other.floats) + sum((jnp.exp(p) * (p - q)).sum(-1) for p, q in pairs)

    def _split(self, sample: jax.Array) -> tuple[jax.Array, tuple[jax.Array, ...]]:
        size = self.floats.mean.shape[-1]
        return sample[..., :size], jnp.unstack(sample[..., size:], axis=-1)


# Mixed has Gaussian's methods, and each is only ever compared with another of its own kind.
Policy = Any


def floats_of(policy: Policy) -> Gaussian:
    return policy.floats if isinstance(policy, Mixed) else policy


def std_metric(policy: Policy, real: Real) -> dict[str, jax.Array]:
    """The mean deviation of its floats, before any squash, if it has floats."""
    log_std = floats_of(policy).log_std
    return {"policy/std": real_mean(jnp.exp(log_std).mean(axis=-1), real)} if log_std.size else {}


def _with_indices(floats: jax.Array, indices: Iterable[jax.Array]) -> jax.Array:
    return jnp.concatenate([floats, jnp.stack(list(indices), axis=-1).astype(float)], axis=-1)


def _log_tanh_slope(x: jax.Array) -> jax.Array:
    """log(1 - tanh(x)^2), in a form that stays finite for large x."""
    return 2 * (np.log(2) - x - jax.nn.softplus(-2 * x))
