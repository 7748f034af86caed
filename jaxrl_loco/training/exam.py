"""Running a controller on finer physics than it trained on, without exploration or resets."""

import dataclasses
import functools
import math
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.config.storage import AbsentFunction
from jaxrl_loco.networks.actor_critic import Actor, Weights
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.tasks.joystick import Joystick
from jaxrl_loco.tasks.joystick_env import JoystickEnv, JoystickState
from jaxrl_loco.tasks.measures import SECONDS, Figures, Moment, measure, share_crossed
from jaxrl_loco.tasks.randomisation import Randomisation
from jaxrl_loco.training.devices import compiler_options
from jaxrl_loco.training.experiment import Config

_TIMESTEP = 0.002


class Driver(Protocol):
    """Chooses the actions of a batch of robots."""

    groups: tuple[str, ...]  # the observations that it reads

    def first_memory(self, count: int) -> Any: ...

    def __call__(
        self, weights: Any, memory: Any, state: JoystickState, observation: Observation
    ) -> tuple[Any, jax.Array]: ...


class ActorDriver:
    def __init__(self, config: Config) -> None:
        self.groups = config.networks.actor_inputs
        env = JoystickEnv(_bare_task(config.task, self.groups), config.robot, _fine_physics(config))
        self.actor = Actor(config.networks, env.observation_spaces, env.action_space)

    def first_memory(self, count: int) -> Any:
        return self.actor.first_memory(count)

    def __call__(
        self, weights: Weights, memory: Any, state: JoystickState, observation: Observation
    ) -> tuple[Any, jax.Array]:
        memory, policy, _ = self.actor.step(
            weights, memory, observation, jnp.zeros(len(memory), bool)
        )
        return memory, policy.mode()


class Trial(struct.PyTreeNode):
    """A batch of episodes under way."""

    traits: Any
    state: JoystickState
    observation: Observation
    memory: Any
    key: jax.Array


class Exam:
    def __init__(
        self,
        config: Config,
        driver: Driver,
        conditions: Randomisation,
        command: tuple[float, float, float] | None = None,
        hold_seconds: float | None = None,
        terrain: Terrain | None = None,
    ) -> None:
        """Without a `command`, each is drawn as in training, and held for about `hold_seconds`."""
        commands = dataclasses.replace(config.task.commands, hold_seconds=hold_seconds)
        if command is not None:
            commands = type(commands)(command, command, 0.0, 0.0, None)
        task = _bare_task(config.task, driver.groups)
        self._has_own_rewards = task.rewards is config.task.rewards
        task = dataclasses.replace(
            task, commands=commands, randomisation=conditions, terrain=terrain
        )
        self._driver, self._robot, self.dt = driver, config.robot, task.control_dt
        self._terrain = terrain
        self.env = JoystickEnv(task, config.robot, _fine_physics(config))
        jit = functools.partial(jax.jit, compiler_options=compiler_options())
        self._play = jit(self._scan, static_argnums=3)

    def begin(self, traits: Any, key: jax.Array) -> Trial:
        key, reset_key = jax.random.split(key)
        state, observation = self.env.reset(traits, reset_key)
        return Trial(traits, state, observation, self._driver.first_memory(len(state.command)), key)

    def step(
        self, weights: Any, trial: Trial, next_command: jax.Array | None = None
    ) -> tuple[Trial, Moment]:
        key, step_key = jax.random.split(trial.key)
        memory, action = self._driver(weights, trial.memory, trial.state, trial.observation)
        state, outcome, situation = self.env.step_in_detail(
            trial.traits, trial.state, action, step_key, next_command
        )
        ended = outcome.terminated | outcome.failed
        moment = Moment(
            trial.state.signals(self._robot), situation, state.physics.qpos, outcome.reward, ended
        )
        return Trial(trial.traits, state, outcome.observation, memory, key), moment

    def record(self, weights: Any, episodes: int, steps: int, seed: int = 0) -> Moment:
        """Every moment of some episodes, [T, B, ...], on the host."""
        traits = self.env.draw_traits(seed, episodes)
        return jax.device_get(self._play(weights, traits, np.uint32(seed), steps))

    def judge(self, weights: Any, episodes: int, seed: int = 0) -> Figures:
        moments = self.record(weights, episodes, round(SECONDS / self.dt), seed)
        figures = measure(moments, self.dt, self.env.scene.mass)
        if self._terrain:
            figures["crossed"] = share_crossed(moments, self._terrain.crossing)
        return figures if self._has_own_rewards else figures | {"return": None}

    def _scan(self, weights: Any, traits: Any, seed: jax.Array, steps: int) -> Moment:
        trial = self.begin(traits, jax.random.PRNGKey(seed))
        return jax.lax.scan(lambda trial, _: self.step(weights, trial), trial, length=steps)[1]


def _bare_task(task: Joystick, groups: tuple[str, ...]) -> Joystick:
    """With the usual falls, and no more of the user's own code than the driver needs."""
    lacks_code = any(isinstance(term.function, AbsentFunction) for term in task.rewards.values())
    return dataclasses.replace(
        task,
        observations={name: task.observations[name] for name in groups},
        rewards=Joystick().rewards if lacks_code else task.rewards,
        terminations=Joystick().terminations,
        terrain=None,
    )


def _fine_physics(config: Config) -> Physics:
    dt, longest = config.task.control_dt, min(_TIMESTEP, config.physics.timestep)
    return Physics(
        backend="native",
        timestep=dt / math.ceil(dt / longest - 1e-9),
        contacts="all",
        friction_cone="elliptic",
        friction_hardness=100.0,
        solver_iterations=50,
        weld_undriven=False,
        threads=config.physics.threads,
    )
