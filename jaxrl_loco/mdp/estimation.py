"""State estimation from a controller's own sensors, for observation terms to build on."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.mdp.views import Senses

_GYRO_TRUST = 0.8  # the share of each estimate that is carried on from the last
_STANCE_WIDTH = 0.01  # m
DOWN = np.array([0, 0, -1], np.float32)


def filtered_gravity(s: Senses, before: jax.Array) -> jax.Array:
    """Smooth projected gravity by a complementary filter. `before` is zeros at first."""
    predicted = before - s.control_dt * jnp.cross(s.gyro, before)
    blend = _GYRO_TRUST * predicted + (1 - _GYRO_TRUST) * s.gravity
    return blend / jnp.sqrt(jnp.square(blend).sum() + 1e-12)


def leg_velocity(
    s: Senses, before: jax.Array, width: float = 0.005, lag: float = 0.0
) -> tuple[jax.Array, jax.Array]:
    """Return the base's velocity if its lowest sole points stand still, and all the points.

    `before` is the points of the last step, or zeros at first. Which are lowest is judged `lag`
    steps ago. At 0 that favours a foot that is coming down, so the base seems to climb.
    """
    points = s.sole_points
    before = jnp.where(jnp.abs(before).sum() > 0, before, points)
    depths = ((points + lag * (before - points)) * s.gravity).sum(axis=-1, keepdims=True)
    weights = jnp.exp((depths - depths.max()) / width)
    velocities = (before - points) / s.control_dt - jnp.cross(s.gyro, points)
    return (weights * velocities).sum(axis=0) / weights.sum(), points


def levelled(vectors: jax.Array, gravity: jax.Array) -> jax.Array:
    """[..., 3], from the base's frame to that which the least turn makes level."""
    axis = jnp.cross(gravity, DOWN)
    across = jnp.cross(axis, vectors)
    return vectors + across + jnp.cross(axis, across) / jnp.maximum(1 - gravity[2], 1e-3)


def stance_shares(soles: jax.Array) -> jax.Array:
    """[F], summing to 1: how much it stands on each foot, from their level points [F, S, 3]."""
    depths = (-soles[..., 2]).max(axis=1)
    weights = jnp.exp((depths - depths.max()) / _STANCE_WIDTH)
    return weights / weights.sum()
