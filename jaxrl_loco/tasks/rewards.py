"""The built-in reward terms. Each is zero or more: a negative weight makes it a cost."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.names import Names
from jaxrl_loco.physics.rotations import as_vector, inverse, multiply, rotate
from jaxrl_loco.tasks.observations import heading_drift, heading_rate, turn_error


@built_in
def track_speed(s: Situation, width: float = 0.45, growth: float | None = None) -> jax.Array:
    """1 at the commanded planar velocity, and 1/e when `width` m/s from it.

    The width grows by `growth` times the commanded speed.
    """
    widened = width if growth is None else width + growth * _length(s.command[:2])
    return jnp.exp(-_squared(s.base_vel[:2] - s.command[:2]) / widened**2)


@built_in
def track_turn(s: Situation, width: float = 0.4) -> jax.Array:
    """1 at the commanded yaw rate, and 1/e when `width` rad/s from it."""
    return jnp.exp(-_squared(s.gyro[2] - s.command[2]) / width**2)


@built_in
def track_mean_speed(
    s: Situation, state: jax.Array, width: float = 0.1, seconds: float = 0.3
) -> tuple[jax.Array, jax.Array]:
    """`track_speed` of the error's moving average, which a stride's sway does not drown."""
    mean = state + (s.base_vel[:2] - s.command[:2] - state) * s.control_dt / seconds
    return _kernel(_length(mean) / width), mean


@built_in
def track_mean_turn(
    s: Situation,
    state: jax.Array,
    width: float = 0.1,
    seconds: float = 0.3,
    of_heading: bool = False,
) -> tuple[jax.Array, jax.Array]:
    """`track_turn` of the error's moving average, in gyro_z or else in `heading_rate`."""
    rate = heading_rate(s) if of_heading else s.gyro[2]
    mean = state + (rate - s.command[2] - state) * s.control_dt / seconds
    return _kernel(mean / width), mean


@built_in
def progress(s: Situation, least_speed: float = 0.3, overshoot: float = 1.0) -> jax.Array:
    """1 at the commanded speed along the command, and falling evenly to 0 at rest.

    Unlike `track_speed` it has a slope at rest, so it pays to try an obstacle. Past the command
    it falls `overshoot` times as steeply.
    """
    speed = _length(s.command[:2])
    along = (s.base_vel[:2] * s.command[:2]).sum() / jnp.maximum(speed, 1e-6)
    error = jnp.maximum(speed - along, overshoot * (along - speed))
    return jnp.maximum(1 - error / jnp.maximum(speed, least_speed), 0)


@built_in
def by_ground(
    s: Situation, level: float = 1.0, rough: float = 0.0, within: float = 0.03
) -> jax.Array:
    """A gate: `level` where the height scan is level to `within` m, and elsewhere `rough`."""
    return jnp.where(jnp.ptp(s.height_scan) < within, level, rough)


@built_in
def foot_lift(s: Situation, height: float = 0.07, width: float = 0.04) -> jax.Array:
    """1 when each foot is where the gait wants it: down, or on an arc `height` m high."""
    return _follows_arc(s, height, width)


@built_in
def low_swing(s: Situation, height: float = 0.08) -> jax.Array:
    """Metres by which swinging feet fall short of an arc `height` m over any step beside them."""
    shortfall = (height + s.ground_rise) * s.swing - s.foot_height
    return jnp.where(s.swing > 0, jnp.maximum(shortfall, 0), 0).sum()


@built_in
def foot_overhang(s: Situation, drop: float = 0.05) -> jax.Array:
    """How many feet stand on an edge, with the ground under the sole `drop` m or more uneven."""
    under = s.ground.height((s.base_pos + rotate(s.base_quat, s.sole_points))[:, :2])[s.soles]
    return (s.foot_contact * jnp.minimum(jnp.ptp(under, axis=1) / drop, 1)).sum()


@built_in
def track_clearance(s: Situation, part: str, width: float = 0.04) -> jax.Array:
    """`foot_lift`, to the height that a command part gives."""
    return _follows_arc(s, s.part(part)[0], width)


