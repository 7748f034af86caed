"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of each layer's gradients.

For a weight matrix with gradient G, the bases are the eigenvectors of the running means of G G^T
and G^T G. A robot's inputs are strongly correlated, a history's frames most of all, and plain Adam
is slow to learn from their differences.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

_MOMENTUM = 0.9
_DECAY = 0.99  # of the second moments
_REFRESH_STEPS = 12  # between eigendecompositions
_WIDEST = 1024  # A wider matrix would take too long to decompose, and gets plain Adam.


class _Moments(NamedTuple):
    """Of one array. The tuples are of its two sides, and are empty if it gets plain Adam."""

    mean: jax.Array
    square: jax.Array  # in the bases
    covariances: tuple[jax.Array, ...]
    bases: tuple[jax.Array, ...]


class SoapState(NamedTuple):
    steps: jax.Array
    moments: tuple[_Moments, ...]  # for each leaf


def scale_by_soap() -> optax.GradientTransformation:
    def init(params: Any) -> SoapState:
        return SoapState(jnp.int32(0), tuple(map(_first_moments, jax.tree.leaves(params))))

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, SoapState]:
        gradients, structure = jax.tree.flatten(updates)
        pairs = zip(gradients, state.moments, strict=True)
        directions, moments = zip(*(_step(*pair, state.steps) for pair in pairs), strict=True)
        return jax.tree.unflatten(structure, directions), SoapState(state.steps + 1, moments)

    return optax.GradientTransformation(init, update)


def _first_moments(weights: jax.Array) -> _Moments:
    is_rotated = weights.ndim == 2 and min(weights.shape) > 1 and max(weights.shape) <= _WIDEST
    sides = weights.shape if is_rotated else ()
    return _Moments(
        jnp.zeros_like(weights),
        jnp.zeros_like(weights),
        tuple(jnp.zeros((size, size)) for size in sides),
        tuple(jnp.eye(size) for size in sides),
    )


def _step(gradient: jax.Array, last: _Moments, steps: jax.Array) -> tuple[jax.Array, _Moments]:
    covariances = last.covariances
    bases = last.bases
    count = steps + 1
    if bases:
        products = (gradient @ gradient.T, gradient.T @ gradient)
        covariances = optax.tree.update_moment(products, covariances, _DECAY, 1)
        bases = jax.lax.cond(steps % _REFRESH_STEPS == 0, _eigenbases, lambda _: bases, covariances)
        # The first gradient only gives the bases. In them it is diagonal, and Adam would magnify
        # the rounding errors off that diagonal into a step of full size.
        gradient = jnp.where(steps > 0, gradient, 0)
        count = jnp.maximum(steps, 1)

    mean = optax.tree.update_moment(gradient, last.mean, _MOMENTUM, 1)
    square = optax.tree.update_moment(_rotate(gradient, bases), last.square, _DECAY, 2)
    size = jnp.sqrt(optax.tree.bias_correction(square, _DECAY, count))
    direction = _rotate(optax.tree.bias_correction(mean, _MOMENTUM, count), bases)
    direction = _rotate(direction / (size + 1e-8), tuple(basis.T for basis in bases))
    return direction, _Moments(mean, square, covariances, bases)


def _eigenbases(covariances: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
    """In order of eigenvalue, so that each second moment stays with its rank."""
    return tuple(jnp.linalg.eigh(x).eigenvectors for x in covariances)


def _rotate(x: jax.Array, bases: tuple[jax.Array, ...]) -> jax.Array:
    return bases[0].T @ x @ bases[1] if bases else x
