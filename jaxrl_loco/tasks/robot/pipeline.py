"""A robot's observation and action pipeline. It is written for one robot at a time."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from numpy.typing import ArrayLike

from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.robots.catalogue import joint_limits
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.pipeline import Pipeline, Signals, no_history, refuse_privileged, stack_frames
from jaxrl_loco.tasks.robot.calls import TermCalls, TermStates
from jaxrl_loco.tasks.robot.kinematics import Legs
from jaxrl_loco.tasks.robot.mirrors import Mirrors
from jaxrl_loco.tasks.robot.settings import RobotSettings
from jaxrl_loco.tasks.robot.terms import ObservationTerm
from jaxrl_loco.tasks.robot.views import Senses, view_of

JOINT_SIGNALS = ("joint_pos", "joint_vel")
IMU_SIGNALS = ("gyro", "gravity")

# `command`, if the task has one, and each of its command parts.
CommandSignals = Mapping[str, jax.Array]


class PipelineState(struct.PyTreeNode):
    """All zeros at the start of an episode."""

    clock: jax.Array  # [] a number whose meaning is the pipeline's own
    last_action: jax.Array  # [A], as smoothed and clipped
    history: dict[str, jax.Array]  # for each group, its earlier frames, newest first
    terms: TermStates


class RobotPipeline(Pipeline):
    """A joint's target is a neutral one plus the scaled action. The neutral one here is `home`.

    A subclass may give `SIGNALS`, `tick`, `neutral` and `knowledge`. Every joint vector in those
    is of the driven joints alone.

    Attributes:
        task: the settings.
        robot: with its driven joints alone.
        home: their default positions.
    """

    SIGNALS: ClassVar[tuple[str, ...]] = ("gyro", "gravity", "joint_pos", "joint_vel")

    output = "joint_targets"

    def __init__(self, task: RobotSettings, robot: Robot) -> None:
        self.task = task
        self.whole_robot = robot
        self.robot = robot.only_driven()
        self.home = self.robot.per_joint(self.robot.home)
        self.lift = self.robot.per_joint(self.robot.lift or 0)
        self.signal_sizes = {
            name: len(robot.joint_names) if name in JOINT_SIGNALS else 3 for name in self.SIGNALS
        }
        self.signal_lags: dict[str, float] = {}  # s, of any that come later than the rest
        self.mirrors = Mirrors(self.robot) if self.robot.mirror_joints else None
        self.moved = np.arange(len(self.home))  # the joint that each action moves
        self.scale = robot.per_joint(task.action_scale)[robot.driven_indices()]
        self.action_range: tuple[ArrayLike, ArrayLike] = (-task.action_limit, task.action_limit)
        self.spaces: dict[str, Space] = {}
        self._term_states: TermStates = {}
        self._legs = Legs(robot)
        self._has_angle = self.robot.per_joint(1) * ~self.robot.is_wheel()

    @property
    def action_space(self) -> Space:  # type: ignore[override]
        return Space(len(self.moved), self.mirrors.named["joints"] if self.mirrors else None)

    @functools.cached_property
    def _joint_limits(self) -> np.ndarray:
        return joint_limits(self.robot.model, self.robot.joint_names)

    def tick(self, clock: jax.Array, commands: CommandSignals) -> jax.Array:
        """The clock, one control period later."""
        return clock

    def neutral(self, clock: jax.Array, commands: CommandSignals) -> jax.Array:
        """The joint targets for an action of zero."""
        return jnp.asarray(self.home)

    def knowledge(self, clock: jax.Array, commands: CommandSignals) -> dict[str, Any]:
        """The fields of `Senses` that are this pipeline's own."""
        return {}

    def start_pose(self) -> np.ndarray:
        """Where the joints should be before the controller's first step."""
        return self.home

    def prepare(
        self, groups: Iterable[str], senses: Senses | None, situation: Senses | None
    ) -> None:
        """Find each group's size, mirror image and state, by tracing its terms on examples."""
        self.spaces = {}
        self._term_states = {}
        for name in groups:
            view = situation if self.task.observations[name].privileged else senses
            values, states = jax.eval_shape(
                lambda view, name=name: self.frame(name, {}, view), view
            )
            self.spaces[name] = self._space(name, values)
            self._term_states |= states
            if self.task.observations[name].smoothing:
                mean = jnp.zeros(sum(value.size for value in values))
                self._term_states[f"observations.{name}"] = {"mean": mean}

    def prepare_for_controller(self, groups: Iterable[str], part_sizes: dict[str, int]) -> None:
        refuse_privileged([group for group in groups if self.task.observations[group].privileged])
        self.signal_sizes |= part_sizes
        blank = {name: np.zeros(size, np.float32) for name, size in self.signal_sizes.items()}
        self.prepare(groups, self.senses(self.initial_state(), self._driven(blank)), None)

    def initial_state(self) -> PipelineState:
        terms = jax.tree.map(lambda x: jnp.zeros(x.shape), self._term_states)
        return PipelineState(
            jnp.zeros(()), jnp.zeros(len(self.moved)), no_history(self.spaces), terms
        )

    def senses(self, state: PipelineState, signals: Signals) -> Senses:
        if self.robot.wheels:
            signals = {**signals, "joint_pos": signals["joint_pos"] * self._has_angle}
        parts = {name: signals[name] for name in self.task.command_parts if name in signals}
        # An episode's first parts are made before anything that may depend on them.
        has_parts = len(parts) == len(self.task.command_parts)
        return view_of(
            Senses,
            **{name: x for name, x in signals.items() if name not in parts},
            **self.knowledge(state.clock, self.commands_in(signals)) if has_parts else {},
            command_parts=parts,
            last_action=state.last_action,
            home=jnp.asarray(self.home),
            joint_names=self.robot.joint_names,
            joint_feet=self.robot.joint_feet,
            control_dt=self.task.control_dt,
            _legs=self._legs,
        )

    def commands_in(self, signals: Signals) -> CommandSignals:
        names = ("command", *self.task.command_parts)
        return {name: x for name, x in signals.items() if name in names}

    def observe(
        self, state: PipelineState, senses: Senses, situation: Senses | None = None
    ) -> tuple[PipelineState, Observation]:
        """Build each group that was prepared. Privileged ones need the situation."""
        frames = {}
        terms = state.terms
        for name, space in self.spaces.items():
            values, terms = self.frame(name, terms, situation if space.privileged else senses)
            frames[name], terms = self._smoothed(name, terms, jnp.concatenate(values))
        observation, history = stack_frames(frames, state.history)
        return state.replace(history=history, terms=terms), observation

    def act(
        self, state: PipelineState, action: jax.Array, commands: CommandSignals
    ) -> tuple[PipelineState, jax.Array]:
        """The state one control period later, and the joint targets for an action."""
        if kept := self.task.action_smoothing:
            action = kept * state.last_action + (1 - kept) * action
        low, high = map(np.float32, self.action_range)  # type: ignore[arg-type]
        action = jnp.clip(action, low, high)
        clock = self.tick(state.clock, commands)
        change = self.scale[self.moved] * action
        if len(self.moved) < len(self.home):
            change = jnp.zeros_like(self.home).at[self.moved].set(change)
        targets = self.neutral(clock, commands) + change
        if self.task.limit_targets:
            targets = jnp.clip(targets, *self._joint_limits.T)
        return state.replace(clock=clock, last_action=action), targets

    def action_for(
        self, state: PipelineState, targets: jax.Array, commands: CommandSignals
    ) -> jax.Array:
        """The inverse of `act`."""
        neutral = self.neutral(self.tick(state.clock, commands), commands)
        action = ((targets - neutral) / self.scale)[self.moved]
        kept = self.task.action_smoothing
        return (action - kept * state.last_action) / (1 - kept)

    def from_signals(self, state: PipelineState, signals: Signals) -> tuple[Any, Observation]:
        return self.observe(state, self.senses(state, self._driven(signals)))

    def to_output(
        self, state: PipelineState, action: jax.Array, signals: Signals
    ) -> tuple[Any, jax.Array]:
        state, targets = self.act(state, action, self.commands_in(signals))
        return state, self.whole_robot.widen(targets, self.whole_robot.home)

    def facts(self) -> dict[str, Any]:
        robot = self.whole_robot
        return {
            "joint_names": list(robot.joint_names),
            "kp": robot.per_joint(robot.kp).tolist(),
            "kd": robot.per_joint(robot.kd).tolist(),
            "home": robot.per_joint(robot.home).tolist(),
            "start_pose": robot.widen(self.start_pose(), robot.home).tolist(),
            "control_dt": self.task.control_dt,
            "wheels": list(robot.wheels),
            "imu_quat": list(robot.imu_quat or (1.0, 0.0, 0.0, 0.0)),
        }

    def frame(
        self, group: str, states: TermStates, view: Senses | None
    ) -> tuple[list[jax.Array], TermStates]:
        """Each term's value in one group, and the terms' next states."""
        calls = TermCalls(states)
        terms = self.task.observations[group].terms.items()
        table = f"observations.{group}.terms"
        return [calls.array(table, name, term, view).ravel() for name, term in terms], calls.states

    def _smoothed(
        self, group: str, states: TermStates, frame: jax.Array
    ) -> tuple[jax.Array, TermStates]:
        if not (kept := self.task.observations[group].smoothing):
            return frame, states
        mean = kept * states[f"observations.{group}"]["mean"] + (1 - kept) * frame
        return mean, states | {f"observations.{group}": {"mean": mean}}

    def _driven(self, signals: Mapping[str, Any]) -> Signals:
        """As the policy knows them: of the driven joints alone, and in the base's frame."""
        driven = self.whole_robot.driven_indices()
        if self.robot.imu_quat:
            axes = jnp.asarray(self.robot.imu_axes())
            signals = {k: axes @ x if k in IMU_SIGNALS else x for k, x in signals.items()}
        return {
            name: signals[name][driven] if name in JOINT_SIGNALS else signals[name]
            for name in self.signal_sizes
        }

    def _space(self, name: str, values: list[jax.Array]) -> Space:
        group = self.task.observations[name]
        frame = [
            self._term_space(f"task.observations.{name}.terms.{label}", term, value.size)
            for (label, term), value in zip(group.terms.items(), values, strict=True)
        ]
        space = Space.concatenate(frame * group.history)
        return dataclasses.replace(space, privileged=group.privileged, frames=group.history)

    def _term_space(self, path: str, term: ObservationTerm, size: int) -> Space:
        mirror = self.mirrors.of(term.mirror, size, path) if self.mirrors and term.mirror else None
        return Space(size, mirror, labels=(path,) * size)


