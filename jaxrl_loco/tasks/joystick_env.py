"""The joystick task as an `Env`. The physics is batched; all else is written for one robot."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.envs.env import Env, Outcome
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState, Readings, Signals
from jaxrl_loco.physics.terrain import RoughGround
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.chance import Uniform, draw
from jaxrl_loco.tasks.commands import command_ranges, new_command, next_command
from jaxrl_loco.tasks.curriculum import Curriculum, Progress
from jaxrl_loco.tasks.joystick import Joystick
from jaxrl_loco.tasks.randomisation import Randomiser, Sensors, delayed
from jaxrl_loco.tasks.views import Senses, Situation
from jaxrl_loco.tasks.wiring import Wiring, WiringState


class JoystickState(struct.PyTreeNode):
    physics: PhysicsState
    hardware: Hardware
    delay: jax.Array  # [] physics steps
    in_transit: jax.Array  # [D, J] targets on their way to the motors
    sensors: Sensors
    wiring: WiringState
    command: jax.Array  # [3]
    measured: Signals  # as the controller last saw them, noise and all
    air_time: jax.Array  # [F] s
    action_change: jax.Array  # [J]
    progress: Progress | None  # on rough ground

    def signals(self, robot: Robot) -> dict[str, jax.Array]:
        """What a deployed controller would be given now. It ignores the joints that it holds."""
        return {name: x for name, x in vars(self.measured).items() if x is not None} | {
            "joint_pos": robot.widen(self.measured.joint_pos, robot.home),
            "joint_vel": robot.widen(self.measured.joint_vel, 0),
            "command": self.command,
        }


class JoystickEnv(Env):
    def __init__(self, task: Joystick, robot: Robot, physics: Physics) -> None:
        self._simulator = Simulator(robot, physics, task.terrain)
        robot = robot.only_driven()
        self._task, self._robot = task, robot
        self._substeps = round(task.control_dt / physics.timestep)
        self.episode_steps = round(task.episode_seconds / task.control_dt)
        self.scene = self._simulator.scene
        self._wiring = Wiring(task, robot)
        self._randomiser = randomiser = Randomiser(
            task.randomisation, robot, self.scene, task.control_dt
        )

        always = {"command": command_ranges(task.commands), "noise": randomiser.noise_ranges}
        if task.height_scan.measured:
            scan = task.height_scan
            always["noise"]["height_scan"] = Uniform(-scan.noise, scan.noise, scan.size)
        self._reset_ranges = always | {"episode": randomiser.episode_ranges}
        self._curriculum = None
        if task.terrain and isinstance(self.scene.ground, RoughGround):
            self._curriculum = Curriculum(task.terrain, self.scene.ground)
            self._reset_ranges["tile"] = self._curriculum.ranges
        self._step_ranges = always | {"push": randomiser.push_ranges}

        senses, situation = jax.eval_shape(self._example_views)
        self._check_terms(situation)
        self.action_space = self._wiring.action_space
        self.observation_spaces = self._wiring.observation_spaces(
            task.observations, senses, situation
        )

    def draw_traits(self, seed: int, count: int) -> Inertials:
        return self._randomiser.inertials(seed, count)

    def reset(
        self, traits: Inertials, key: jax.Array, last: JoystickState | None = None
    ) -> tuple[JoystickState, Observation]:
        def reset_one(drawn: Any, progress: Progress | None) -> tuple[JoystickState, Observation]:
            wiring = self._wiring.initial_state(self.observation_spaces)
            return self._observe(*self._start(drawn, wiring, progress), drawn)

        drawn = draw(key, self._reset_ranges, len(traits["body_mass"]))
        return jax.vmap(reset_one)(drawn, last.progress if last else None)

    def step(
        self, traits: Inertials, state: JoystickState, action: jax.Array, key: jax.Array
    ) -> tuple[JoystickState, Outcome]:
        return self.step_in_detail(traits, state, action, key)[:2]

    def step_in_detail(
        self,
        traits: Inertials,
        state: JoystickState,
        action: jax.Array,
        key: jax.Array,
        then: jax.Array | None = None,
    ) -> tuple[JoystickState, Outcome, Situation]:
        """Also gives what the step was judged by. `then` [B, 3] dictates the next commands."""
        drawn = draw(key, self._step_ranges, len(action))
        state, targets = jax.vmap(self._before_physics)(state, action, drawn)
        hardware = jax.vmap(self._randomiser.limit_torque)(state.hardware, state.physics)
        physics, readings = self._simulator.step(state.physics, traits, hardware, targets)
        return jax.vmap(self._after_physics)(state.replace(physics=physics), readings, drawn, then)

    def _start(
        self, drawn: Any, wiring: WiringState, progress: Progress | None = None
    ) -> tuple[JoystickState, Readings]:
        randomiser, home = self._randomiser, self._robot.per_joint(self._robot.home)
        physics = randomiser.start(drawn["episode"])
        if self._curriculum:
            progress = self._curriculum.begin(progress, drawn["tile"])
            physics = self._curriculum.place(physics, progress, drawn["tile"])
        readings = self._scanned(self._simulator.read_state(physics), physics)
        state = JoystickState(
            physics=physics,
            hardware=randomiser.hardware(drawn["episode"]),
            delay=randomiser.delay(drawn["episode"]),
            in_transit=jnp.tile(home, (randomiser.longest_delay, 1)),
            sensors=randomiser.sensors(drawn["episode"], self._sensed(readings)),
            wiring=wiring,
            command=new_command(self._task.commands, drawn["command"]),
            measured=self._sensed(readings),
            air_time=jnp.zeros(len(self._robot.feet)),
            action_change=jnp.zeros_like(home),
            progress=progress,
        )
        return state, readings

    def _before_physics(
        self, state: JoystickState, action: jax.Array, drawn: Any
    ) -> tuple[JoystickState, jax.Array]:
        wiring, target = self._wiring.act(state.wiring, action, state.command)
        in_transit, targets = delayed(state.in_transit, target, state.delay, self._substeps)
        state = state.replace(
            physics=self._randomiser.push(state.physics, drawn["push"], self._task.control_dt),
            in_transit=in_transit,
            wiring=wiring,
            action_change=wiring.last_action - state.wiring.last_action,
        )
        return state, targets

    def _after_physics(
        self, state: JoystickState, readings: Readings, drawn: Any, then: jax.Array | None
    ) -> tuple[JoystickState, Outcome, Situation]:
        task, dt = self._task, self._task.control_dt
        readings = self._scanned(readings, state.physics)
        state = state.replace(
            air_time=jnp.where(readings.truth.foot_contact, 0, state.air_time + dt)
        )
        situation = self._situation(state, readings)
        falls = [term.evaluate(situation) > 0 for term in task.terminations.values()]
        situation = situation.replace(fallen=jnp.array(falls, bool).any())

        rates = {
            f"reward/{name}": term.weight * term.evaluate(situation)
            for name, term in task.rewards.items()
        }
        reward = dt * jnp.stack(list(rates.values())).sum()
        if task.floor_reward:
            reward = jnp.maximum(reward, 0)
        others = {
            "tracking/speed_error": jnp.linalg.norm(situation.base_vel[:2] - state.command[:2]),
            "tracking/turn_error": jnp.abs(situation.gyro[2] - state.command[2]),
            "physics/overflow_rate": readings.overflowed,
        }
        if self._curriculum and state.progress:
            state = state.replace(progress=self._curriculum.follow(state.progress, situation, dt))
            others["terrain/level"] = state.progress.level  # type: ignore[union-attr]

        # The step was judged by the command that the robot had been given; only now may it change.
        if then is None:
            then = next_command(task.commands, state.command, drawn["command"], dt)
        state, observation = self._observe(state.replace(command=then), readings, drawn)
        outcome = Outcome(observation, reward, situation.fallen, readings.failed, rates | others)
        return state, outcome, situation

    def _observe(
        self, state: JoystickState, readings: Readings, drawn: Any
    ) -> tuple[JoystickState, Observation]:
        sensors, measured = self._randomiser.measure(
            state.sensors, self._sensed(readings), drawn["noise"]
        )
        senses = self._wiring.senses(state.wiring, measured, state.command)
        situation = self._situation(state, readings)
        wiring, observation = self._wiring.observe(state.wiring, senses, situation)
        return state.replace(sensors=sensors, wiring=wiring, measured=measured), observation

    def _scanned(self, readings: Readings, physics: PhysicsState) -> Readings:
        scan = self._task.height_scan.read(physics.qpos, self.scene.ground.height)
        return readings.replace(signals=readings.signals.replace(height_scan=scan))

    def _sensed(self, readings: Readings) -> Signals:
        """The signals that this robot has sensors for."""
        signals = readings.signals
        return signals if self._task.height_scan.measured else signals.replace(height_scan=None)

    def _situation(self, state: JoystickState, readings: Readings) -> Situation:
        senses = self._wiring.senses(state.wiring, readings.signals, state.command)
        return Situation(
            **vars(senses),
            **vars(readings.truth),
            air_time=state.air_time,
            swing=self._wiring.swing(senses.phase, senses.moving),
            action_change=state.action_change,
            friction=state.hardware.friction,
            standing_height=jnp.asarray(self.scene.home_qpos[2]),
            fallen=jnp.array(False),
        )

    def _example_views(self) -> tuple[Senses, Situation]:
        drawn = jax.tree.map(lambda part: jnp.zeros(part.low.shape), self._reset_ranges)
        state, readings = self._start(drawn, self._wiring.initial_state({}))
        senses = self._wiring.senses(state.wiring, state.measured, state.command)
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
