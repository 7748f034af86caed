"""The joystick task's settings: follow a commanded velocity."""

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.tasks import observations, rewards, terminations
from jaxrl_loco.tasks.commands import Commands
from jaxrl_loco.tasks.height_scan import HeightScan
from jaxrl_loco.tasks.randomisation import Randomisation
from jaxrl_loco.tasks.terms import ObservationGroup, ObservationTerm, Reward, Termination

_SENSORS = {
    "gyro": ObservationTerm(observations.gyro, mirror="rotation"),
    "gravity": ObservationTerm(observations.gravity, mirror="vector"),
    "joint_offsets": ObservationTerm(observations.joint_offsets, mirror="joints"),
    "joint_speeds": ObservationTerm(observations.joint_speeds, mirror="joints"),
    "last_action": ObservationTerm(observations.last_action, mirror="joints"),
    "command": ObservationTerm(observations.command, mirror="command"),
    # The other side does the same thing half a cycle later.
    "clock": ObservationTerm(observations.clock, mirror="negated"),
}
_PRIVILEGED = {
    "base_velocity": ObservationTerm(observations.base_velocity, mirror="vector"),
    "base_height": ObservationTerm(observations.base_height, mirror="same"),
    "foot_contacts": ObservationTerm(observations.foot_contacts, mirror="feet"),
    "foot_heights": ObservationTerm(observations.foot_heights, mirror="feet"),
    "friction": ObservationTerm(observations.friction, mirror="same"),
}
_OBSERVATIONS = {
    "sensors": ObservationGroup(_SENSORS),
    "privileged": ObservationGroup(_PRIVILEGED, privileged=True),
}
_REWARDS = {
    "track_speed": Reward(rewards.track_speed, 3.0),
    "track_turn": Reward(rewards.track_turn, 2.0),
    "foot_lift": Reward(rewards.foot_lift, 1.0),
    "gait_contacts": Reward(rewards.gait_contacts, 0.5),
    "foot_slip": Reward(rewards.foot_slip, -0.3),
    "tilt": Reward(rewards.tilt, -5.0),
    "bounce": Reward(rewards.bounce, -1.0),
    "wobble": Reward(rewards.wobble, -0.03),
    "height_error": Reward(rewards.height_error, -30.0),
    "pose_error": Reward(rewards.pose_error, -0.1),
    "action_rate": Reward(rewards.action_rate, -0.02),
    "torque": Reward(rewards.torque, -2e-4),
}
_TERMINATIONS = {"tipped": Termination(terminations.tipped), "sunk": Termination(terminations.sunk)}


@settings
class Joystick:
    ACTION_SETTINGS = ("control_dt", "action_scale", "gait_assist")

    control_dt: float = setting(0.02, "The controller's period, s.", above=0, at_most=1)
    episode_seconds: float = setting(10.0, "The time limit.", above=0, at_most=1e5)
    action_scale: float = setting(0.3, "Radians of joint target for a unit of action.", above=0)
    action_limit: float = setting(5.0, "Actions are clipped to this size.", above=0)
    gait_frequency: float = setting(2.5, "Strides a second.", above=0)
    gait_assist: float = setting(
        1.0, "The share of robot.lift added to a swinging leg's targets; 0 is none.", at_least=0
    )
    standing_below: float | None = setting(
        0.05,
        "A command this small on every axis stops the gait clock; None never does.",
        at_least=0,
    )
    commands: Commands = setting(Commands(), "What the robot is asked to do.")
    terrain: Terrain | None = setting(None, "Rough ground; None is a flat floor.")
    height_scan: HeightScan = setting(HeightScan(), "Where the ground's height is read.")
    observations: dict[str, ObservationGroup] = setting(_OBSERVATIONS, "Named groups of inputs.")
    rewards: dict[str, Reward] = setting(_REWARDS, "Named terms, which are summed.")
    floor_reward: bool = setting(True, "Keep a step's reward from below zero, so no fall pays.")
    terminations: dict[str, Termination] = setting(_TERMINATIONS, "Named ways to fall.")
    randomisation: Randomisation = setting(Randomisation(), "How the robots differ.")

    def check(self) -> None:
        if not self.rewards:
            raise InputError("rewards is empty, so there is nothing to learn. Add a Reward.")
        if self.episode_seconds < self.control_dt:
            raise InputError(f"episode_seconds must be at least control_dt ({self.control_dt}).")
