"""A robot task as an `Env`. The physics is batched; all else is written for one robot."""

import copy
from collections.abc import Collection
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp

from jaxrl_loco.envs.env import Env, Outcome
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.rotations import yaw
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import Readings, Signals
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.robots.symmetry import check_mirror
from jaxrl_loco.runtime.probing import Fingerprint
from jaxrl_loco.tasks.robot import commands, curricula, interventions
from jaxrl_loco.tasks.robot.calls import TermCalls
from jaxrl_loco.tasks.robot.judging import judge
from jaxrl_loco.tasks.robot.pipeline import RobotPipeline
from jaxrl_loco.tasks.robot.probes import Probes
from jaxrl_loco.tasks.robot.randomisation import Randomiser, delayed
from jaxrl_loco.tasks.robot.sampling import Drawn, Ranges, draw, keys_for
from jaxrl_loco.tasks.robot.state import EnvParams, RobotState, Start
from jaxrl_loco.tasks.robot.views import Senses, Situation, noting_requests, view_of


class RobotEnv(Env):
    """It runs a task's tables of terms. A subclass may extend the methods down to `times_out`.

    Attributes:
        task: the settings. In `ranges` and in the methods of one robot, a curriculum's are current.
        pipeline: the controller's side.
        scene: the model.
        simulator: its physics.
    """

    RANDOMISER: ClassVar[type[Randomiser]] = Randomiser

    resets_any_rows = True

    def __init__(self, pipeline: RobotPipeline, physics: Physics) -> None:
        self.pipeline = pipeline
        self.task = task = pipeline.task
        self.episode_steps = round(task.episode_seconds / task.control_dt)
        self._substeps = round(task.control_dt / physics.timestep)
        self._blanks: dict[str, Any] = {"terms": {}, "forces": {}}

        # A first pass finds which costly readings the terms want, and only those are compiled.
        self.scene = self.make_scene(pipeline.whole_robot, physics, ())
        with noting_requests() as requests:
            self._trace_terms()
        if requests:
            self.scene = self.make_scene(pipeline.whole_robot, physics, requests)
            self._trace_terms()
        self.simulator = Simulator(self.scene, physics)
        self.observation_spaces = pipeline.spaces
        self.action_space = pipeline.action_space

    def make_scene(self, robot: Robot, physics: Physics, requests: Collection[str]) -> Scene:
        return LeggedScene(robot, physics, requests=requests)

    def ranges(self) -> tuple[Ranges, Ranges]:
        """Named `Uniform`s for the task to be given draws of: at a start, and at each step."""
        return {}, {}

    def start(self, env_params: EnvParams, drawn: Drawn, last: RobotState | None) -> Start:
        """How one robot's episode begins. `last` is where its previous one ended."""
        return Start(self.randomiser.start(drawn["episode"], self.scene.home_qpos))

    def read(self, state: RobotState, readings: Readings) -> Readings:
        """With any readings that the scene cannot make."""
        return readings

    def complete(self, situation: Situation, state: RobotState, is_first: bool) -> Situation:
        """Add the task's own fields. Before a first step, forces and torques read zero."""
        return situation

    def follow(self, state: RobotState, situation: Situation, drawn: Drawn) -> RobotState:
        """Once a step has been judged: with the next `command` and `task_state`."""
        return state

    def own_metrics(self, state: RobotState) -> dict[str, jax.Array]:
        return {}

    def times_out(self, state: RobotState) -> jax.Array:
        return jnp.array(False)

    def qpos_to_show(self, state: RobotState) -> jax.Array:
        return state.physics.qpos

    @property
    def randomiser(self) -> Randomiser:
        task = self.task
        pipeline = self.pipeline
        return self.RANDOMISER(
            task.randomisation, pipeline.robot, self.scene, task.control_dt, pipeline.signal_lags
        )

    def draw_params(self, seed: int, count: int) -> EnvParams:
        return EnvParams(self.randomiser.inertials(seed, count))

    def reset(
        self, env_params: EnvParams, key: jax.Array, last: RobotState | None = None
    ) -> tuple[RobotState, Observation]:
        env = self._tuned(env_params)
        count = len(env_params.inertials["body_mass"])
        drawn = draw(key, env._all_ranges()[0], count)
        return jax.vmap(env._reset_one)(env_params, drawn, keys_for(key, count), last)

    def step(
        self, env_params: EnvParams, state: RobotState, action: jax.Array, key: jax.Array
    ) -> tuple[RobotState, Outcome]:
        return self.step_in_detail(env_params, state, action, key)[:2]

    def step_in_detail(
        self,
        env_params: EnvParams,
        before: RobotState,
        action: jax.Array,
        key: jax.Array,
        then: jax.Array | None = None,
    ) -> tuple[RobotState, Outcome, Situation]:
        """Also gives what the step was judged by. `then` [B, 3] dictates the next commands."""
        env = self._tuned(env_params)
        drawn = draw(key, env._all_ranges()[1], len(action))
        state, targets, wrench = jax.vmap(env._before_physics)(before, action, drawn)
        hardware = state.hardware.replace(wrench=wrench)
        physics, readings = self.simulator.step(
            state.physics, env_params.inertials, hardware, targets
        )
        state = state.replace(physics=physics)
        keys = keys_for(key, len(action))
        return jax.vmap(env._after_physics)(before, state, readings, drawn, keys, then)

    def first_curriculum(self) -> curricula.Stage | None:
        return curricula.first_stage(self.task)

    def next_curriculum(
        self, stage: curricula.Stage, steps: jax.Array, metrics: dict[str, jax.Array]
    ) -> tuple[curricula.Stage, dict[str, jax.Array]]:
        stage = curricula.next_stage(self.task, stage, steps, metrics)
        return stage, curricula.stage_metrics(stage)

    def with_curriculum(self, env_params: EnvParams, stage: curricula.Stage) -> EnvParams:
        count = len(env_params.inertials["body_mass"])
        tuned = {name: jnp.broadcast_to(x, (count, *x.shape)) for name, x in stage.values.items()}
        return env_params.replace(tuned=tuned)

    def check_mirrors(self) -> None:
        if self.action_space.mirror:
            check_mirror(self.pipeline.whole_robot)
            self._probes().check_mirrors()

    def fingerprints(self) -> dict[str, Fingerprint]:
        return self._probes().fingerprints()

    def part_sizes(self) -> dict[str, int]:
        return {name: x.size for name, x in self._examples[0].command_parts.items()}

    def _tuned(self, env_params: EnvParams) -> Self:
        """A twin whose settings are those that the curricula have reached."""
        twin = copy.copy(self)
        twin.task = curricula.tuned_task(self.task, {k: x[0] for k, x in env_params.tuned.items()})
        return twin

    def _all_ranges(self) -> tuple[Ranges, Ranges]:
        """Their layout is frozen: the draws share one counter, so one more would move the rest."""
        randomiser = self.randomiser
        at_start, at_step = self.ranges()
        noise = {"noise": randomiser.noise_ranges | at_step.get("noise", {})}
        return (
            at_start | noise | {"episode": randomiser.episode_ranges},
            at_step | noise | {"push": randomiser.push_ranges},
        )

    def _reset_one(
        self, env_params: EnvParams, drawn: Drawn, key: jax.Array, last: RobotState | None
    ) -> tuple[RobotState, Observation]:
        return self._observe(*self._begin(env_params, drawn, key, last), drawn)

    def _begin(
        self, env_params: EnvParams, drawn: Drawn, key: jax.Array, last: RobotState | None
    ) -> tuple[RobotState, Readings, Situation]:
        start = self.start(env_params, drawn, last)
        state = self._first_state(start, drawn["episode"])
        if table := self.task.command_parts:
            blind = self._first_look(state)[1]
            parts = commands.first_parts(table, start.parts, blind, TermCalls(state.terms, key))
            state = state.replace(parts=parts)

        calls = TermCalls(state.terms, key)
        readings, situation = self._first_look(state)
        for name, term in self.task.resets.items():
            state = interventions.after_reset(name, term, state, situation, self.scene, calls)
            readings, situation = self._first_look(state)

        state = state.replace(parts=commands.parts_now(table, state.parts, situation, calls))
        neutral = self.pipeline.neutral(state.pipeline.clock, state.commands())
        state = state.replace(
            in_transit=jnp.tile(neutral, (self.randomiser.longest_delay, 1)),
            sensors=self.randomiser.sensors(drawn["episode"], self._sensed(readings)),
            measured=self._sensed(readings),
            terms=calls.states,
        )
        return state, readings, situation

    def _first_state(self, start: Start, drawn: Drawn) -> RobotState:
        pipeline = self.pipeline.initial_state().replace(clock=jnp.float32(start.clock))
        feet = len(self.pipeline.robot.feet)
        to_come: Any = dict.fromkeys(("in_transit", "sensors", "measured"))
        return RobotState(
            physics=start.physics,
            hardware=self.randomiser.hardware(drawn),
            delay=self.randomiser.delay(drawn),
            pipeline=pipeline,
            command=start.command,
            parts={},
            air_time=jnp.zeros(feet) if feet else None,
            contact_time=jnp.zeros(feet) if feet else None,
            action_change=jnp.zeros_like(pipeline.last_action),
            task_state=start.task_state,
            **jax.tree.map(lambda x: jnp.zeros(x.shape), self._blanks),
            **to_come,
        )

    def _first_look(self, state: RobotState) -> tuple[Readings, Situation]:
        readings = self.read(state, self.scene.read_state(state.physics))
        return readings, self.complete(self._situation(state, state, readings), state, True)

    def _before_physics(
        self, state: RobotState, action: jax.Array, drawn: Drawn
    ) -> tuple[RobotState, jax.Array, jax.Array | None]:
        pipeline, target = self.pipeline.act(state.pipeline, action, state.commands())
        in_transit, targets = delayed(state.in_transit, target, state.delay, self._substeps)
        state, wrench = interventions.spend_forces(state)
        state = state.replace(
            physics=self.randomiser.push(state.physics, drawn["push"], self.task.control_dt),
            in_transit=in_transit,
            pipeline=pipeline,
            action_change=pipeline.last_action - state.pipeline.last_action,
        )
        return state, self.randomiser.true_targets(state.sensors, targets), wrench

    def _after_physics(
        self,
        before: RobotState,
        state: RobotState,
        readings: Readings,
        drawn: Drawn,
        key: jax.Array,
        then: jax.Array | None,
    ) -> tuple[RobotState, Outcome, Situation]:
        task = self.task
        calls = TermCalls(state.terms, key)
        readings = self.read(state, readings)
        state = self._time_feet(state, readings.truth.foot_contact)
        situation = self.complete(self._situation(before, state, readings), state, False)
        parts = commands.parts_now(
            task.command_parts, state.parts, situation, TermCalls(state.terms, key)
        )
        situation = situation.replace(command_parts={k: x.signal for k, x in parts.items()})
        outcome, situation = judge(task, situation, calls)

        # The step was judged by the commands that the robot had; only now may they change.
        state = self.follow(state, situation, drawn)
        if then is not None:
            state = state.replace(command=then)
        parts = commands.redrawn(task.command_parts, parts, task.control_dt, calls)
        state = state.replace(parts=commands.parts_now(task.command_parts, parts, situation, calls))
        state, observation = self._observe(state, readings, situation, drawn)

        troubles = {f"physics/{name}_rate": x for name, x in readings.troubles.items()}
        outcome = outcome.replace(
            observation=observation,
            failed=readings.failed,
            truncated=outcome.flag("truncated") | self.times_out(state),
            metrics=outcome.metrics | self.own_metrics(state) | troubles,
        )
        for name, term in task.events.items():
            state = interventions.after_event(name, term, state, situation, self.scene, calls)
        return state.replace(terms=calls.states), outcome, situation

    def _time_feet(self, state: RobotState, contact: jax.Array | None) -> RobotState:
        if contact is None:
            return state
        dt = self.task.control_dt
        return state.replace(
            air_time=jnp.where(contact, 0, state.air_time + dt),
            contact_time=jnp.where(contact, state.contact_time + dt, 0),
        )

    def _observe(
        self, state: RobotState, readings: Readings, situation: Situation, drawn: Drawn
    ) -> tuple[RobotState, Observation]:
        sensed = self._sensed(readings)
        sensors, measured = self.randomiser.measure(state.sensors, sensed, drawn["noise"])
        senses = self.pipeline.senses(state.pipeline, state.with_commands(measured))
        pipeline, observation = self.pipeline.observe(
            state.pipeline, senses, _told(situation, senses)
        )
        return state.replace(sensors=sensors, pipeline=pipeline, measured=measured), observation

    def _sensed(self, readings: Readings) -> Signals:
        """The signals that this robot has sensors for."""
        signals = vars(readings.signals).items()
        return Signals(**{name: x for name, x in signals if name in self.pipeline.signal_sizes})

    def _situation(self, before: RobotState, state: RobotState, readings: Readings) -> Situation:
        senses = self.pipeline.senses(state.pipeline, state.with_commands(readings.signals))
        truth = dict(vars(readings.truth))
        earlier = before.pipeline.last_action
        speed_gained = senses.joint_vel - before.physics.qvel[self.scene.joint_qvel]
        situation = view_of(
            Situation,
            _requested=truth.pop("requested"),
            **vars(senses),
            **truth,
            joint_acc=speed_gained / self.task.control_dt,
            joint_limits=jnp.asarray(self.scene.joint_limits),
            torque_limits=jnp.asarray(self.scene.torque_range),
            lift=jnp.asarray(self.pipeline.lift),
            action_change=state.action_change,
            previous_actions=jnp.stack([earlier, earlier - before.action_change]),
            friction=state.hardware.friction,
            fallen=jnp.array(False),
            task_state=state.task_state,
            body_names=self.scene.body_names,
        )
        if situation.base_quat is None:
            return situation
        return situation.replace(
            heading=yaw(situation.base_quat),
            touchdown=situation.foot_contact & (before.air_time > 0),
            air_time=jnp.where(situation.foot_contact, before.air_time, state.air_time),
            contact_time=state.contact_time,
        )

    def _trace_terms(self) -> None:
        """Find the shapes of what terms give and keep. Any fault of theirs shows now."""
        params = jax.tree.map(lambda x: x[0], self.draw_params(0, 1))
        at_start, at_step = jax.tree.map(lambda x: x.low, self._all_ranges())
        key = jax.random.PRNGKey(0)

        def one_step(params: EnvParams) -> tuple[Senses, Situation, RobotState]:
            state, readings, situation = self._begin(params, at_start, key, None)
            senses = self.pipeline.senses(state.pipeline, state.with_commands(state.measured))
            after = self._after_physics(state, state, readings, at_step, key, None)[0]
            return senses, _told(situation, senses), after

        self.pipeline.prepare((), None, None)
        *self._examples, after = jax.eval_shape(one_step, params)
        self._blanks = {"terms": after.terms, "forces": after.forces}
        self.pipeline.prepare(self.task.observations, *self._examples)

    def _probes(self) -> Probes:
        scene = self.scene
        fixed = {
            "home": self.pipeline.home,
            "joint_limits": scene.joint_limits,
            "torque_limits": scene.torque_range,
            "lift": self.pipeline.lift,
            "standing_height": scene.home_qpos[2],
        }
        return Probes(self.pipeline, self._examples[0], self._examples[1], fixed)


def _told(situation: Situation, senses: Senses) -> Situation:
    """With the commands that the next action must answer."""
    return situation.replace(
        command=senses.command, command_parts=senses.command_parts, moving=senses.moving
    )
