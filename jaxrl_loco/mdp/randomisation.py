"""How simulated robots differ from the model, so that a real one is just one more."""

import numpy as np

from jaxrl_loco.config.schema import leaves, setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.terms import Range
from jaxrl_loco.names import Pattern, by_name
from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import Inertials
from jaxrl_loco.robots.robot import Robot

# One range for each joint or body to draw from, or one for each pattern of their names.
Ranges = Range | dict[Pattern, Range]

UNCHANGED = (1.0, 1.0)


@settings
class Randomisation:
    """Every draw is uniform. A single number x means the range from -x to x."""

    mass_scale: Ranges = setting((0.9, 1.1), "A factor on each body's mass.", above=0, by_name=True)
    payload_share: Range = setting((0.0, 0.12), "Added base mass / robot mass.", at_least=0)
    centre_of_mass_shift: float = setting(0.02, "Base CoM offset per axis, m.", at_least=0)
    armature_scale: Ranges = setting(
        UNCHANGED, "A factor on each rotor's inertia.", at_least=0, by_name=True
    )
    joint_friction_scale: Ranges = setting(
        UNCHANGED, "A factor on each joint's friction.", at_least=0, by_name=True
    )
    ball_size_scale: Range = setting(UNCHANGED, "A factor on a ball's radius.", above=0)
    ball_mass_scale: Range = setting(UNCHANGED, "A factor on a ball's mass.", above=0)
    friction: Range = setting(
        (0.4, 1.2), "Foot or ball friction coefficient.", above=0, tunable=True
    )
    twist_friction: Range = setting(
        (0.008, 0.028), "Foot torsional friction (torque / load), m.", above=0, tunable=True
    )
    gain_scale: Ranges = setting(
        (0.85, 1.15), "A factor on each motor's kp and kd.", above=0, tunable=True, by_name=True
    )
    strength_scale: Ranges = setting(
        UNCHANGED, "A factor on each motor's torque, within its limit.", above=0, by_name=True
    )
    torque_limit_scale: Ranges = setting(
        UNCHANGED, "A factor on each motor's torque limit.", above=0, at_most=1, by_name=True
    )
    action_delay: Range = setting(
        (0.0, 0.02), "Action latency, s, in whole physics steps.", at_least=0, at_most=1
    )
    joint_delay: Ranges | None = setting(
        None, "Extra latency sampled per joint, s.", at_least=0, at_most=1, by_name=True
    )
    gyro_noise: float = setting(0.2, "rad/s.", at_least=0, tunable=True)
    gravity_noise: float = setting(
        0.05, "Per projected gravity component.", at_least=0, tunable=True
    )
    joint_pos_noise: float = setting(0.01, "rad.", at_least=0, tunable=True)
    joint_vel_noise: float = setting(1.0, "rad/s.", at_least=0, tunable=True)
    gyro_bias: float = setting(0.0, "Per episode, rad/s.", at_least=0)
    gravity_bias: float = setting(0.0, "Per episode, as from IMU misalignment.", at_least=0)
    joint_pos_bias: float = setting(
        0.0, "Encoder zero offset, also seen by the PD loop, rad.", at_least=0
    )
    sensor_delay: Range = setting(
        (0.0, 0.0),
        "Latency of all sensors, s, interpolated between control steps.",
        at_least=0,
        at_most=1,
    )
    push_speed: float = setting(
        0.5, "Base velocity change in x and y, m/s.", at_least=0, tunable=True
    )
    push_seconds: float = setting(4.0, "Mean push interval, s.", above=0, tunable=True)
    start_pose_offset: float = setting(
        0.1, "Joint offset from home at reset, rad.", at_least=0, tunable=True
    )
    start_speed: float = setting(
        0.3, "Base velocity at reset, m/s and rad/s.", at_least=0, tunable=True
    )

    def check(self) -> None:
        for name, value in leaves(self):
            if isinstance(value, tuple) and value[0] > value[1]:
                raise InputError(f"{name} is {value}. Put the smaller number first.")

    def joint_ranges(self, name: str, robot: Robot, default: Range = UNCHANGED) -> np.ndarray:
        """Return a setting's bounds [2, J] for the driven joints."""
        ranges = by_name(getattr(self, name), robot.joint_names, f"joint for {name}", default)
        return ranges[robot.driven_indices()].T.astype(np.float32)

    def longest_delay(self, robot: Robot) -> float:
        return self.action_delay[1] + float(self.joint_ranges("joint_delay", robot, (0, 0)).max())

    def inertials(self, scene: Scene, seed: int, count: int) -> Inertials:
        """Draw a batch's masses and joints, once, because only the host can derive the rest."""
        model = scene.model
        rng = np.random.default_rng(seed)

        def factors(name: str, known: list[str], kind: str) -> np.ndarray:
            ranges = by_name(getattr(self, name), known, f"{kind} for {name}", UNCHANGED)
            return rng.uniform(ranges[:, 0], ranges[:, 1], (count, len(known)))

        dofs = [model.joint(joint).name for joint in model.dof_jntid]
        mass_scale = factors("mass_scale", [model.body(x).name for x in range(model.nbody)], "body")
        size_scales = {}
        if "ball" in scene.objects:
            ball = model.body("ball")
            mass_scale[:, ball.id] = rng.uniform(*self.ball_mass_scale, count)
            size_scales[ball.geomadr[0]] = rng.uniform(*self.ball_size_scale, count)
        return vary_inertials(
            model,
            mass_scale=mass_scale,
            size_scales=size_scales,
            payload=rng.uniform(*self.payload_share, count),
            centre_shift=self.centre_of_mass_shift * rng.uniform(-1, 1, (count, 3)),
            armature_scale=factors("armature_scale", dofs, "joint"),
            friction_scale=factors("joint_friction_scale", dofs, "joint"),
        )
