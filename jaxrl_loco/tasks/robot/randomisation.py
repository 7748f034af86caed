"""How simulated robots differ from the model, so that a real one is just one more."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import Hardware, PhysicsState, Signals
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.robot.sampling import Uniform

Range = tuple[float, float]


@settings
class Randomisation:
    """Every draw is uniform. A single number x means the range from -x to x."""

    mass_scale: Range = setting((0.9, 1.1), "A factor on each link's mass.", above=0)
    payload_share: Range = setting((0.0, 0.12), "Mass on the base, over the robot's.", at_least=0)
    centre_of_mass_shift: float = setting(0.02, "The base's shift along each axis, m.", at_least=0)
    armature_scale: Range = setting((1.0, 1.0), "A factor on each rotor's inertia.", at_least=0)
    joint_friction_scale: Range = setting(
        (1.0, 1.0), "A factor on each joint's friction.", at_least=0
    )
    ball_size_scale: Range = setting((1.0, 1.0), "A factor on a held ball's radius.", above=0)
    ball_mass_scale: Range = setting((1.0, 1.0), "A factor on its mass.", above=0)
    friction: Range = setting(
        (0.4, 1.2), "Of the feet on the floor, or of a ball.", above=0, tunable=True
    )
    twist_friction: Range = setting(
        (0.008, 0.028), "The torque that twists a foot, over its load, m.", above=0, tunable=True
    )
    gain_scale: Range = setting(
        (0.85, 1.15), "A factor on each motor's kp and kd.", above=0, tunable=True
    )
    action_delay: Range = setting(
        (0.0, 0.02), "From action to motors, s, in whole physics steps.", at_least=0, at_most=1
    )
    gyro_noise: float = setting(0.2, "rad/s.", at_least=0, tunable=True)
    gravity_noise: float = setting(
        0.05, "On each part of the unit vector.", at_least=0, tunable=True
    )
    joint_pos_noise: float = setting(0.01, "rad.", at_least=0, tunable=True)
    joint_vel_noise: float = setting(1.0, "rad/s.", at_least=0, tunable=True)
    gyro_bias: float = setting(0.0, "Lasts for an episode, rad/s.", at_least=0)
    gravity_bias: float = setting(0.0, "Likewise, as from a crooked IMU.", at_least=0)
    joint_pos_bias: float = setting(
        0.0, "A wrong encoder zero, which the motor's PD loop reads too, rad.", at_least=0
    )
    sensor_delay: Range = setting(
        (0.0, 0.0), "The age of every signal, s, between control steps.", at_least=0, at_most=1
    )
    push_speed: float = setting(
        0.5, "Added to the base along x and y, m/s.", at_least=0, tunable=True
    )
    push_seconds: float = setting(4.0, "The mean time between pushes.", above=0, tunable=True)
    start_pose_offset: float = setting(
        0.1, "Each joint's offset from home at a reset, rad.", at_least=0, tunable=True
    )
    start_speed: float = setting(
        0.3, "The base's speeds at a reset, m/s and rad/s.", at_least=0, tunable=True
    )

    def check(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if isinstance(value, tuple) and value[0] > value[1]:
                raise InputError(f"{name} is {value}. Put the smaller number first.")


_START_CLEARANCE = 0.01  # m


class Sensors(struct.PyTreeNode):
    """One robot's, for one episode."""

    bias: dict[str, jax.Array]
    delay: jax.Array  # [] control steps, not always whole
    past: Signals  # [D, ...] the true signals, newest first