@built_in
def track_height(s: Situation, part: str, width: float = 0.04) -> jax.Array:
    """1 with the base at the height that a command part gives, and 1/e when `width` m from it."""
    return _near(s.base_height - s.part(part), width)


@built_in
def gait_contacts(s: Situation) -> jax.Array:
    """The share of feet that are down in stance and up in swing."""
    return jnp.mean(s.foot_contact == (s.swing <= 0))


@built_in
def foot_slip(s: Situation) -> jax.Array:
    return _squared(s.foot_vel[:, :2] * s.foot_contact[:, None])


@built_in
def tilt(s: Situation) -> jax.Array:
    """Flat orientation."""
    return _squared(s.gravity[:2])


@built_in
def bounce(s: Situation) -> jax.Array:
    """lin_vel_z."""
    return _squared(s.base_vel[2])


@built_in
def wobble(s: Situation) -> jax.Array:
    """ang_vel_xy."""
    return _squared(s.gyro[:2])


@built_in
def body_wobble(s: Situation, bodies: Names) -> jax.Array:
    """These links' angular velocity about the world's x and y, squared."""
    return _squared(s.body_spins(bodies)[:, :2])


@built_in
def angular_momentum(s: Situation) -> jax.Array:
    """The whole robot's angular momentum, squared. As a cost, it makes a biped swing its arms."""
    return _squared(s.angular_momentum)


@built_in
def arm_swing(s: Situation, arms: Names, legs: Names, ratio: float = 0.8) -> jax.Array:
    """How far two arms are from swinging against their own sides' legs, by `ratio` of their angle.

    Each names one pitch joint on each side, in the same order.
    """
    offsets = s.joint_pos - s.home
    stride = offsets[s.joints(legs)] - offsets[s.joints(legs)].mean()
    return _squared(offsets[s.joints(arms)] + ratio * stride)


@built_in
def height_error(s: Situation) -> jax.Array:
    return _squared(s.base_height - s.standing_height)


@built_in
def pose_error(s: Situation, joints: Names = "*") -> jax.Array:
    return _squared((s.joint_pos - s.home)[s.joints(joints)])


@built_in
def splay(s: Situation) -> jax.Array:
    """The pose error of the joints that take no part in lifting a foot, such as a hip's roll."""
    return _squared((s.joint_pos - s.home) * (jnp.abs(s.lift) < 0.2 * jnp.abs(s.lift).max()))


@built_in
def action_rate(s: Situation) -> jax.Array:
    return _squared(s.action_change)


@built_in
def torque(s: Situation, joints: Names = "*") -> jax.Array:
    return _squared(s.joint_torque[s.joints(joints)])


@built_in
def action_acceleration(s: Situation) -> jax.Array:
    return _squared(s.last_action - 2 * s.previous_actions[0] + s.previous_actions[1])


@built_in
def joint_speed(s: Situation, joints: Names = "*") -> jax.Array:
    return _squared(s.joint_vel[s.joints(joints)])


@built_in
def joint_acceleration(s: Situation, joints: Names = "*") -> jax.Array:
    return _squared(s.joint_acc[s.joints(joints)])


@built_in
def power(s: Situation) -> jax.Array:
    """Watts that the motors put in. None is won back by braking."""
    return jnp.maximum(s.joint_torque * s.joint_vel, 0).sum()


@built_in
def cost_of_transport(s: Situation, least_speed: float = 1.0, exponent: float = 1.0) -> jax.Array:
    """Joules a commanded metre. Unlike `power`, it does not make a robot refuse to run.

    A larger `exponent` makes running cheaper still.
    """
    speed = jnp.maximum(_length(s.command[:2]), least_speed)
    return power(s) / (least_speed * (speed / least_speed) ** exponent)


@built_in
def joint_limits(s: Situation, soft: float = 0.9) -> jax.Array:
    """Radians outside the middle `soft` share of each joint's range."""
    return _outside(s.joint_pos, s.joint_limits, soft)


@built_in
def torque_limits(s: Situation, soft: float = 0.9) -> jax.Array:
    return _outside(s.joint_torque, s.torque_limits, soft)


