"""The tracking task's settings, and its usual terms."""

import dataclasses
from typing import Literal, Self

import numpy as np

from jaxrl_loco.config.schema import Ignored, setting, settings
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

# Which of a folder's files are played. `augmented` adds mirror images, and standing, to `training`.
Split = Literal["augmented", "training", "held_out"]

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
# A controller that is streamed its reference knows no position or heading, so it may drift.
_FALLS = table_of(
    Termination(terminations.height_from_clip),
    Termination(terminations.tipped_from_clip, {"angle": 0.8}),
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
    TUNING_SETTINGS = (*RobotTask.TUNING_SETTINGS, "look_ahead", "bodies", "reference_times")

    clip: Clip = setting(Clip(), "Reference motion.")
    more_clips: dict[str, Clip] = setting(
        {}, "More clips for the same policy. The input `clip` is 0 for `clip`, and 1 up for these."
    )
    reference_times: tuple[float, ...] = setting(
        (),
        "Time offsets of the frames in the `reference` input, s. With (), there is no such input "
        "and the controller embeds its clips.",
        at_least=-1,
        at_most=2,
    )
    held_out_share: float = setting(
        0.1, "Fraction of a folder's files held out for evaluation.", at_least=0, at_most=1
    )
    split: Split = setting("augmented", "The files that are played. Evaluation sets this.")
    hold_seconds: float = setting(
        0.0,
        "Time to hold the last pose (`home` if it is mid-step), s.",
        at_least=0,
        at_most=60,
    )
    steered: tuple[str, ...] = setting(
        (), "Joints with residual actions; () is all. The rest replay the clip."
    )
    bodies: tuple[str, ...] = setting((), "Tracked bodies; () is limb ends and roots.")
    look_ahead: float = setting(
        0.2, "Lead of the observed future frame, s.", at_least=0, at_most=60
    )
    opening_share: float = setting(
        0.1, "Fraction of episodes starting at frame 0.", at_least=0, at_most=1
    )
    retry_share: float = setting(
        0.6, "Fraction of failures restarted just before the failure.", at_least=0, at_most=1
    )
    observations: dict[str, ObservationGroup] = _OBSERVATIONS
    rewards: dict[str, Reward] = _REWARDS
    terminations: dict[str, Termination] = _TERMINATIONS
    randomisation: Randomisation = _RANDOMISATION
    metrics: dict[str, Metric] = _METRICS

    def failures(self) -> dict[str, Termination]:
        return _FALLS if self.reference_times else _TERMINATIONS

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
        if self.reference_times:
            self._check_reference_times()

    def _check_reference_times(self) -> None:
        steps = np.array(self.reference_times) / self.control_dt
        is_whole = np.allclose(steps, steps.round(), atol=1e-6)
        if not (is_whole and 0 in steps[:-1] and (np.diff(steps) > 0).all()):
            raise InputError(
                "task.reference_times must be rising multiples of task.control_dt, with 0 and a "
                "later time among them."
            )
        if self.more_clips:
            raise InputError(
                "task.more_clips is for clips that are carried. Give a folder instead."
            )

    def ignored(self, physics: Physics) -> Ignored:
        of_one_kind = ("task.look_ahead", "task.opening_share")
        reason = "the reference is a signal"
        if not self.reference_times:
            of_one_kind, reason = ("task.held_out_share", "task.split"), "it carries its clips"
        return super().ignored(physics) | dict.fromkeys(of_one_kind, reason)

    def resolved(self, robot: Robot) -> Self:
        dt = self.control_dt
        if self.reference_times:
            return dataclasses.replace(self, clip=self.clip.streamed(robot, dt))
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
