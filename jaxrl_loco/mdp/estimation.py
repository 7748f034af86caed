"""State estimation from a controller's own sensors, for observation terms to build on."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.mdp.views import Senses

_GYRO_TRUST = 0.8  # the share of each estimate that is carried on from the last
_STANCE_WIDTH = 0.01  # m
_DOWN = np.array([0, 0, -1], np.float32)


def filtered_gravity(s: Senses, before: jax.Array) -> jax.Array:
    """Smooth projected gravity by a complementary filter. `before` is zeros at first."""
    predicted = before - s.control_dt * jnp.cross(s.gyro, before)
    blend = _GYRO_TRUST * predicted + (1 - _GYRO_TRUST) * s.gravity
    return blend / jnp.sqrt(jnp.square(blend).sum() + 1e-12)


def levelled(vectors: jax.Array, gravity: jax.Array) -> jax.Array:
    """[..., 3], from the base's frame to that which the least turn makes level."""
    axis = jnp.cross(gravity, _DOWN)
    across = jnp.cross(axis, vectors)
    return vectors + across + jnp.cross(axis, across) / jnp.maximum(1 - gravity[2], 1e-3)


def stance_shares(soles: jax.Array) -> jax.Array:
    """[F], summing to 1: how much it stands on each foot, from their level points [F, S, 3]."""
    depths = (-soles[..., 2]).max(axis=1)
    weights = jnp.exp((depths - depths.max()) / _STANCE_WIDTH)
    return weights / weights.sum()
