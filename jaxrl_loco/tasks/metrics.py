"""The built-in metrics."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.views import Situation


@built_in
def speed_error(s: Situation) -> jax.Array:
    return jnp.linalg.norm(s.base_vel[:2] - s.command[:2])


@built_in
def turn_error(s: Situation) -> jax.Array:
    return jnp.abs(s.gyro[2] - s.command[2])


@built_in
def standing(s: Situation, angle: float = 0.25, share: float = 0.85) -> jax.Array:
    """The base is within `angle` rad of level, and above this share of its standing height."""
    return (-s.gravity[2] > jnp.cos(angle)) & (s.base_height > share * s.standing_height)


@built_in
def joint_error(s: Situation) -> jax.Array:
    return jnp.abs(s.joint_pos - s.reference.joint_pos).mean()


@built_in
def spin(s: Situation) -> jax.Array:
    return (s.ball.spin * s.command).sum()
