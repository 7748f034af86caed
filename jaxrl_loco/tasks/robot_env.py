"""A robot task as an `Env`. The physics is batched; all else is written for one robot."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.envs.env import Env, Outcome
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState, Readings, Signals
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.chance import draw
from jaxrl_loco.tasks.randomisation import Randomiser, Sensors, delayed
from jaxrl_loco.tasks.views import Senses, Situation, view_of
from jaxrl_loco.tasks.wiring import Wiring, WiringState


class Traits(struct.PyTreeNode):
    inertials: Inertials
    starts: Any = None  # what the task prepared for this robot to start from


class Start(NamedTuple):
    physics: PhysicsState
    command: Any = None
    phase: Any = 0.0
    task_state: Any = None


class RobotState(struct.PyTreeNode):
    physics: PhysicsState
    hardware: Hardware
    delay: jax.Array  # [] physics steps
    in_transit: jax.Array  # [D, J] targets on their way to the motors
    sensors: Sensors
    wiring: WiringState
    command: Any  # [3], if the task has one
    measured: Signals  # as the controller last saw them, noise and all
    air_time: jax.Array  # [F] s
    action_change: jax.Array  # [A]
    task_state: Any  # the task's own

    def signals(self, robot: Robot) -> dict[str, jax.Array]:
        """What a deployed controller would be given now. It ignores the joints that it holds."""
        signals = _named(self.measured, self.command)
        resting: Any = {"joint_pos": robot.home, "joint_vel": 0}
        return {k: robot.widen(x, resting[k]) if k in resting else x for k, x in signals.items()}


class RobotEnv(Env):
    """A task supplies `start`, and may extend the few methods that follow it."""

    def __init__(
        self, wiring: Wiring, scene: Scene, physics: Physics, ranges: dict[str, Any]
    ) -> None:
        """`ranges` are of what the task draws, at a `reset` and at each `step`, by those names."""
        self._task = task = wiring.task
        self.wiring, self.scene, self._simulator = wiring, scene, Simulator(scene, physics)
        self._substeps = round(task.control_dt / physics.timestep)
        self.episode_steps = round(task.episode_seconds / task.control_dt)
        self.randomiser = Randomiser(task.randomisation, wiring.robot, scene, task.control_dt)
        noise = {"noise": self.randomiser.noise_ranges | ranges.get("noise", {})}
        self._reset_ranges = noise | ranges["reset"] | {"episode": self.randomiser.episode_ranges}
        self._step_ranges = noise | ranges.get("step", {}) | {"push": self.randomiser.push_ranges}

        senses, situation = jax.eval_shape(self._example_views, self.draw_traits(0, 1))
        self._check_terms(situation)
        self.action_space = wiring.action_space
        self.observation_spaces = wiring.observation_spaces(task.observations, senses, situation)

    @abc.abstractmethod
    def start(self, traits: Traits, drawn: Any, last: RobotState | None) -> Start: ...

    def read(self, state: PhysicsState, readings: Readings) -> Readings:
        """With any readings that the scene cannot make."""
        return readings

    def first_readings(self, start: Start) -> Readings:
        return self.read(start.physics, self._simulator.read_state(start.physics))

    def complete(self, situation: Situation, state: RobotState) -> Situation:
        """With the fields that are the task's own."""
        return situation

    def follow(
        self, state: RobotState, situation: Situation, drawn: Any
    ) -> tuple[RobotState, dict[str, jax.Array]]:
        """Once a step has been judged: the next command and task state, and the task's metrics."""
        return state, {}

    def times_out(self, state: RobotState) -> jax.Array | None:
        return None

    def qpos_to_show(self, state: RobotState) -> jax.Array:
        return state.physics.qpos

    def draw_traits(self, seed: int, count: int) -> Traits:
        return Traits(self.randomiser.inertials(seed, count))

    def reset(
        self, traits: Traits, key: jax.Array, last: RobotState | None = None
    ) -> tuple[RobotState, Observation]:
        def reset_one(traits: Traits, drawn: Any, last: Any) -> tuple[RobotState, Observation]:
            wiring = self.wiring.initial_state(self.observation_spaces)
            state, readings = self._begin(self.start(traits, drawn, last), drawn, wiring)
            return self._observe(state, readings, self._situation(state, readings), drawn)

        drawn = draw(key, self._reset_ranges, len(traits.inertials["body_mass"]))
        return jax.vmap(reset_one)(traits, drawn, last)

    def step(
        self, traits: Traits, state: RobotState, action: jax.Array, key: jax.Array
    ) -> tuple[RobotState, Outcome]:
        return self.step_in_detail(traits, state, action, key)[:2]

    def step_in_detail(
        self,
        traits: Traits,
        state: RobotState,
        action: jax.Array,
        key: jax.Array,
        then: jax.Array | None = None,
    ) -> tuple[RobotState, Outcome, Situation]:
        """Also gives what the step was judged by. `then` [B, 3] dictates the next commands."""
        drawn = draw(key, self._step_ranges, len(action))
        state, targets = jax.vmap(self._before_physics)(state, action, drawn)
        hardware = jax.vmap(self.randomiser.limit_torque)(state.hardware, state.physics)
        physics, readings = self._simulator.step(state.physics, traits.inertials, hardware, targets)
        return jax.vmap(self._after_physics)(state.replace(physics=physics), readings, drawn, then)

    def _begin(self, start: Start, drawn: Any, wiring: WiringState) -> tuple[RobotState, Readings]:
        randomiser, readings = self.randomiser, self.first_readings(start)
        wiring = wiring.replace(phase=jnp.float32(start.phase))
        neutral = self.wiring.neutral(wiring.phase, start.command)
        state = RobotState(
            physics=start.physics,
            hardware=randomiser.hardware(drawn["episode"]),
            delay=randomiser.delay(drawn["episode"]),
            in_transit=jnp.tile(neutral, (randomiser.longest_delay, 1)),
            sensors=randomiser.sensors(drawn["episode"], self._sensed(readings)),
            wiring=wiring,
            command=start.command,
            measured=self._sensed(readings),
            air_time=jnp.zeros_like(readings.truth.foot_height),
            action_change=jnp.zeros_like(wiring.last_action),
            task_state=start.task_state,
        )
        return state, readings

    def _before_physics(
        self, state: RobotState, action: jax.Array, drawn: Any
    ) -> tuple[RobotState, jax.Array]:
        wiring, target = self.wiring.act(state.wiring, action, state.command)
        in_transit, targets = delayed(state.in_transit, target, state.delay, self._substeps)
        state = state.replace(
            physics=self.randomiser.push(state.physics, drawn["push"], self._task.control_dt),
            in_transit=in_transit,
            wiring=wiring,
            action_change=wiring.last_action - state.wiring.last_action,
        )
        return state, targets

    def _after_physics(
        self, state: RobotState, readings: Readings, drawn: Any, then: jax.Array | None
    ) -> tuple[RobotState, Outcome, Situation]:
        task, dt = self._task, self._task.control_dt
        readings = self.read(state.physics, readings)
        state = state.replace(
            air_time=jnp.where(readings.truth.foot_contact, 0, state.air_time + dt)
        )
        situation = self._situation(state, readings)
        falls = [term.evaluate(situation) > 0 for term in task.terminations.values()]
        situation = situation.replace(fallen=jnp.array(falls, bool).any())

        metrics = {
            f"reward/{name}": term.weight * term.evaluate(situation)
            for name, term in task.rewards.items()
        }
        reward = dt * jnp.stack(list(metrics.values())).sum()
        if task.nonnegative_reward:
            reward = jnp.maximum(reward, 0)

        # The step was judged by the command that the robot had been given; only now may it change.
        state, own_metrics = self.follow(state, situation, drawn)
        if then is not None:
            state = state.replace(command=then)
        metrics |= own_metrics | {"physics/overflow_rate": readings.overflowed}
        state, observation = self._observe(state, readings, situation, drawn)
        outcome = Outcome(
            observation, reward, situation.fallen, readings.failed, metrics, self.times_out(state)
        )
        return state, outcome, situation

    def _observe(
        self, state: RobotState, readings: Readings, situation: Situation, drawn: Any
    ) -> tuple[RobotState, Observation]:
        sensors, measured = self.randomiser.measure(
            state.sensors, self._sensed(readings), drawn["noise"]
        )
        senses = self.wiring.senses(state.wiring, _named(measured, state.command))
        situation = situation.replace(command=senses.command, moving=senses.moving)
        wiring, observation = self.wiring.observe(state.wiring, senses, situation)
        return state.replace(sensors=sensors, wiring=wiring, measured=measured), observation

    def _sensed(self, readings: Readings) -> Signals:
        """The signals that this robot has sensors for."""
        signals = vars(readings.signals).items()
        return Signals(**{name: x for name, x in signals if name in self.wiring.signal_sizes})

    def _situation(self, state: RobotState, readings: Readings) -> Situation:
        senses = self.wiring.senses(state.wiring, _named(readings.signals, state.command))
        situation = view_of(
            Situation,
            **vars(senses),
            **vars(readings.truth),
            air_time=state.air_time,
            action_change=state.action_change,
            friction=state.hardware.friction,
            standing_height=jnp.asarray(self.scene.home_qpos[2]),
            fallen=jnp.array(False),
        )
        return self.complete(situation, state)

    def _example_views(self, traits: Traits) -> tuple[Senses, Situation]:
        drawn = jax.tree.map(lambda part: jnp.zeros(part.low.shape), self._reset_ranges)
        start = self.start(jax.tree.map(lambda x: x[0], traits), drawn, None)
        state, readings = self._begin(start, drawn, self.wiring.initial_state({}))
        senses = self.wiring.senses(state.wiring, _named(state.measured, state.command))
        return senses, self._situation(state, readings)

    def _check_terms(self, example: Situation) -> None:
        for table in ("rewards", "terminations"):
            for name, term in getattr(self._task, table).items():
                shape = jax.eval_shape(term.evaluate, example).shape
                if shape != ():
                    raise InputError(
                        f"task.{table}.{name} gives an array of shape {shape}. "
                        "Reduce it to one number, with .sum() or .any()."
                    )


def _named(signals: Signals, command: jax.Array | None) -> dict[str, jax.Array]:
    everything = vars(signals) | {"command": command}
    return {name: x for name, x in everything.items() if x is not None}
