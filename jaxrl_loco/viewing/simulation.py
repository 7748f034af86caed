"""One robot under its controller, stepped as a person steers it and changes its conditions."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.overrides import override
from jaxrl_loco.evaluation.evaluator import Trial
from jaxrl_loco.evaluation.loading import LoadedRun
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.mdp.terms import Intervention
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.physics.inertials import carrying
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.runtime.devices import compiler_options
from jaxrl_loco.tasks.conditions import LONGEST_DELAY
from jaxrl_loco.tasks.evaluation import Scenario, StepRecord
from jaxrl_loco.tasks.robot_task import Velocity


class Controls(NamedTuple):
    """What may change from one step to the next."""

    command: Any = None  # [3], if the task has one
    parts: Mapping[str, Any] = {}  # the draws of any of its command parts
    kick: Any = (0.0, 0.0)  # m/s, added to the base along the world's x and y
    friction: Any = None  # None is nominal
    delay: Any = 0.0  # s


class Simulation:
    """It never resets unasked.

    Attributes:
        scene: evaluation's, whose physics is finer than training's.
        weights: the actor's, which may be replaced at any time.
    """

    def __init__(
        self, loaded: LoadedRun, command: Velocity | None, terrain: Terrain | None
    ) -> None:
        task = loaded.config.robot_task()
        held = {f"task.command_parts.{name}.hold_seconds": None for name in task.command_parts}
        loaded = dataclasses.replace(loaded, config=override(loaded.config, held))
        conditions = dataclasses.replace(
            task.CONDITIONS["nominal"], action_delay=(0.0, LONGEST_DELAY)
        )
        self._evaluator = loaded.evaluator(Scenario(conditions, command, terrain=terrain))
        env = self._evaluator.env
        assert isinstance(env, RobotEnv)
        self._env = env
        self.scene = env.scene
        self.weights = loaded.weights
        jit = functools.partial(jax.jit, compiler_options=compiler_options())
        self._begin = jit(self._evaluator.begin)
        self._advance = jit(self._step)
        self._env_params = env.draw_params(0, 1)
        self._episodes = 0
        self.reset()

    def reset(self) -> None:
        self._trial = self._begin(self._env_params, jax.random.PRNGKey(self._episodes))
        self._episodes += 1

    def load(self, payload: float) -> None:
        """Put this share of the robot's mass on its base."""
        masses = carrying(self.scene.model, np.array([payload]))
        self._env_params = self._env_params.replace(inertials=self._env_params.inertials | masses)
        self._trial = self._trial.replace(env_params=self._env_params)

    def signals(self) -> dict[str, np.ndarray]:
        """What the controller will be given next."""
        return {name: np.asarray(x)[0] for name, x in self._trial.state.measured.items()}

    def step(self, controls: Controls) -> StepRecord:
        """In NumPy, with no axis for the batch."""
        given = jax.tree.map(np.float32, controls._replace(kick=np.asarray(controls.kick)))
        self._trial, record = self._advance(self.weights, self._trial, given)
        return jax.tree.map(lambda x: x[0], jax.device_get(record))

    def _step(
        self, weights: Weights | None, trial: Trial, controls: Controls
    ) -> tuple[Trial, StepRecord]:
        draws = dict(controls.parts)
        if controls.command is not None:
            draws["command"] = jnp.asarray(controls.command)
        friction = trial.state.hardware.friction[0]
        change = Intervention(
            friction=friction
            if controls.friction is None
            else friction.at[0].set(controls.friction),
            delay=controls.delay,
            kick=jnp.append(controls.kick, 0),
            draws=draws,
        )
        state = self._env.intervene(trial.state, jax.tree.map(lambda x: x[None], change))
        return self._evaluator.step(weights, trial.replace(state=state))
