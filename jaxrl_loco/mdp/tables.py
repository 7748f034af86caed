"""A robot task as data: its tables of terms, and the few settings that every such task has."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Self

import mujoco
import numpy as np
from chex import ArrayTree

from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.schema import setting, settings, tunable_leaves
from jaxrl_loco.core.pipeline import RESERVED_SIGNALS
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.mdp.randomisation import Randomisation
from jaxrl_loco.mdp.terms import (
    Action,
    Actuator,
    Clock,
    CommandPart,
    Curriculum,
    Event,
    Metric,
    Object,
    ObservationGroup,
    ObservationTerm,
    Reset,
    Reward,
    Sensor,
    Term,
    Termination,
)
from jaxrl_loco.mdp.views import Situation, Tick
from jaxrl_loco.names import Pattern
from jaxrl_loco.networks.spaces import Mirror
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.range_sensors import DepthCamera, Lidar
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Inertials
from jaxrl_loco.robots.robot import PerJoint, Robot

ACTION_SCALE = 0.3

_SENSED = ("gyro", "gravity", "joint_pos", "joint_vel", "height_scan")
# A signal becomes a field of a struct that C and C++ must both accept.
_KEYWORDS = """
    and asm auto bool break case catch char class const continue default delete do double else enum
    explicit export extern false float for friend goto if inline int long mutable namespace new not
    operator or private protected public register restrict return short signed sizeof static struct
    switch template this throw true try typedef union unsigned using virtual void volatile while xor
"""


@settings
class Tables:
    """All that the step function knows of a task."""

    control_dt: float = setting(0.02, "Control period, s.", above=0, at_most=1)
    episode_seconds: float = setting(10.0, "Episode length, s.", above=0, at_most=1e5)
    action_scale: PerJoint | dict[Pattern, PerJoint] = setting(
        ACTION_SCALE,
        "Joint target per unit action, rad: one value, one per joint, or by pattern.",
        above=0,
        by_name=True,
    )
    action_limit: float = setting(5.0, "Action clip magnitude.", above=0)
    action_smoothing: float = setting(
        0.0, "A low-pass filter: the weight of the previous action.", at_least=0, at_most=0.99
    )
    limit_targets: bool = setting(True, "Clip joint targets to the joints' limits.")
    objects: dict[str, Object] = setting({}, "Scene objects.")
    sensors: dict[str, Sensor] = setting({}, "Sensors besides the task's own.")
    camera: DepthCamera | None = setting(None, "A depth camera, whose signal is `depth`.")
    lidar: Lidar | None = setting(None, "A lidar, whose signal is `lidar`.")
    clock: Clock | None = setting(
        None, "Trajectory generator that actions add to; None is the task's."
    )
    actions: dict[str, Action] = setting({}, "Action terms; other joints use action_scale.")
    actuators: dict[str, Actuator] = setting({}, "Named motor models, applied in order.")
    command_parts: dict[str, CommandPart] = setting({}, "Command terms, each a controller input.")
    observations: dict[str, ObservationGroup] = setting({}, "Observation groups.")
    rewards: dict[str, Reward] = setting({}, "Reward terms, summed.")
    nonnegative_reward: bool = setting(
        True, "Clip a step's total reward at 0, so falling never pays."
    )
    terminations: dict[str, Termination] = setting({}, "Termination terms.")
    resets: dict[str, Reset] = setting({}, "Reset terms, applied in order.")
    events: dict[str, Event] = setting({}, "Events, such as pushes.")
    curricula: dict[str, Curriculum] = setting({}, "Curricula, one setting each.")
    metrics: dict[str, Metric] = setting({}, "Scalars to log.")
    randomisation: Randomisation = setting(Randomisation(), "Domain randomisation.")

    def expanded(self, robot: Robot) -> Self:
        """Return the task with the entries that its other settings stand for written in.

        In training, a setting that a curriculum moves is a traced array here.
        """
        return self

    def with_entries(self, clock: Clock | None = None, **tables: Mapping[str, Term]) -> Self:
        """Put these entries first in their tables. Those that are there already win."""
        merged: dict = {
            name: {**entries, **getattr(self, name)} for name, entries in tables.items()
        }
        return dataclasses.replace(self, clock=self.clock or clock, **merged)

    def make_scene(
        self,
        robot: Robot,
        physics: Physics,
        requests: Collection[str],
        add_objects: Callable[[mujoco.MjSpec], None],
    ) -> Scene:
        return LeggedScene(robot, physics, None, requests, add_objects)

    def first_task_state(
        self, scene: Scene, inertials: Inertials, seed: int
    ) -> dict[str, ArrayTree]:
        """Prepare on the host the `task_state` [B, ...] that each robot's first reset sees."""
        return {}

    def mirror_rules(self, robot: Robot) -> dict[str, Mirror] | None:
        """Return any named rules of its own, or None if the task is not its own mirror image."""
        return {}

    def controller_facts(self, robot: Robot) -> dict[str, object]:
        """Return what else whoever runs its controller must know, as plain values."""
        return {}

    def examples(self, robot: Robot) -> list[Situation]:
        """Return motions to imitate, each with time as its first axis."""
        return []

    def observation_terms(self) -> Iterator[tuple[str, ObservationGroup, ObservationTerm]]:
        """Yield each term with its whole path and its group."""
        for name, group in self.observations.items():
            for label, term in group.terms.items():
                yield f"task.observations.{name}.terms.{label}", group, term

    def check(self) -> None:
        if not self.rewards:
            raise InputError("rewards is empty, so there is nothing to learn. Add a Reward.")
        for name, reward in self.rewards.items():
            if unknown := [gate for gate in reward.gates if gate not in self.rewards]:
                raise InputError(
                    f"rewards.{name}: its gate, {unknown[0]!r}, is no reward. "
                    + suggest(unknown[0], self.rewards)
                )
        if self.episode_seconds < self.control_dt:
            raise InputError(f"episode_seconds must be at least control_dt ({self.control_dt}).")
        for table, taken in (
            ("sensors", ("command", *Tick.__annotations__.keys() - {"reference"})),
            ("command_parts", (*_SENSED, *self.sensors)),
        ):
            for name in getattr(self, table):
                is_taken = name in (*taken, *RESERVED_SIGNALS, *_KEYWORDS.split())
                if is_taken or not re.fullmatch("[a-z][a-z0-9_]*", name):
                    raise InputError(
                        f"{table}: {name!r} cannot name a signal of an export. Choose another "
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