class GaitPipeline(RobotPipeline):
    """The neutral pose steps in place, to a clock. A subclass may say when, in `moving`."""

    def __init__(
        self, task: RobotSettings, robot: Robot, *, frequency: float, assist: float = 1.0
    ) -> None:
        """`frequency` is in strides a second, and `assist` is a factor on `robot.lift`."""
        super().__init__(task, robot)
        self._frequency = frequency
        self._assist = assist

    def moving(self, commands: CommandSignals) -> jax.Array:
        """Whether the feet swing."""
        return jnp.array(True)

    def clock_runs(self, commands: CommandSignals) -> jax.Array:
        return self.moving(commands)

    def frequency(self, commands: CommandSignals) -> jax.Array | float:
        return self._frequency

    def offsets(self, commands: CommandSignals) -> jax.Array | np.ndarray:
        """Each foot's place in the cycle."""
        return np.array(self.robot.gait_offsets, np.float32)

    def assist(self, commands: CommandSignals) -> jax.Array | float:
        return self._assist

    def tick(self, clock: jax.Array, commands: CommandSignals) -> jax.Array:
        phase = clock + self.frequency(commands) * self.task.control_dt
        return jnp.where(self.clock_runs(commands), phase - jnp.floor(phase), 0.0)

    def neutral(self, clock: jax.Array, commands: CommandSignals) -> jax.Array:
        swing = self._swing(clock, commands)[np.array(self.robot.joint_feet)]
        return self.home + self.assist(commands) * self.lift * swing

    def knowledge(self, clock: jax.Array, commands: CommandSignals) -> dict[str, Any]:
        swing = self._swing(clock, commands)
        return {"phase": clock, "moving": self.moving(commands), "swing": swing}

    def _swing(self, phase: jax.Array, commands: CommandSignals) -> jax.Array:
        """For each foot, 0 in stance, rising to 1 at the top of its swing."""
        foot_phase = phase + self.offsets(commands)
        return self.moving(commands) * jnp.maximum(jnp.sin(2 * jnp.pi * foot_phase), 0)
