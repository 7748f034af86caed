"""The joystick task's settings, and its usual terms."""

from jaxrl_loco.config.own_code import own_functions
from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.mdp.terms import (
    Metric,
    ObservationGroup,
    ObservationTerm,
    Reward,
    Termination,
    table_of,
)
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks import metrics, observations, rewards, terminations
from jaxrl_loco.tasks.joystick.commands import Commands
from jaxrl_loco.tasks.joystick.height_scan import HeightScan
from jaxrl_loco.tasks.robot_task import RobotTask

_SENSORS = table_of(
    ObservationTerm(observations.gyro, mirror="rotation"),
    ObservationTerm(observations.gravity, mirror="vector"),
    ObservationTerm(observations.joint_offsets, mirror="joints"),
    ObservationTerm(observations.joint_vel, mirror="joints"),
    ObservationTerm(observations.last_action, mirror="joints"),
    ObservationTerm(observations.command, mirror="command"),
    # The other side does the same thing half a cycle later.
    ObservationTerm(observations.clock, mirror="negated"),
)
_PRIVILEGED = table_of(
    ObservationTerm(observations.base_vel, mirror="vector"),
    ObservationTerm(observations.base_height, mirror="same"),
    ObservationTerm(observations.foot_contact, mirror="feet"),
    ObservationTerm(observations.foot_height, mirror="feet"),
    ObservationTerm(observations.friction, mirror="same"),
)
_OBSERVATIONS = {
    "sensors": ObservationGroup(_SENSORS),
    "privileged": ObservationGroup(_PRIVILEGED, privileged=True),
}
_REWARDS = table_of(
    Reward(rewards.track_speed, 3.0),
    Reward(rewards.track_turn, 2.0),
    Reward(rewards.foot_lift, 1.0),
    Reward(rewards.gait_contacts, 0.5),
    Reward(rewards.foot_slip, -0.3),
    Reward(rewards.tilt, -5.0),
    Reward(rewards.bounce, -1.0),
    Reward(rewards.wobble, -0.03),
    Reward(rewards.height_error, -30.0),
    Reward(rewards.pose_error, -0.1),
    Reward(rewards.action_rate, -0.02),
    Reward(rewards.torque, -2e-4),
)
_TERMINATIONS = table_of(Termination(terminations.tipped), Termination(terminations.sunk))
_METRICS = table_of(Metric(metrics.speed_error), Metric(metrics.turn_error))


@settings
class GaitParts:
    """Each names one of `command_parts`, through which the gait is commanded."""

    frequency: str | None = setting(None, "Replaces task.gait_frequency.")
    offsets: str | None = setting(None, "Replaces robot.gait_offsets.")
    lift: str | None = setting(None, "Multiplies task.gait_assist.")


@settings
class JoystickSettings(RobotTask):
    ACTION_SETTINGS = (*RobotTask.ACTION_SETTINGS, "gait_assist")
    TUNING_SETTINGS = (
        *RobotTask.TUNING_SETTINGS,
        "gait_frequency",
        "gait_quickening",
        "gait_parts",
        "standing_below",
        "clock_stops",
        "height_scan",
    )

    gait_frequency: float = setting(2.5, "Stride rate, Hz.", above=0)
    gait_quickening: float = setting(0.0, "Added stride rate per m/s commanded, Hz.", at_least=0)
    gait_assist: float = setting(
        1.0, "Fraction of robot.lift added to swing leg targets; 0 is off.", at_least=0
    )
    gait_parts: GaitParts = setting(GaitParts(), "Commands that set the gait.")
    standing_below: float | None = setting(
        0.05,
        "Stop stepping if every command axis is within this; None never stops.",
        at_least=0,
    )
    clock_stops: bool = setting(
        True, "Stop the gait clock when standing; otherwise only the feet stop."
    )
    commands: Commands = setting(Commands(), "Velocity commands.")
    terrain: Terrain | None = setting(None, "Rough ground; None is a flat floor.")
    height_scan: HeightScan = setting(HeightScan(), "Terrain height samples.")
    observations: dict[str, ObservationGroup] = _OBSERVATIONS
    rewards: dict[str, Reward] = _REWARDS
    terminations: dict[str, Termination] = _TERMINATIONS
    metrics: dict[str, Metric] = _METRICS

    def failures(self) -> dict[str, Termination]:
        return _TERMINATIONS

    def check_config(self, robot: Robot, physics: Physics, networks: Networks) -> None:
        super().check_config(robot, physics, networks)
        if not robot.feet:
            raise InputError(
                "The joystick task needs robot.feet. Give them, or choose another task."
            )
        for role, name in vars(self.gait_parts).items():
            if name is not None and name not in self.command_parts:
                raise InputError(
                    f"task.gait_parts.{role} names {name!r}. {suggest(name, self.command_parts)}"
                )
        if networks.symmetric and self.gait_parts.offsets:
            raise InputError(
                "Not every gait is its own mirror image. Set networks.symmetric=False."
            )
        driven = robot.only_driven()
        if networks.symmetric and not driven.mirror_joints:
            raise InputError(
                "networks.symmetric needs robot.mirror_joints to pair every driven joint with "
                "another. Give them, or set networks.symmetric=False."
            )
        if networks.symmetric and not driven.sides_alternate():
            raise InputError(
                "networks.symmetric needs robot.gait_offsets that put left and right half a cycle "
                "apart. For another gait, set networks.symmetric=False."
            )

    def ignored(self, physics: Physics) -> Ignored:
        ignored = super().ignored(physics)
        if self.clock:
            of_gait = ("task.gait_*", "task.standing_below", "task.clock_stops")
            ignored |= dict.fromkeys(of_gait, "task.clock takes the gait's place")
        if not self.commands.heading_share:
            ignored["task.commands.heading_gain"] = "task.commands.heading_share is 0"
        if self.commands.approach_angle is None:
            ignored["task.commands.stopping_share"] = "task.commands.approach_angle is None"
        if self.terrain is None:
            ignored["task.commands.approach_angle"] = "task.terrain is None"
        if self.gait_parts.frequency:
            ignored["task.gait_frequency"] = "task.gait_parts.frequency takes its place"
        functions = [term.function for _, _, term in self.observation_terms()]
        if observations.height_scan not in functions and not own_functions(self):
            ignored["task.height_scan.*"] = "no observation term reads the height scan"
        elif not self.height_scan.measured:
            faults = ("noise", "delay", "hz", "holes", "offset")
            of_a_sensor = (f"task.height_scan.{fault}" for fault in faults)
            ignored |= dict.fromkeys(of_a_sensor, "task.height_scan.measured is false")
        return ignored
