"""The table entries that a robot's settings and `task.randomisation` stand for."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.randomisation import Randomisation
from jaxrl_loco.mdp.terms import Actuator, Event, Intervention, Reset, Sensor
from jaxrl_loco.mdp.views import Motors, Situation
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks import actuators, events, sensors

_START_CLEARANCE = 0.01  # m
_NO_TOP_SPEED = 1e9


def usual_sensors(config: Randomisation, robot: Robot) -> dict[str, Sensor]:
    joints = len(robot.driven_indices())
    errors = {
        "gyro": (3, config.gyro_noise, config.gyro_bias),
        "gravity": (3, config.gravity_noise, config.gravity_bias),
        "joint_pos": (joints, config.joint_pos_noise, config.joint_pos_bias),
        "joint_vel": (joints, config.joint_vel_noise, 0.0),
    }
    return {
        name: Sensor(sensors.reading, (size,), {"name": name}, noise=noise, bias=bias)
        for name, (size, noise, bias) in errors.items()
    }


def pushes(config: Randomisation) -> dict[str, Event]:
    if isinstance(config.push_speed, float) and not config.push_speed:
        return {}
    shove = Event(events.shove, {"speed": config.push_speed}, every_seconds=config.push_seconds)
    return {"randomisation/push": shove}


def episode_draws(config: Randomisation, robot: Robot) -> dict[str, Reset]:
    def draw(s: Situation, key: jax.Array) -> Intervention:
        def between(name: str, low: object, high: object, *shape: int) -> jax.Array:
            return keys.uniform(keys.named(key, name), jnp.asarray(low), jnp.asarray(high), shape)

        gains = config.gain_scale  # Unless it goes by name, a curriculum may have made it an array.
        low, high = config.joint_ranges("gain_scale", robot) if isinstance(gains, dict) else gains
        kp_scale, kd_scale = between("gains", low, high, 2, len(s.kp))
        # Each whole number of physics steps is as likely as any other.
        shortest, longest = (round(x / s.physics_dt) for x in config.action_delay)
        delay = s.physics_dt * jnp.floor(between("delay", shortest, longest + 1))
        if config.joint_delay is not None:
            delay += between("joints", *config.joint_ranges("joint_delay", robot, (0, 0)))
        least, most = zip(config.friction, config.twist_friction, strict=True)
        friction = between("friction", least, most)
        change = Intervention(
            friction=friction, kp=kp_scale * s.kp, kd=kd_scale * s.kd, delay=delay
        )
        if s.base_pos is None:
            return change
        offset, speed = config.start_pose_offset, config.start_speed
        linear, angular = between("speed", -speed, speed, 2, 3)
        return change.replace(
            base_pos=s.base_pos + jnp.array([0, 0, _START_CLEARANCE]),
            base_vel=s.base_vel + linear,
            gyro=s.gyro + angular,
            joint_pos=s.joint_pos + between("pose", -offset, offset, len(s.joint_pos)),
        )

    return {"randomisation/episode": Reset(draw)}


def motor_limits(config: Randomisation, robot: Robot) -> dict[str, Actuator]:
    """These come after any other actuators."""
    strength = config.joint_ranges("strength_scale", robot)
    limit = config.joint_ranges("torque_limit_scale", robot)

    def vary(m: Motors, key: jax.Array) -> jax.Array:
        factors = keys.uniform(key, *np.stack([strength, limit], axis=1))
        return jnp.clip(factors[0] * m.torque, *(factors[1] * m.torque_limits.T))

    table = {}
    if (strength != 1).any() or (limit != 1).any():
        table["randomisation/motors"] = Actuator(vary)
    top_speed = robot.per_joint(robot.top_speed, _NO_TOP_SPEED)[robot.driven_indices()]
    if (top_speed < _NO_TOP_SPEED).any():
        params = {"top_speed": tuple(top_speed.tolist()), "corner_share": robot.corner_share}
        table["robot/top_speed"] = Actuator(actuators.speed_curve, params=params)  # type: ignore[arg-type]
    return table
