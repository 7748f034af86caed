"""The built-in changes to how an episode starts."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.terms import Intervention
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.motion.library import MotionLibrary
from jaxrl_loco.physics.rotations import about_z, multiply


@built_in
def any_heading(s: Situation, key: jax.Array) -> Intervention:
    turn = about_z(jax.random.uniform(key, minval=-jnp.pi, maxval=jnp.pi))
    return Intervention(base_quat=multiply(turn, s.base_quat))


@built_in
def fallen(s: Situation, key: jax.Array, share: float = 1.0, height: float = 1.7) -> Intervention:
    """Drops this share of robots, any way up and in any pose, from `height` standing heights."""
    keys = jax.random.split(key, 3)
    is_dropped = jax.random.uniform(keys[0]) < share
    low, high = jnp.clip(s.joint_limits.T, s.home - jnp.pi, s.home + jnp.pi)
    pose = jax.random.uniform(keys[1], low.shape, minval=low, maxval=high)
    place = s.base_pos.at[2].add(height * s.standing_height - s.base_height)
    return Intervention(
        base_pos=jnp.where(is_dropped, place, s.base_pos),
        base_quat=jnp.where(is_dropped, jax.random.normal(keys[2], (4,)), s.base_quat),
        joint_pos=jnp.where(is_dropped, pose, s.joint_pos),
    )


def on_clip(library: MotionLibrary, row: jax.Array) -> Intervention:
    """Reference state initialisation: the robot as a library has it at one row."""
    clip, pose = library.at(row), library.pose_at(row)
    return Intervention(
        pose[:3], pose[3:7], clip.base_vel, clip.gyro, clip.joint_pos, clip.joint_vel
    )