class Randomiser:
    """Declares ranges to draw from, and applies what was drawn to one robot."""

    def __init__(
        self, config: Randomisation, robot: Robot, scene: Scene, dt: float, lags: dict[str, float]
    ) -> None:
        """`lags` has the seconds by which any signal is older than the rest."""
        self.config = config
        self._robot = robot
        self.scene = scene
        joints = len(robot.joint_names)
        shortest, longest = (round(s / scene.model.opt.timestep) for s in config.action_delay)
        self.longest_delay = longest
        least_friction, most_friction = zip(config.friction, config.twist_friction, strict=True)
        self.episode_ranges: dict[str, Any] = {
            "friction": Uniform(least_friction, most_friction),
            "gains": Uniform(*config.gain_scale, shape=(2, joints)),
            "delay": Uniform(shortest, longest + 1),
            "pose": _around_zero(config.start_pose_offset, joints),
            "speed": _around_zero(config.start_speed, 6),
        }
        biases = {
            "gyro": _around_zero(config.gyro_bias, 3),
            "gravity": _around_zero(config.gravity_bias, 3),
            "joint_pos": _around_zero(config.joint_pos_bias, joints),
        }
        self.episode_ranges["bias"] = {name: x for name, x in biases.items() if x.high.any()}
        self.episode_ranges["sensor_delay"] = Uniform(*np.divide(config.sensor_delay, dt))
        self._lags = {name: seconds / dt for name, seconds in lags.items()}
        oldest = config.sensor_delay[1] + max(lags.values(), default=0)
        self._past_steps = math.ceil(oldest / dt - 1e-9)
        self.noise_ranges = {
            "gyro": _around_zero(config.gyro_noise, 3),
            "gravity": _around_zero(config.gravity_noise, 3),
            "joint_pos": _around_zero(config.joint_pos_noise, joints),
            "joint_vel": _around_zero(config.joint_vel_noise, joints),
        }
        self.push_ranges = {"when": Uniform(), "speed": _around_zero(config.push_speed, 2)}

    def inertials(self, seed: int, count: int) -> dict[str, Any]:
        """Masses for a whole batch. They are drawn once, because only the host can derive them."""
        config = self.config
        model = self.scene.model
        rng = np.random.default_rng(seed)
        mass_scale, size_scales = self.scales(rng, count)
        return vary_inertials(
            model,
            mass_scale=mass_scale,
            size_scales=size_scales,
            payload=rng.uniform(*config.payload_share, count),
            centre_shift=config.centre_of_mass_shift * rng.uniform(-1, 1, (count, 3)),
            armature_scale=rng.uniform(*config.armature_scale, (count, model.nv)),
            friction_scale=rng.uniform(*config.joint_friction_scale, (count, model.nv)),
        )

    def scales(
        self, rng: np.random.Generator, count: int
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Factors on each body's mass [B, nbody], and on any geoms' sizes [B]."""
        return rng.uniform(*self.config.mass_scale, (count, self.scene.model.nbody)), {}

    def start(self, drawn: dict[str, jax.Array], qpos: Any, qvel: Any = 0.0) -> PhysicsState:
        """Near this state."""
        scene = self.scene
        nv = self.scene.model.nv
        qpos = jnp.asarray(qpos).at[2].add(_START_CLEARANCE)
        if scene.linkage_slopes is None:
            qpos = qpos.at[scene.joint_qpos].add(drawn["pose"])
        else:
            qpos += drawn["pose"] @ scene.linkage_slopes
        return PhysicsState(qpos, qvel + _padded(drawn["speed"], nv), warm_start=jnp.zeros(nv))

    def hardware(self, drawn: dict[str, jax.Array]) -> Hardware:
        robot = self._robot
        kp_scale, kd_scale = drawn["gains"]
        kp = robot.per_joint(robot.kp)
        kd = robot.per_joint(robot.kd)
        return Hardware(drawn["friction"], kp_scale * kp, kd_scale * kd)

    def delay(self, drawn: dict[str, jax.Array]) -> jax.Array:
        """In physics steps."""
        return jnp.minimum(drawn["delay"].astype(jnp.int32), self.longest_delay)

    def sensors(self, drawn: dict[str, Any], first: Signals) -> Sensors:
        past = jax.tree.map(lambda x: jnp.tile(x, (self._past_steps, 1)), first)
        return Sensors(drawn["bias"], drawn["sensor_delay"], past)

    def measure(
        self, sensors: Sensors, signals: Signals, noise: dict[str, jax.Array]
    ) -> tuple[Sensors, Signals]:
        if self._past_steps:
            line = jax.tree.map(lambda now, past: jnp.vstack([now, past]), signals, sensors.past)
            signals = jax.tree.map(lambda x: _aged(x, sensors.delay), line)
            later = {k: _aged(getattr(line, k), sensors.delay + x) for k, x in self._lags.items()}
            signals = signals.replace(**later)
            sensors = sensors.replace(past=jax.tree.map(lambda x: x[:-1], line))
        errors = {name: x + sensors.bias.get(name, 0) for name, x in noise.items()}
        errors = {name: x for name, x in errors.items() if getattr(signals, name) is not None}
        return sensors, jax.tree.map(jnp.add, signals, Signals(**errors))

    def true_targets(self, sensors: Sensors, targets: jax.Array) -> jax.Array:
        """A motor's PD loop reads the same biased encoder, so it aims off by the bias."""
        if "joint_pos" not in sensors.bias:
            return targets
        return targets - sensors.bias["joint_pos"] * ~self.scene.is_wheel

    def push(self, state: PhysicsState, drawn: dict[str, jax.Array], dt: float) -> PhysicsState:
        pushed = drawn["when"] < dt / self.config.push_seconds
        return state.replace(qvel=state.qvel + _padded(pushed * drawn["speed"], len(state.qvel)))


def delayed(
    in_transit: jax.Array, target: jax.Array, delay: jax.Array, steps: int
) -> tuple[jax.Array, jax.Array]:
    """Send one target down a delay line, for some physics steps.

    `in_transit` [D, J] holds what was sent on the last D physics steps, oldest first. Returns its
    next value, and what the motors get on each step [steps, J], sent `delay` steps before.
    """
    sent = jnp.concatenate([in_transit, jnp.tile(target, (steps, 1))])
    return sent[steps:], jax.lax.dynamic_slice_in_dim(sent, len(in_transit) - delay, steps)


def _aged(line: jax.Array, steps: jax.Array) -> jax.Array:
    """Between the rows of `line`, which are newest first."""
    weights = jnp.maximum(1 - jnp.abs(np.arange(len(line)) - steps), 0)
    return (weights[:, None] * line).sum(axis=0)


def _padded(x: jax.Array, size: int) -> jax.Array:
    return jnp.pad(x, (0, size - len(x)))


def _around_zero(amplitude: float, size: int) -> Uniform:
    return Uniform(-amplitude, amplitude, size)
