"""The tracking task's settings, and its usual terms."""

import dataclasses
from typing import Self

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.randomisation import Randomisation
from jaxrl_loco.mdp.terms import (
    CommandPart,
    Metric,
    ObservationGroup,
    Reward,
    Termination,
    group_of,
    table_of,
)
from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.names import matching
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks import commands, metrics, observations, rewards, terminations
from jaxrl_loco.tasks.robot_task import RobotTask

CHOICE = "clip"  # the command part that chooses among several clips

_OBSERVATIONS = {
    "sensors": group_of(
        observations.gyro,
        observations.gravity,
        observations.joint_errors,
        observations.joint_vel,
        observations.last_action,
        observations.clip_now,
        observations.clip_upcoming,
    ),
    "privileged": group_of(
        observations.base_vel,
        observations.body_errors,
        observations.drift,
        observations.foot_contact,
        observations.foot_height,
        observations.friction,
        privileged=True,
    ),
}
_REWARDS = table_of(
    Reward(rewards.match_joint_pos, 1.0),
    Reward(rewards.match_joint_vel, 0.5),
    Reward(rewards.match_body_pos, 1.5),
    Reward(rewards.match_body_quat, 1.0),
    Reward(rewards.match_body_vel, 0.5),
    Reward(rewards.match_base_vel, 1.5),
    Reward(rewards.match_gyro, 1.0),
    Reward(rewards.match_foot_height, 1.5),
    Reward(rewards.foot_slip, -0.2),
    Reward(rewards.action_rate, -0.02),
)
_TERMINATIONS = table_of(
    Termination(terminations.tipped_from_clip),
    Termination(terminations.limb_from_clip),
    Termination(terminations.drifted_from_clip),
)
_RANDOMISATION = Randomisation(
    payload_share=(0.0, 0.05),
    centre_of_mass_shift=0.01,
    joint_friction_scale=(0.0, 0.0),  # It is slight, and a quarter of the time to simulate.
    friction=(0.6, 1.3),
    gain_scale=(0.9, 1.1),
    push_speed=0.25,
)
_METRICS = table_of(Metric(metrics.joint_error))


@settings
class TrackingSettings(RobotTask):
    ACTION_SETTINGS = (*RobotTask.ACTION_SETTINGS, "steered")
    TUNING_SETTINGS = (*RobotTask.TUNING_SETTINGS, "look_ahead", "bodies")
    FAILURES = _TERMINATIONS

    clip: Clip = setting(Clip(), "What to follow.")
    more_clips: dict[str, Clip] = setting(
        {}, "Others for the same policy. The signal `clip` is 0 for `clip`, and from 1 for these."
    )
    hold_seconds: float = setting(
        0.0,
        "For how long it holds the last pose, or `home` if that is in mid-step.",
        at_least=0,
        at_most=60,
    )
    steered: tuple[str, ...] = setting(
        (), "The joints that the policy corrects; () is all. The rest play the clip as it is."
    )
    bodies: tuple[str, ...] = setting((), "Those that are tracked; () is limbs' ends and roots.")
    look_ahead: float = setting(
        0.2, "To the upcoming frame that it sees, s.", at_least=0, at_most=60
    )
    opening_share: float = setting(0.1, "Episodes that start at frame 0.", at_least=0, at_most=1)
    retry_share: float = setting(
        0.6, "Failures after which it starts shortly before that point.", at_least=0, at_most=1
    )
    observations: dict[str, ObservationGroup] = _OBSERVATIONS
    rewards: dict[str, Reward] = _REWARDS
    terminations: dict[str, Termination] = _TERMINATIONS
    randomisation: Randomisation = _RANDOMISATION
    metrics: dict[str, Metric] = _METRICS

    def check_config(self, robot: Robot, physics: Physics, networks: Networks) -> None:
        super().check_config(robot, physics, networks)
        if not robot.feet:
            raise InputError(
                "The tracking task needs robot.feet. Give them, or choose another task."
            )
        if len(robot.driven_indices()) < len(robot.joint_names):
            raise InputError(
                "A clip moves every joint, so set robot.driven=(). To keep the policy to some of "
                "them, name those in task.steered."
            )
        matching(self.steered or "*", robot.joint_names, "joint for task.steered")

    def resolved(self, robot: Robot) -> Self:
        dt = self.control_dt
        more = {k: x.loaded(robot, dt, f"task.more_clips.{k}") for k, x in self.more_clips.items()}
        part = CommandPart(commands.as_drawn, 0.0, float(len(more)), size=1)
        return dataclasses.replace(
            self,
            clip=self.clip.loaded(robot, dt),
            more_clips=more,
            command_parts=self.command_parts | ({CHOICE: part} if more else {}),
        )

    def all_clips(self) -> list[Clip]:
        return [self.clip, *self.more_clips.values()]

    def clip_seconds(self) -> list[float]:
        """Return each clip's length, once they are resolved."""
        return [(clip.frames - 1) * self.control_dt for clip in self.all_clips()]
