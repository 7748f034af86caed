"""The built-in observation terms. The networks normalise them, so none is scaled."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp import estimation
from jaxrl_loco.mdp.elevation import ElevationMap, Grid
from jaxrl_loco.mdp.views import Senses, Situation
from jaxrl_loco.motion.library import Reference
from jaxrl_loco.names import Names
from jaxrl_loco.networks.spaces import Mirror
from jaxrl_loco.physics.rotations import inverse, rotate

_SPEED_SMOOTHING = np.array([[0.6], [0.85]], np.float32)  # a quick average, and a slow one


@built_in
def gyro(s: Senses) -> jax.Array:
    return s.gyro


@built_in
def gravity(s: Senses) -> jax.Array:
    """Projected gravity."""
    return s.gravity


@built_in
def heading_rate(s: Senses) -> jax.Array:
    """The rate of the Euler yaw angle. A base that rolls and pitches can turn with no gyro_z."""
    down = s.gravity[1:]
    return -(s.gyro[1:] * down).sum() / jnp.maximum(jnp.square(down).sum(), 0.1)


@built_in
def joint_offsets(s: Senses, joints: Names | None = None) -> jax.Array:
    return _of_joints(s, s.joint_pos - s.home, joints)


@built_in
def joint_vel(s: Senses, joints: Names | None = None) -> jax.Array:
    return _of_joints(s, s.joint_vel, joints)


@built_in
def stance_joint_vel(s: Senses) -> jax.Array:
    """Joint speeds of the legs in stance. Their moving average is a rough leg odometry."""
    return jnp.where(s.swing[np.array(s.joint_feet)] > 0, 0, s.joint_vel)


@built_in
def leg_odometry(s: Senses, state: jax.Array, width: float = 0.005) -> tuple[jax.Array, jax.Array]:
    """The base's velocity, if the soles' lowest points, to about `width` m, stand still."""
    return estimation.leg_velocity(s, state, width)


@built_in
def last_action(s: Senses, joints: Names | None = None) -> jax.Array:
    return _of_joints(s, s.last_action, joints)


@built_in
def command(s: Senses) -> jax.Array:
    return s.command


@built_in
def command_part(s: Senses, name: str) -> jax.Array:
    return s.part(name)


@built_in
def sensor(s: Senses, name: str) -> jax.Array:
    return s.sensor(name)


@built_in
def clock(s: Senses) -> jax.Array:
    """The gait's phase as a point on a circle, or its centre when told to stand."""
    return s.moving * phase(s)


@built_in
def phase(s: Senses) -> jax.Array:
    """The gait's phase as a point on a circle."""
    angle = 2 * jnp.pi * s.phase
    return jnp.stack([jnp.sin(angle), jnp.cos(angle)])


@built_in
def swing(s: Senses) -> jax.Array:
    return s.swing


@built_in
def height_scan(s: Senses) -> jax.Array:
    if s.height_scan is None:
        raise ValueError("only a privileged group has it, unless task.height_scan.measured is set")
    return s.height_scan


@built_in
def elevation_map(
    s: Senses,
    state: jax.Array,
    behind: float = 0.4,
    ahead: float = 0.9,
    cell: float = 0.05,
    strips: int = 2,
) -> tuple[jax.Array, jax.Array]:
    """The ground's height in strips side by side, as `task.camera` has seen it, m.

    It goes from the back forwards, and then from left to right. A last row is 1 for each strip
    while new frames come, and fades to 0 without them.
    """
    if s.camera is None or s.camera.shape[1] % strips:
        raise ValueError("it needs a task.camera whose columns divide into its strips")
    grid = Grid(behind, ahead, cell, strips)
    known = ElevationMap.of(state, s, grid).moved(s, grid).seeing(s, grid)
    rows = jnp.vstack([known.under_base(grid), jnp.full(strips, known.sight)])
    return rows, ravel_pytree(known)[0]


