"""The built-in observation terms. The networks normalise them, so none is scaled."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.tasks.views import Senses, Situation


@built_in
def gyro(s: Senses) -> jax.Array:
    return s.gyro


@built_in
def gravity(s: Senses) -> jax.Array:
    return s.gravity


@built_in
def joint_offsets(s: Senses) -> jax.Array:
    return s.joint_pos - s.home


@built_in
def joint_speeds(s: Senses) -> jax.Array:
    return s.joint_vel


@built_in
def last_action(s: Senses) -> jax.Array:
    return s.last_action


@built_in
def command(s: Senses) -> jax.Array:
    return s.command


@built_in
def clock(s: Senses) -> jax.Array:
    """The gait's phase as a point on a circle, or its centre when told to stand."""
    angle = 2 * jnp.pi * s.phase
    return s.moving * jnp.stack([jnp.sin(angle), jnp.cos(angle)])


@built_in
def height_scan(s: Senses) -> jax.Array:
    if s.height_scan is None:
        raise ValueError("only a privileged group has it, unless task.height_scan.measured is set")
    return s.height_scan


@built_in
def base_velocity(s: Situation) -> jax.Array:
    return s.base_vel


@built_in
def base_height(s: Situation) -> jax.Array:
    return s.base_height


@built_in
def foot_contacts(s: Situation) -> jax.Array:
    return s.foot_contact


@built_in
def foot_heights(s: Situation) -> jax.Array:
    return s.foot_height


@built_in
def friction(s: Situation) -> jax.Array:
    return s.friction