@built_in
def speed_limits(s: Situation, limit: float = 20.0) -> jax.Array:
    """Rad/s past `limit`, counting at most one for each joint."""
    return jnp.clip(jnp.abs(s.joint_vel) - limit, 0, 1).sum()


@built_in
def upright(s: Situation, width: float = 0.45) -> jax.Array:
    """1 when level, and 1/e at a lean of about `width` rad."""
    return jnp.exp(-_squared(s.gravity - jnp.array([0, 0, -1])) / width**2)


@built_in
def righted(s: Situation) -> jax.Array:
    """1 when level, and 0 on its back. Unlike `upright`, it has a slope all the way round."""
    return 1 - jnp.arccos(jnp.clip(-s.gravity[2], -1, 1)) / jnp.pi


@built_in
def risen(s: Situation) -> jax.Array:
    """The base's share of its standing height, up to 1."""
    return jnp.minimum(s.base_height / s.standing_height, 1)


@built_in
def posture(
    s: Situation, standing: float = 0.05, moving: float = 0.3, joints: Names = "*"
) -> jax.Array:
    """1 at home, and 1/e when `standing` rad from it if told to stand, or else `moving`."""
    return _near(
        (s.joint_pos - s.home)[s.joints(joints)], jnp.where(_told_to_move(s), moving, standing)
    )


@built_in
def stand_still(s: Situation) -> jax.Array:
    return ~_told_to_move(s) * jnp.abs(s.joint_pos - s.home).sum()


@built_in
def air_time(s: Situation, least: float = 0.2) -> jax.Array:
    """At each touchdown, the seconds of flight past `least`. This one can be negative."""
    return _told_to_move(s) * (s.touchdown * (s.air_time - least)).sum()


@built_in
def foot_clearance(s: Situation, height: float = 0.08) -> jax.Array:
    """For each foot, its distance from `height`, times its level speed."""
    return (jnp.abs(s.foot_height - height) * _length(s.foot_vel[:, :2])).sum()


@built_in
def swing_height(
    s: Situation, state: jax.Array, height: float = 0.08
) -> tuple[jax.Array, jax.Array]:
    """At each touchdown, the squared share by which that swing's peak missed `height`."""
    peak = jnp.maximum(state, s.foot_height)
    return _squared(s.touchdown * (peak / height - 1)), jnp.where(s.foot_contact, 0, peak)


@built_in
def hard_landing(s: Situation) -> jax.Array:
    """Newtons on the feet that have just landed."""
    return (s.touchdown * _length(s.foot_force)).sum()


@built_in
def foot_force(s: Situation, limit: float = 100.0) -> jax.Array:
    """Newtons past `limit`, on each foot."""
    return jnp.maximum(_length(s.foot_force) - limit, 0).sum()


@built_in
def stumble(s: Situation, ratio: float = 5.0) -> jax.Array:
    """A foot has met something upright: its level force is over `ratio` times its vertical one."""
    return (_length(s.foot_force[:, :2]) > ratio * jnp.abs(s.foot_force[:, 2])).any()


@built_in
def collision(s: Situation, bodies: Names, above: float = 0.1) -> jax.Array:
    """How many of these bodies bear over `above` N, other than on a foot."""
    return (_length(s.contact_force(bodies, feet=False)) > above).sum()


@built_in
def self_collision(s: Situation) -> jax.Array:
    return s.self_contacts


@built_in
def alive(s: Situation) -> jax.Array:
    return ~s.fallen


@built_in
def failure(s: Situation) -> jax.Array:
    """1 on the step that ends an episode early, so a fall earns `weight * control_dt`.

    With `task.nonnegative_reward`, it can take away no more than that step earns.
    """
    return s.fallen


@built_in
def match_joint_pos(s: Situation, width: float = 0.15) -> jax.Array:
    """1 in the clip's pose, and 1/e when the joints are `width` rad from it. So for each match."""
    return _near(s.joint_pos - s.reference.joint_pos, width)


@built_in
def match_joint_vel(s: Situation, width: float = 2.0) -> jax.Array:
    return _near(s.joint_vel - s.reference.joint_vel, width)