@built_in
def base_vel(s: Situation) -> jax.Array:
    return s.base_vel


@built_in
def base_height(s: Situation) -> jax.Array:
    return s.base_height


@built_in
def foot_contact(s: Situation) -> jax.Array:
    return s.foot_contact


@built_in
def foot_height(s: Situation) -> jax.Array:
    return s.foot_height


@built_in
def foot_vel(s: Situation) -> jax.Array:
    """Each foot's velocity over the ground, in the base's frame."""
    return rotate(inverse(s.base_quat)[None], s.foot_vel)


@built_in
def ground_rise(s: Situation) -> jax.Array:
    return s.ground_rise


@built_in
def foot_force(s: Situation) -> jax.Array:
    """The size of the contact force on each foot."""
    return jnp.linalg.norm(s.foot_force, axis=-1)


@built_in
def air_time(s: Situation) -> jax.Array:
    return s.air_time


@built_in
def joint_torque(s: Situation) -> jax.Array:
    return s.joint_torque


@built_in
def friction(s: Situation) -> jax.Array:
    return s.friction


@built_in
def joint_errors(s: Senses, joints: Names = "*") -> jax.Array:
    """Joint positions, less the clip's."""
    return (s.joint_pos - s.reference.joint_pos)[s.joints(joints)]


@built_in
def joint_vel_errors(s: Senses, joints: Names = "*") -> jax.Array:
    return (s.joint_vel - s.reference.joint_vel)[s.joints(joints)]


@built_in
def balance(s: Senses, state: jax.Array, fall_seconds: float = 0.27) -> tuple[jax.Array, jax.Array]:
    """What a step to recover depends on, in the level frame: tilt, speed, feet and capture point.

    `fall_seconds` is the inverted pendulum's time constant, the root of its height over g.
    """
    wanted_pose, wanted_down, wanted_velocity = _wanted(s)
    state = jnp.broadcast_to(state, (3 + len(s.sole_points), 3))
    down = estimation.filtered_gravity(s, state[0])
    velocity, points = leg_odometry(s.replace(gravity=down), state[3:])
    speed_errors = state[1:3] * _SPEED_SMOOTHING
    speed_errors += (1 - _SPEED_SMOOTHING) * (velocity - wanted_velocity)

    quick, slow = estimation.levelled(speed_errors, down)
    soles = estimation.levelled(points, down)[s.soles]
    wanted_points = s.replace(joint_pos=wanted_pose).sole_points
    wanted_soles = estimation.levelled(wanted_points, wanted_down)[s.soles]
    feet = soles.mean(axis=1)
    stance = estimation.stance_shares(soles)
    speed = quick + estimation.levelled(wanted_velocity, down)
    capture_point = fall_seconds * speed - (stance[:, None] * feet).sum(axis=0)
    parts = (
        (down - wanted_down)[:2],
        quick,
        slow,
        feet,
        feet - wanted_soles.mean(axis=1),
        capture_point[:2],
        stance,
        stance[:, None] * slow[:2],  # Which foot must step depends on both.
    )
    next_state = jnp.vstack([down, speed_errors, points])
    return jnp.concatenate([part.ravel() for part in parts]), next_state


@built_in
def heading_drift(s: Senses, state: jax.Array) -> tuple[jax.Array, jax.Array]:
    """How far left of the clip it has turned, rad, by integrating the gyro."""
    turned = state + s.control_dt * _yaw_rate_error(s)
    return turned, turned


@built_in
def turn_error(s: Senses, state: jax.Array, seconds: float = 0.5) -> tuple[jax.Array, jax.Array]:
    """The moving average of the error in the yaw rate, which a stride's twisting does not drown."""
    mean = state + (_yaw_rate_error(s) - state) * s.control_dt / seconds
    return mean, mean


