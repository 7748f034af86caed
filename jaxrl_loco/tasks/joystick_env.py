"""The joystick task as an `Env`. The physics is batched; all else is written for one robot."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.envs.env import Outcome
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState, Readings, Signals
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.chance import draw
from jaxrl_loco.tasks.commands import command_ranges, new_command, next_command
from jaxrl_loco.tasks.joystick import Joystick
from jaxrl_loco.tasks.randomisation import Randomiser, delayed
from jaxrl_loco.tasks.views import Senses, Situation
from jaxrl_loco.tasks.wiring import Wiring, WiringState


class JoystickState(struct.PyTreeNode):
    physics: PhysicsState
    hardware: Hardware
    delay: jax.Array  # [] physics steps
    in_transit: jax.Array  # [D, J] targets on their way to the motors
    wiring: WiringState
    command: jax.Array  # [3]
    measured: Signals  # as the controller last saw them, noise and all
    air_time: jax.Array  # [F] s
    action_change: jax.Array  # [J]

    def signals(self) -> dict[str, jax.Array]:
        """What a deployed controller would be given now."""
        return vars(self.measured) | {"command": self.command}


class JoystickEnv:
    def __init__(self, task: Joystick, robot: Robot, physics: Physics) -> None:
        self._task, self._robot = task, robot
        self._substeps = round(task.control_dt / physics.timestep)
        self.episode_steps = round(task.episode_seconds / task.control_dt)
        self._simulator = Simulator(robot, physics)
        self.scene = self._simulator.scene
        self._wiring = Wiring(task, robot)
        self._randomiser = randomiser = Randomiser(task.randomisation, robot, self.scene)

        always = {"command": command_ranges(task.commands), "noise": randomiser.noise_ranges}
        self._reset_ranges = always | {"episode": randomiser.episode_ranges}
        self._step_ranges = always | {"push": randomiser.push_ranges}

        senses, situation = jax.eval_shape(self._example_views)
        self._check_terms(situation)
        self.action_space = self._wiring.action_space
        self.observation_spaces = self._wiring.observation_spaces(
            task.observations, senses, situation
        )

    def draw_traits(self, seed: int, count: int) -> Inertials:
        return self._randomiser.inertials(seed, count)

    def reset(self, traits: Inertials, key: jax.Array) -> tuple[JoystickState, Observation]:
        def reset_one(drawn: Any) -> tuple[JoystickState, Observation]:
            state, readings = self._start(
                drawn, self._wiring.initial_state(self.observation_spaces)
            )
            return self._observe(state, readings, drawn)

        return jax.vmap(reset_one)(draw(key, self._reset_ranges, len(traits["body_mass"])))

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
        physics, readings = self._simulator.step(state.physics, traits, state.hardware, targets)
        return jax.vmap(self._after_physics)(state.replace(physics=physics), readings, drawn, then)

    def _start(self, drawn: Any, wiring: WiringState) -> tuple[JoystickState, Readings]:
        randomiser, home = self._randomiser, self._robot.per_joint(self._robot.home)
        physics = randomiser.start(drawn["episode"])
        readings = self._simulator.read_state(physics)
        state = JoystickState(
            physics=physics,
            hardware=randomiser.hardware(drawn["episode"]),
            delay=randomiser.delay(drawn["episode"]),
            in_transit=jnp.tile(home, (randomiser.longest_delay, 1)),
            wiring=wiring,
            command=new_command(self._task.commands, drawn["command"]),
            measured=readings.signals,
            air_time=jnp.zeros(len(self._robot.feet)),
            action_change=jnp.zeros_like(home),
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

        # The step was judged by the command that the robot had been given; only now may it change.
        if then is None:
            then = next_command(task.commands, state.command, drawn["command"], dt)
        state, observation = self._observe(state.replace(command=then), readings, drawn)
        outcome = Outcome(observation, reward, situation.fallen, readings.failed, rates | others)
        return state, outcome, situation

    def _observe(
        self, state: JoystickState, readings: Readings, drawn: Any
    ) -> tuple[JoystickState, Observation]:
        measured = self._randomiser.add_noise(readings.signals, drawn["noise"])
        senses = self._wiring.senses(state.wiring, measured, state.command)
        situation = self._situation(state, readings)
        wiring, observation = self._wiring.observe(state.wiring, senses, situation)
        return state.replace(wiring=wiring, measured=measured), observation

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
        senses = self._wiring.senses(state.wiring, readings.signals, state.command)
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