@built_in
def match_body_pos(s: Situation, width: float = 0.06) -> jax.Array:
    return _near(s.bodies.pos - s.reference.bodies.pos, width)


@built_in
def match_body_quat(s: Situation, width: float = 0.15) -> jax.Array:
    return _near(as_vector(multiply(s.bodies.quat, inverse(s.reference.bodies.quat))), width)


@built_in
def match_body_vel(s: Situation, width: float = 0.4) -> jax.Array:
    return _near(s.bodies.vel - s.reference.bodies.vel, width)


@built_in
def match_base_pos(s: Situation, width: float = 0.3) -> jax.Array:
    return _near(s.base_pos - s.reference.base_pos, width)


@built_in
def match_heading(
    s: Situation, state: jax.Array, width: float = 0.3
) -> tuple[jax.Array, jax.Array]:
    turned, state = heading_drift(s, state)
    return _near(turned, width), state


@built_in
def match_turn(
    s: Situation, state: jax.Array, width: float = 0.25, seconds: float = 0.5
) -> tuple[jax.Array, jax.Array]:
    mean, state = turn_error(s, state, seconds)
    return _kernel(mean / width), state


@built_in
def match_tilt(s: Situation, width: float = 0.1) -> jax.Array:
    return _kernel(jnp.linalg.norm(s.gravity - s.reference.gravity) / width)


@built_in
def match_base_vel(s: Situation, width: float = 0.2) -> jax.Array:
    return _near(s.base_vel - s.reference.base_vel, width)


@built_in
def match_gyro(s: Situation, width: float = 0.9) -> jax.Array:
    return _near(s.gyro - s.reference.gyro, width)


@built_in
def match_foot_height(s: Situation, width: float = 0.03) -> jax.Array:
    return _near(s.foot_height - s.reference.foot_height, width)


@built_in
def match_foot_lift(s: Situation, lowest: float = 0.02, enough: float = 0.06) -> jax.Array:
    """Up to 1 for each foot that the clip has over `lowest` m up, by its clearance up to `enough`.

    It rises from the floor, where `match_foot_height` is flat, so a skipped step loses reward.
    """
    wanted = jnp.clip(s.reference.foot_height - lowest, 0, enough)
    return jnp.clip(s.foot_height, 0, wanted).sum() / enough


@built_in
def ball_spin(s: Situation, enough: float = 1.0) -> jax.Array:
    """Rad/s about the commanded axis, up to `enough` either way. This one can be negative."""
    return jnp.clip((s.ball.spin * s.command).sum(), -enough, enough)


@built_in
def ball_stray_spin(s: Situation) -> jax.Array:
    return jnp.linalg.norm(jnp.cross(s.ball.spin, s.command))


@built_in
def ball_offset(s: Situation) -> jax.Array:
    return _squared(s.ball.offset)


def _follows_arc(s: Situation, height: float | jax.Array, width: float) -> jax.Array:
    error = jnp.where(s.swing > 0, s.foot_height - height * s.swing, jnp.maximum(s.foot_height, 0))
    return jnp.exp(-jnp.square(error / width)).mean()


def _told_to_move(s: Situation) -> jax.Array:
    return jnp.array(True) if s.moving is None else jnp.asarray(s.moving)


def _outside(x: jax.Array, ranges: jax.Array, share: float) -> jax.Array:
    low, high = ranges.T
    return jnp.maximum(jnp.abs(x - (low + high) / 2) - share * (high - low) / 2, 0).sum()


def _length(vectors: jax.Array) -> jax.Array:
    return jnp.linalg.norm(vectors, axis=-1)


def _kernel(error: jax.Array) -> jax.Array:
    """1 at no error, and a half at 1. Its long tail keeps a slope where a Gaussian has none."""
    return 1 / (1 + jnp.square(error))


def _near(error: jax.Array, width: float | jax.Array) -> jax.Array:
    return jnp.exp(-jnp.square(error / width).mean())


def _squared(x: jax.Array) -> jax.Array:
    return jnp.square(x).sum()