@built_in
def odometry_drift(s: Senses, state: jax.Array) -> tuple[jax.Array, jax.Array]:
    """How far from the clip it has moved, m in the base's frame, by integrating `leg_odometry`."""
    state = jnp.broadcast_to(state, (1 + len(s.sole_points), 3))
    velocity, points = leg_odometry(s, state[1:])
    drift = state[0] + s.control_dt * (
        velocity - s.reference.base_vel - jnp.cross(s.gyro, state[0])
    )
    return drift, jnp.vstack([drift, points])


@built_in
def clip_now(s: Senses) -> jax.Array:
    return _summarise(s.reference)


@built_in
def clip_upcoming(s: Senses) -> jax.Array:
    return _summarise(s.upcoming)


@built_in
def reference_frames(s: Senses) -> jax.Array:
    """A streamed reference's tilt, speeds, height and feet's heights, now and at each later time.

    None depends on its position or its heading.
    """

    def describe(frame: Reference) -> jax.Array:
        drops = (s.replace(joint_pos=frame.joint_pos).sole_points * frame.gravity).sum(axis=-1)
        feet = frame.base_pos[2] - drops[s.soles].max(axis=1)
        parts = frame.gravity[:2], frame.gyro, frame.base_vel, frame.base_pos[2:], feet
        return jnp.concatenate(parts)

    return jnp.vstack([describe(s.reference), jax.vmap(describe)(s.upcoming)])


@built_in
def reference_joints(s: Senses, joints: Names = "*") -> jax.Array:
    """A streamed reference's joint angles at each later time, less those now."""
    return (s.upcoming.joint_pos - s.reference.joint_pos)[:, s.joints(joints)]


@built_in
def body_errors(s: Situation) -> jax.Array:
    return s.bodies.pos - s.reference.bodies.pos


@built_in
def drift(s: Situation) -> jax.Array:
    return s.base_pos - s.reference.base_pos


@built_in
def ball_motion(s: Situation) -> jax.Array:
    """The ball's offset in centimetres, its velocity, and its spin."""
    return jnp.concatenate([100 * s.ball.offset, s.ball.vel, s.ball.spin])


@built_in
def ball_size_and_mass(s: Situation) -> jax.Array:
    """The ball's radius and mass in centimetres and grams, which vary enough to be normalised."""
    return jnp.stack([100 * s.ball.radius, 1000 * s.ball.mass])


def mirror_rules(twin_feet: np.ndarray) -> dict[str, Mirror]:
    """Return the mirror rules of `balance`, and of a row of `reference_frames`."""
    height, level, vector, rotation = map(Mirror.of_signs, ((1,), (1, -1), (1, -1, 1), (-1, 1, -1)))
    heights, levels, vectors = (x.of_rows(twin_feet) for x in (height, level, vector))
    return {
        "balance": Mirror.concatenate(
            [level, vector, vector, vectors, vectors, level, heights, levels]
        ),
        "frames": Mirror.concatenate([level, rotation, vector, height, heights]),
    }


def _of_joints(s: Senses, values: jax.Array, joints: Names | None) -> jax.Array:
    if joints is None:
        return values
    if len(values) != len(s.joint_names):
        raise ValueError("`joints` needs a task with one action for each driven joint")
    return values[s.joints(joints)]


def _wanted(s: Senses) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The reference's joint angles, gravity and velocity; or home, upright, at the command."""
    if s.reference is None:
        return s.home, jnp.asarray(estimation.DOWN), jnp.append(s.command[:2], 0)
    return s.reference.joint_pos, s.reference.gravity, s.reference.base_vel


def _yaw_rate_error(s: Senses) -> jax.Array:
    """How much faster than the reference it turns left about the vertical, rad/s."""
    return (s.reference.gravity * s.reference.gyro - s.gravity * s.gyro).sum()


def _summarise(clip: Reference) -> jax.Array:
    parts = clip.gravity[:2], clip.gyro, clip.base_vel, clip.foot_height, clip.bodies.pos.ravel()
    return jnp.concatenate(parts)
