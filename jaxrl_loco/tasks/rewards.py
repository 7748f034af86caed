"""The built-in reward terms. Each is zero or more: a negative weight makes it a cost."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.tasks.views import Situation


@built_in
def track_speed(s: Situation, width: float = 0.45) -> jax.Array:
    """1 at the commanded planar velocity, and 1/e when `width` m/s from it."""
    return jnp.exp(-_squared(s.base_vel[:2] - s.command[:2]) / width**2)


@built_in
def track_turn(s: Situation, width: float = 0.4) -> jax.Array:
    """1 at the commanded yaw rate, and 1/e when `width` rad/s from it."""
    return jnp.exp(-_squared(s.gyro[2] - s.command[2]) / width**2)


@built_in
def foot_lift(s: Situation, height: float = 0.07, width: float = 0.04) -> jax.Array:
    """1 when each foot is where the gait wants it: down, or on an arc `height` m high."""
    error = jnp.where(s.swing > 0, s.foot_height - height * s.swing, jnp.maximum(s.foot_height, 0))
    return jnp.exp(-jnp.square(error / width)).mean()


@built_in
def gait_contacts(s: Situation) -> jax.Array:
    """The share of feet that are down in stance and up in swing."""
    return jnp.mean(s.foot_contact == (s.swing == 0))


@built_in
def foot_slip(s: Situation) -> jax.Array:
    return _squared(s.foot_vel[:, :2] * s.foot_contact[:, None])


@built_in
def tilt(s: Situation) -> jax.Array:
    return _squared(s.gravity[:2])


@built_in
def bounce(s: Situation) -> jax.Array:
    return _squared(s.base_vel[2])


@built_in
def wobble(s: Situation) -> jax.Array:
    return _squared(s.gyro[:2])


@built_in
def height_error(s: Situation) -> jax.Array:
    return _squared(s.base_height - s.standing_height)


@built_in
def pose_error(s: Situation) -> jax.Array:
    return _squared(s.joint_pos - s.home)


@built_in
def action_rate(s: Situation) -> jax.Array:
    return _squared(s.action_change)


@built_in
def torque(s: Situation) -> jax.Array:
    return _squared(s.joint_torque)


def _squared(x: jax.Array) -> jax.Array:
    return jnp.square(x).sum()
