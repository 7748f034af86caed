"""How a task wants its controllers tried: in which environment, and by which measures."""

import dataclasses
from typing import Any, Literal

import jax
import numpy as np
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.env import Env, Outcome
from jaxrl_loco.physics.terrain import Terrain

# By name. None stands where there was nothing to measure, and a whole number counts episodes.
Results = dict[str, float | None]
EvaluationBackend = Literal["native", "motrix"]

_LONGEST_EPISODE = 100_000


@dataclasses.dataclass(frozen=True)
class Scenario:
    """What an evaluation asks. Without a `command`, each is drawn as in training."""

    conditions: Any = "nominal"  # one of the task's names, or the conditions themselves
    command: tuple[float, float, float] | None = None
    hold_seconds: float | None = None  # the mean time between drawn commands; None is the episode
    terrain: Terrain | None = None
    backend: EvaluationBackend = "native"
    approach_angle: float | None = None  # steer over the terrain, within this of square, rad
    held_out: bool = False  # on the clips that training never saw
    as_trained: bool = False  # with all of training's resets, events and terminations


class StepRecord(struct.PyTreeNode):
    """One control step. A task measures a stack of these, with leaves [T, B, ...]."""

    reward: jax.Array
    fell: jax.Array  # bool: this step ended the episode as a failure
    timed_out: jax.Array  # bool: it ended it otherwise
    real: jax.Array  # bool: false if the step only reset the environment
    metrics: dict[str, jax.Array]
    situation: Any = None  # a robot's `Situation`
    qpos: Any = None  # a robot's, and then that of any reference to show beside it

    def within(self) -> np.ndarray:
        """[T, B] bool: the step belongs to the first episode."""
        ended = np.logical_or.accumulate(self.fell | self.timed_out)
        return np.vstack([np.ones_like(ended[:1]), ~ended[:-1]]) & np.asarray(self.real)

    def standing(self) -> np.ndarray:
        """[T, B] bool: the step belongs to the first episode, and is not its fall."""
        return self.within() & ~np.asarray(self.fell)

    def count_ending(self, is_true: jax.Array) -> int:
        """Count the first episodes that do not fail, and on whose last step this [T, B] is true."""
        is_last = np.diff(self.within(), axis=0, append=False) & self.standing()
        return int((is_last & (np.asarray(is_true) > 0)).sum())

    def falls(self) -> np.ndarray:
        """[B] bool: the first episode ended in a failure."""
        return (self.within() & np.asarray(self.fell)).any(axis=0)


class Evaluation:
    """The first episode of each environment of a batch."""

    restarts = True  # An ended episode gives way to a new one, which is not measured.

    def __init__(self, env: Env) -> None:
        self.env = env
        self.steps = env.episode_steps or _LONGEST_EPISODE

    def step(
        self, env_params: Any, state: Any, action: jax.Array, key: jax.Array
    ) -> tuple[ArrayTree, Outcome, dict[str, Any]]:
        """Step the environment, and give any more fields for the step's record."""
        return *self.env.step(env_params, state, action, key), {}

    def measure(self, records: StepRecord) -> Results:
        within = records.within()
        earned = np.where(within, records.reward, 0).sum(axis=0)
        return {
            "return": float(earned.mean()),
            "least_return": float(earned.min()),
            "length": float(within.sum(axis=0).mean()),
            "episodes": len(earned),
        }
