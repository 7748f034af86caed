"""Unit quaternions (w, x, y, z), along the last axis."""

import jax
import jax.numpy as jnp


def rotate(quaternion: jax.Array, vector: jax.Array) -> jax.Array:
    w = quaternion[..., :1]
    axis = quaternion[..., 1:]
    twice_cross = 2 * jnp.cross(axis, vector)
    return vector + w * twice_cross + jnp.cross(axis, twice_cross)


def inverse(quaternion: jax.Array) -> jax.Array:
    return quaternion * jnp.array([1.0, -1, -1, -1])


def multiply(a: jax.Array, b: jax.Array) -> jax.Array:
    """b, and then a."""
    (aw, av), (bw, bv) = (jnp.split(q, [1], axis=-1) for q in (a, b))
    w = aw * bw - (av * bv).sum(axis=-1, keepdims=True)
    return jnp.concatenate([w, aw * bv + bw * av + jnp.cross(av, bv)], axis=-1)


def as_vector(quaternion: jax.Array) -> jax.Array:
    """The axis, times the angle of the shorter way round."""
    w = quaternion[..., :1]
    axis = quaternion[..., 1:]
    sine = jnp.maximum(jnp.linalg.norm(axis, axis=-1, keepdims=True), 1e-9)
    return jnp.where(w < 0, -axis, axis) * 2 * jnp.arctan2(sine, jnp.abs(w)) / sine


def from_vector(turn: jax.Array) -> jax.Array:
    """The inverse of `as_vector`."""
    half_angle = jnp.sqrt(jnp.square(turn).sum(axis=-1, keepdims=True) + 1e-18) / 2
    return jnp.concatenate([jnp.cos(half_angle), jnp.sin(half_angle) / half_angle * turn / 2], -1)


def about_z(angle: jax.Array) -> jax.Array:
    zero = jnp.zeros_like(angle)
    return jnp.stack([jnp.cos(angle / 2), zero, zero, jnp.sin(angle / 2)], axis=-1)


def yaw(quaternion: jax.Array) -> jax.Array:
    """The angle of the `heading`, from -pi to pi."""
    return as_vector(heading(quaternion))[..., 2]


def heading(quaternion: jax.Array) -> jax.Array:
    """The part of a rotation that is about the vertical."""
    twist = quaternion * jnp.array([1.0, 0, 0, 1])
    return twist / jnp.maximum(jnp.linalg.norm(twist, axis=-1, keepdims=True), 1e-6)
