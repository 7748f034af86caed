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
def joint_error(s: Situation) -> jax.Array:
    return jnp.abs(s.joint_pos - s.reference.joint_pos).mean()


@built_in
def spin(s: Situation) -> jax.Array:
    return (s.ball.spin * s.command).sum()
