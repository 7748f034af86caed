"""An environment to step by hand, to see what a term sees and gives."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.runs.config import Config, resolve
from jaxrl_loco.runtime.devices import compiler_options


@dataclasses.dataclass(frozen=True)
class StepResult:
    """Of one robot, in NumPy."""

    observation: dict[str, np.ndarray]  # by group
    signals: dict[str, np.ndarray]  # what a controller would be given next
    reward: float
    terminated: bool
    truncated: bool  # by a termination or by the task; there is no time limit here
    metrics: dict[str, float]  # each reward term, metric and termination, by its tag
    situation: Situation  # what they were shown


class InteractiveEnv:
    """One robot of a config's task, as in training, but that is never reset unless you ask.

    Its curricula are at their ends.

    Attributes:
        action_size: how many numbers `step` takes.
        model: the `mujoco.MjModel`, before randomisation.
    """

    def __init__(self, config: Config, *, seed: int = 0) -> None:
        config = resolve(config)
        self._env = env = config.robot_task().make_env(config.robot, config.physics)
        self.action_size = env.action_space.size
        self.model = env.scene.model
        self._env_params = env.draw_params(seed, 1)
        self._key = jax.random.PRNGKey(np.uint32(seed))
        jit = functools.partial(jax.jit, compiler_options=compiler_options())
        self._reset = jit(env.reset)
        self._step = jit(env.step_in_detail)
        self.reset()

    def reset(self) -> dict[str, np.ndarray]:
        """Start a new episode, and give its first observation."""
        self._state, observation = self._reset(self._env_params, self._next_key())
        return _only_row(observation)

    def step(self, action: ArrayLike = 0.0) -> StepResult:
        """Take one control step. One number stands for that many."""
        if np.shape(action) not in ((), (self.action_size,)):
            raise InputError(
                f"The action has shape {np.shape(action)}. Give {self.action_size} numbers."
            )
        actions = np.full((1, self.action_size), action, np.float32)
        self._state, *results = self._step(self._env_params, self._state, actions, self._next_key())
        outcome, situation = _only_row(results)
        endings = {f"termination/{name}": x for name, x in outcome.endings.items()}
        return StepResult(
            observation=outcome.observation,
            signals=_only_row(self._env.signals(self._state, {})),
            reward=float(outcome.reward),
            terminated=bool(outcome.terminated | outcome.failed),
            truncated=bool(outcome.truncated),
            metrics={tag: float(x) for tag, x in (outcome.metrics | endings).items()},
            situation=situation,
        )

    def _next_key(self) -> jax.Array:
        self._key, key = jax.random.split(self._key)
        return key


def _only_row(tree: Any) -> Any:
    return jax.tree.map(lambda x: x[0], jax.device_get(tree))
