"""What a term is shown: one robot, at one moment. J counts joints, and F feet."""

import jax
from flax import struct


class Senses(struct.PyTreeNode):
    """What the controller knows. In training, the first five carry noise."""

    gyro: jax.Array  # [3] rad/s, base frame
    gravity: jax.Array  # [3] unit vector, base frame; (0, 0, -1) when level
    joint_pos: jax.Array  # [J] rad
    joint_vel: jax.Array  # [J] rad/s
    height_scan: jax.Array  # [S] m; in Senses it is None, unless task.height_scan.measured
    command: jax.Array  # [3] forward m/s, left m/s, yaw rad/s
    moving: jax.Array  # [] bool: the command is not to stand
    phase: jax.Array  # [] the gait clock, in [0, 1)
    last_action: jax.Array  # [J] the action most recently taken
    home: jax.Array  # [J] rad, the standing pose


class Situation(Senses):
    """All of `Senses` without noise, and what only a simulator knows."""

    base_pos: jax.Array  # [3] m, world frame
    base_height: jax.Array  # [] m, above the ground under it
    base_vel: jax.Array  # [3] m/s, base frame
    foot_height: jax.Array  # [F] m, of each sole above the floor
    foot_vel: jax.Array  # [F, 3] m/s, world frame
    foot_contact: jax.Array  # [F] bool
    joint_torque: jax.Array  # [J] N m
    peak_torque: jax.Array  # [J] N m, the largest size over the control step
    air_time: jax.Array  # [F] s since each foot last touched the floor
    swing: jax.Array  # [F] the gait's wish: 0 in stance, rising to 1 at the top of a swing
    action_change: jax.Array  # [J] the last action less the one before it
    friction: jax.Array  # [2] against sliding, and against twisting (m)
    standing_height: jax.Array  # [] m, of the base in the home pose
    fallen: jax.Array  # [] bool: this step ends the episode
