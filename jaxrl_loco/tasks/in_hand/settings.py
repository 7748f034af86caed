"""The in-hand task's settings, and its usual terms."""

import dataclasses
from typing import Any

from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.randomisation import Randomisation
from jaxrl_loco.mdp.terms import (
    Metric,
    ObservationGroup,
    Reward,
    Termination,
    group_of,
    table_of,
)
from jaxrl_loco.names import Pattern
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import PerJoint
from jaxrl_loco.tasks import metrics, observations, rewards, terminations
from jaxrl_loco.tasks.conditions import NOMINAL, stressed
from jaxrl_loco.tasks.in_hand.ball import Ball
from jaxrl_loco.tasks.robot_task import RobotTask, Velocity

_OBSERVATIONS = {
    "sensors": group_of(observations.joint_offsets, observations.last_action, history=3),
    "goal": group_of(observations.command),
    "privileged": group_of(
        observations.ball_motion,
        observations.ball_size_and_mass,
        observations.friction,
        privileged=True,
    ),
}
_REWARDS = table_of(
    Reward(rewards.ball_spin, 5.0),
    Reward(rewards.ball_stray_spin, -0.1),
    Reward(rewards.ball_offset, -1000.0),
    Reward(rewards.alive, 0.5),
    Reward(rewards.failure, -50.0),
    Reward(rewards.pose_error, -0.7),
    Reward(rewards.action_rate, -0.02),
)
_TERMINATIONS = table_of(Termination(terminations.dropped))
_NOMINAL = dataclasses.replace(NOMINAL, friction=(2.0, 2.0), twist_friction=(0.05, 0.05))
_BALLS: dict[str, Any] = {"ball_size_scale": (0.98, 1.12), "ball_mass_scale": (0.6, 1.6)}
_STRESSES: dict[str, dict[str, Any]] = {
    "noise": {"joint_pos_noise": 0.01},
    "delay": {"action_delay": (0.02, 0.02)},
    "balls": _BALLS,
    "friction": {"friction": (1.2, 1.2), "twist_friction": (0.02, 0.02)},
}
_RANDOMISATION = Randomisation(
    payload_share=(0.0, 0.0),
    centre_of_mass_shift=0.0,
    friction=(1.2, 2.4),
    twist_friction=(0.025, 0.065),
    gain_scale=(0.9, 1.1),
    push_speed=0.0,
    **_BALLS,
)
_METRICS = table_of(Metric(metrics.spin))
_UNUSED = ("gyro_*", "gravity_*", "joint_vel_noise", "start_speed")


@settings
class InHandSettings(RobotTask):
    SENSORS = ("joint_pos",)
    CONDITIONS = stressed(_NOMINAL, _STRESSES)

    control_dt: float = 0.05
    episode_seconds: float = 20.0
    action_scale: PerJoint | dict[Pattern, PerJoint] = 0.5
    # Fingers that can reach far learn one long twist, which ends, in place of a gait.
    action_limit: float = 1.0
    action_smoothing: float = 0.6
    ball: Ball = setting(Ball(), "The ball, before randomisation.")
    axes: tuple[tuple[float, float, float], ...] = setting(
        ((0.0, 0.0, 1.0),), "Spin axes, one per episode; z is up."
    )
    observations: dict[str, ObservationGroup] = _OBSERVATIONS
    rewards: dict[str, Reward] = _REWARDS
    nonnegative_reward: bool = False
    terminations: dict[str, Termination] = _TERMINATIONS
    randomisation: Randomisation = _RANDOMISATION
    metrics: dict[str, Metric] = _METRICS

    def failures(self) -> dict[str, Termination]:
        return _TERMINATIONS

    def check(self) -> None:
        super().check()
        check_axes(self.axes)

    def ignored(self, physics: Physics) -> Ignored:
        why = "a hand starts at rest, and senses only its joints' angles"
        return super().ignored(physics) | {f"task.randomisation.{name}": why for name in _UNUSED}


def check_axes(axes: tuple[Velocity, ...]) -> None:
    if not axes or not all(map(any, axes)):
        raise InputError("axes needs a direction, or several, as in ((0, 0, 1),).")
