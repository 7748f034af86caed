"""The settings that every robot task has: its tables of terms, and what an action does."""

import re
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.schema import setting, settings, tunable_leaves
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.tasks.pipeline import RESERVED_SIGNALS
from jaxrl_loco.tasks.robot.randomisation import Randomisation
from jaxrl_loco.tasks.robot.terms import (
    CommandPart,
    Curriculum,
    Event,
    Metric,
    ObservationGroup,
    ObservationTerm,
    Reset,
    Reward,
    Termination,
)
from jaxrl_loco.tasks.task import Task

_SIGNALS = ("gyro", "gravity", "joint_pos", "joint_vel", "height_scan", "command")
# A signal becomes a field of a struct that C and C++ must both accept.
_KEYWORDS = """
    and asm auto bool break case catch char class const continue default delete do double else enum
    explicit export extern false float for friend goto if inline int long mutable namespace new not
    operator or private protected public register restrict return short signed sizeof static struct
    switch template this throw true try typedef union unsigned using virtual void volatile while xor
"""


@settings
class RobotSettings(Task):
    # The settings that say what an action does, and those that only change how a policy moves.
    ACTION_SETTINGS: ClassVar[tuple[str, ...]] = ("control_dt", "action_scale", "action_smoothing")
    TUNING_SETTINGS: ClassVar[tuple[str, ...]] = ("action_limit", "limit_targets")

    control_dt: float = setting(0.02, "The controller's period, s.", above=0, at_most=1)
    episode_seconds: float = setting(10.0, "The time limit.", above=0, at_most=1e5)
    action_scale: float | tuple[float, ...] = setting(
        0.3, "Radians of joint target for a unit of action: one value, or one a joint.", above=0
    )
    action_limit: float = setting(5.0, "Actions are clipped to this size.", above=0)
    action_smoothing: float = setting(
        0.0, "A low-pass filter: the weight of the previous action.", at_least=0, at_most=0.99
    )
    limit_targets: bool = setting(False, "Clip joint targets to the joints' limits.")
    command_parts: dict[str, CommandPart] = setting({}, "Named commands, each a signal.")
    observations: dict[str, ObservationGroup] = setting({}, "Named groups of inputs.")
    rewards: dict[str, Reward] = setting({}, "Named terms, which are summed.")
    nonnegative_reward: bool = setting(
        True, "Keep a step's reward from below zero, so that a fall never gains."
    )
    terminations: dict[str, Termination] = setting({}, "Named ways for an episode to end.")
    resets: dict[str, Reset] = setting({}, "Named changes to each start, made in order.")
    events: dict[str, Event] = setting({}, "Named things that happen to the robot.")
    curricula: dict[str, Curriculum] = setting({}, "Named schedules, each of one setting.")
    metrics: dict[str, Metric] = setting({}, "Named numbers to log.")
    randomisation: Randomisation = setting(Randomisation(), "How the robots differ.")

    def observation_terms(self) -> Iterator[tuple[str, ObservationGroup, ObservationTerm]]:
        """Each with its whole path, and its group."""
        for name, group in self.observations.items():
            for label, term in group.terms.items():
                yield f"task.observations.{name}.terms.{label}", group, term

    def check(self) -> None:
        if not self.rewards:
            raise InputError("rewards is empty, so there is nothing to learn. Add a Reward.")
        for name, reward in self.rewards.items():
            if reward.gate is not None and reward.gate not in self.rewards:
                raise InputError(
                    f"rewards.{name}: its gate, {reward.gate!r}, is no reward. "
                    + suggest(reward.gate, self.rewards)
                )
        if self.episode_seconds < self.control_dt:
            raise InputError(f"episode_seconds must be at least control_dt ({self.control_dt}).")
        for name in self.command_parts:
            is_taken = name in (*_SIGNALS, *RESERVED_SIGNALS, *_KEYWORDS.split())
            if is_taken or not re.fullmatch("[a-z][a-z0-9_]*", name):
                raise InputError(
                    f"command_parts: {name!r} cannot name a signal of an export. Choose another "
                    "name, of small letters, digits and underscores."
                )
        paths = [term.path for term in self.curricula.values()]
        for name, term in self.curricula.items():
            if paths.count(term.path) > 1:
                raise InputError(f"curricula: two of them set {term.path}. Remove one.")
            self._check_curriculum(name, term)

    def _check_curriculum(self, name: str, term: Curriculum) -> None:
        tunable = dict(tunable_leaves(self, "task"))
        if term.path not in tunable:
            raise InputError(
                f"curricula.{name}: {term.path!r} is no number that can change during training. "
                + suggest(term.path, tunable)
            )
        if np.size(term.start) != np.size(tunable[term.path]):
            raise InputError(
                f"curricula.{name}: start needs as many values as {term.path} has, "
                f"{np.size(tunable[term.path])}."
            )
        override(self, {"curricula": {}, term.path.removeprefix("task."): term.start})
