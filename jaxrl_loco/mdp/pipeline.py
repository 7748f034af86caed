"""A robot's controller without its network, for one robot: in training, and in an export."""

import dataclasses
import functools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.core.pipeline import Pipeline, Signals, no_history, refuse_privileged, stack_frames
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.actions import Actions
from jaxrl_loco.mdp.calls import TermCalls, TermStates
from jaxrl_loco.mdp.kinematics import Legs
from jaxrl_loco.mdp.mirrors import Mirrors
from jaxrl_loco.mdp.tables import Tables
from jaxrl_loco.mdp.views import Senses, Tick, View, view_of, with_commands, with_sensors
from jaxrl_loco.names import matching
from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.robots.catalogue import joint_limits
from jaxrl_loco.robots.robot import Robot

_IMU_SIGNALS = ("gyro", "gravity")


class PipelineState(struct.PyTreeNode):
    """All zeros at the start of an episode. Exports of every format begin with the first two."""

    clock: jax.Array  # [] the state of the task's clock
    last_action: jax.Array  # [A], as smoothed and clipped
    history: dict[str, jax.Array]  # for each group, its earlier frames, newest first
    terms: TermStates


class RobotPipeline(Pipeline):
    """A robot's controller around its network: signals to inputs, and actions to targets.

    Attributes:
        task: with all its entries written in.
        whole_robot: with every joint, as the controller's signals and targets have them.
        robot: with its driven joints alone, as terms have them.
        takes_torque: [J] bool, for the driven joints whose targets are torques.
    """

    output = "joint_targets"

    def __init__(self, task: Tables, robot: Robot) -> None:
        self.task = task = task.expanded(robot)
        self.whole_robot = robot
        self.robot = driven = robot.only_driven()
        rules = task.mirror_rules(driven)
        mirrors = Mirrors(driven, rules) if driven.mirror_joints and rules is not None else None
        self._actions = Actions(task.actions, driven.joint_names, task.action_limit, mirrors)
        self.action_space = self._actions.space
        self.mirrors = mirrors if self.action_space.mirror else None
        if mirrors and self.action_space.mirror:
            mirrors.named["actions"] = self.action_space.mirror

        direct = [name for x in task.actuators.values() if x.takes_torque for name in x.joints]
        self._torque_joints = matching(direct, driven.joint_names, "driven joint") if direct else []
        self.takes_torque = np.isin(driven.joint_names, self._torque_joints)
        self.signal_shapes = {k: x.shape for k, x in task.sensors.items() if not x.privileged}
        for name in self.signal_shapes.keys() & {"joint_pos", "joint_vel"}:
            self.signal_shapes[name] = (len(robot.joint_names),)
        self.spaces: dict[str, Space] = {}
        self._term_states: TermStates = {}
        self._legs = Legs(robot)

    def prepare(self, groups: Iterable[str], senses: Senses, situation: Senses | None) -> None:
        """Find each group's space and every term's state, by tracing the terms on examples."""
        self.spaces = {}
        for name in groups:
            view = situation if self.task.observations[name].privileged else senses
            values = jax.eval_shape(functools.partial(self._values, name, TermCalls({})), view)
            self.spaces[name] = self._space(name, values)

        def one_step(senses: Senses, situation: Senses | None) -> TermStates:
            state, _ = self.observe(self.initial_state(), senses, situation)
            calls = TermCalls(state.terms)
            self._actions.targets(senses, state.last_action, calls)
            return calls.states

        self._term_states = {}
        self._term_states = jax.eval_shape(one_step, senses, situation)

    def prepare_for_controller(self, groups: Iterable[str], part_sizes: dict[str, int]) -> None:
        refuse_privileged([group for group in groups if self.task.observations[group].privileged])
        self.signal_shapes |= {name: (part_sizes[name],) for name in self.task.command_parts}
        blank = {name: jnp.zeros(shape) for name, shape in self.signal_shapes.items()}
        senses = jax.eval_shape(lambda: self.senses(self.initial_state(), self._inward(blank)))
        self.prepare(groups, senses, None)

    def initial_state(self) -> PipelineState:
        terms = jax.tree.map(lambda x: jnp.zeros(x.shape), self._term_states)
        last_action = jnp.zeros(self.action_space.size)
        return PipelineState(jnp.zeros(()), last_action, no_history(self.spaces), terms)

    def knowledge(self, state: PipelineState) -> dict[str, object]:
        """Return the fields of `Senses` that are not measured or commanded."""
        robot = self.robot
        home = robot.per_joint(robot.home)
        return {
            "last_action": state.last_action,
            "home": jnp.asarray(home),
            "neutral": jnp.asarray(home * ~self.takes_torque),
            "lift": jnp.asarray(robot.per_joint(robot.lift or 0)),
            "joint_names": robot.joint_names,
            "joint_feet": robot.joint_feet,
            "gait_offsets": robot.gait_offsets,
            "control_dt": self.task.control_dt,
            "camera": self.task.camera,
            "_legs": self._legs,
        }

    def senses(self, state: PipelineState, signals: Signals) -> Senses:
        return self.read_clock(self._sensed(state, signals), state.clock)[0]

    def _sensed(self, state: PipelineState, signals: Signals) -> Senses:
        commands = {name: signals[name] for name in self.task.command_parts}
        measured = {name: x for name, x in signals.items() if name not in commands}
        if self.robot.wheels and "joint_pos" in measured:
            measured["joint_pos"] *= ~self.robot.is_wheel()
        senses = with_sensors(view_of(Senses, **self.knowledge(state)), measured)
        return with_commands(senses, commands)

    def read_clock(self, view: View, clock: jax.Array) -> tuple[View, jax.Array]:
        """Return the view with the clock's fields, and the clock's next state."""
        if self.task.clock is None:
            return view, clock
        calls = TermCalls({"clock": {"function": clock}})
        tick = calls.call("clock", "function", self.task.clock, view)
        clock = calls.recall("clock", "function")
        if not isinstance(tick, Tick) or clock.shape:
            raise InputError(
                "task.clock must return (Tick(...), next_state), with one number last."
            )
        view = view.replace(**{name: x for name, x in vars(tick).items() if x is not None})
        if self.takes_torque.any():
            view = view.replace(neutral=view.neutral * ~self.takes_torque)
        return view, clock

    def observe(
        self, state: PipelineState, senses: Senses, situation: Senses | None = None
    ) -> tuple[PipelineState, Observation]:
        """Build each group that was prepared. Privileged ones need the situation."""
        calls = TermCalls(state.terms)
        frames = {}
        for name, space in self.spaces.items():
            frames[name] = self.frame(name, calls, situation if space.privileged else senses)
            if kept := self.task.observations[name].smoothing:
                frames[name] = kept * calls.recall("means", name) + (1 - kept) * frames[name]
                calls.keep("means", name, frames[name])
        observation, history = stack_frames(frames, state.history)
        return state.replace(history=history, terms=calls.states), observation

    def act(
        self, state: PipelineState, action: jax.Array, signals: Signals
    ) -> tuple[PipelineState, jax.Array]:
        """Return the state one control period later, and the joint targets for an action."""
        if kept := self.task.action_smoothing:
            action = kept * state.last_action + (1 - kept) * action
        state = state.replace(last_action=jnp.clip(action, self._actions.low, self._actions.high))
        sensed = self._sensed(state, signals)
        clock = self.read_clock(sensed, state.clock)[1]

        calls = TermCalls(state.terms)
        targets = self._actions.targets(self.read_clock(sensed, clock)[0], state.last_action, calls)
        if self.task.limit_targets:
            targets = jnp.clip(targets, *self._target_limits.T)
        return state.replace(clock=clock, terms=calls.states), targets

    def frame(self, group: str, calls: TermCalls, view: Senses | None) -> jax.Array:
        """Return a group's terms, joined: a vector, or a picture [H, W, C]."""
        values = self._values(group, calls, view)
        is_image = self.task.observations[group].image
        return jnp.concatenate(values if is_image else [x.ravel() for x in values], axis=-1)

    def _values(self, group: str, calls: TermCalls, view: Senses | None) -> list[jax.Array]:
        settings = self.task.observations[group]
        table = f"observations.{group}.terms"
        values = [calls.array(table, name, term, view) for name, term in settings.terms.items()]
        if not settings.image:
            return values
        if any(x.ndim not in (2, 3) or x.shape[:2] != values[0].shape[:2] for x in values):
            raise InputError(
                f"task.{table} have shapes {[x.shape for x in values]}. An image's must be "
                "[H, W] or [H, W, C], with the same H and W."
            )
        return [jnp.atleast_3d(x) for x in values]

    def from_signals(
        self, state: PipelineState, signals: Signals
    ) -> tuple[PipelineState, Observation]:
        return self.observe(state, self.senses(state, self._inward(signals)))

    def to_output(
        self, state: PipelineState, action: jax.Array, signals: Signals
    ) -> tuple[PipelineState, jax.Array]:
        state, targets = self.act(state, action, self._inward(signals))
        return state, self.whole_robot.widen(targets, self.whole_robot.home)

    def outward(self, signals: Signals) -> dict[str, jax.Array]:
        """Convert signals [..., N] to what a real robot gives: all joints, and the IMU's frame."""
        robot = self.whole_robot
        signals = dict(signals)
        for name in signals.keys() & _IMU_SIGNALS if robot.imu_quat else ():
            signals[name] @= robot.imu_axes()
        for name in signals.keys() & {"joint_pos", "joint_vel"}:
            signals[name] = robot.widen(signals[name], robot.home if name == "joint_pos" else 0)
        return signals

    def facts(self) -> dict[str, object]:
        robot = self.whole_robot
        has_pd = ~np.isin(robot.joint_names, self._torque_joints)
        return {
            "joint_names": list(robot.joint_names),
            "kp": (has_pd * robot.per_joint(robot.kp)).tolist(),
            "kd": (has_pd * robot.per_joint(robot.kd)).tolist(),
            "home": robot.per_joint(robot.home).tolist(),
            "start_pose": robot.per_joint(robot.home).tolist(),
            "control_dt": self.task.control_dt,
            "wheels": list(robot.wheels),
            "torque_joints": self._torque_joints,
            "imu_quat": list(robot.imu_quat or (1.0, 0.0, 0.0, 0.0)),
            **({"camera": self.task.camera.facts()} if self.task.camera else {}),
        } | self.task.controller_facts(robot)

    @functools.cached_property
    def _target_limits(self) -> np.ndarray:
        limits = joint_limits(self.robot.model, self.robot.joint_names)
        return np.where(self.takes_torque[:, None], (-1e9, 1e9), limits).astype(np.float32)

    def _inward(self, signals: Signals) -> Signals:
        """The inverse of `outward`, for one robot."""
        robot = self.whole_robot
        own = {name: jnp.reshape(signals[name], x) for name, x in self.signal_shapes.items()}
        for name in own.keys() & _IMU_SIGNALS if robot.imu_quat else ():
            own[name] = jnp.asarray(robot.imu_axes()) @ own[name]
        for name in own.keys() & {"joint_pos", "joint_vel"}:
            own[name] = own[name][robot.driven_indices()]
        return own

    def _space(self, name: str, values: list[jax.Array]) -> Space:
        group = self.task.observations[name]
        frame = []
        for (label, term), value in zip(group.terms.items(), values, strict=True):
            path = f"task.observations.{name}.terms.{label}"
            size = value.shape[-1] if group.image else value.size
            rows = len(value) if value.ndim == 2 else 1
            if term.mirror and (term.mirror == "image") != group.image:
                raise InputError(f"{path}: the mirror 'image' is for images, and their only one.")
            mirror = self.mirrors and term.mirror and self.mirrors.of_term(term, size, path, rows)
            frame.append(Space(size, mirror or None, labels=(path,) * size))
        return dataclasses.replace(
            Space.concatenate(frame * group.history),
            privileged=group.privileged,
            frames=group.history,
            image=values[0].shape[:-1] if group.image else (),
        )
