"""The interface between a task and everything that learns from it."""

import abc
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from numpy.typing import ArrayLike

from jaxrl_loco.config.schema import Ignored
from jaxrl_loco.core.pipeline import FramePipeline
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.runtime.probing import Fingerprint


class Outcome(struct.PyTreeNode):
    """What one step led to, before any reset."""

    observation: Observation
    reward: jax.Array  # [B]
    terminated: jax.Array  # [B] bool: the episode has no future, as after a fall
    failed: jax.Array | None = None  # [B] bool: the simulation broke, and nothing here has meaning
    metrics: dict[str, jax.Array] = struct.field(default_factory=dict)  # each [B], and logged
    truncated: jax.Array | None = None  # [B] bool: cut short by a limit of the environment's own
    idle: jax.Array | None = None  # [B] bool: the action was ignored, and an episode starts next
    endings: dict[str, jax.Array] = struct.field(default_factory=dict)  # each [B] bool, by cause

    def flag(self, name: Literal["failed", "truncated", "idle"]) -> jax.Array:
        """Return one of those fields, which is false where the environment gives none."""
        value = getattr(self, name)
        return jnp.zeros_like(self.terminated) if value is None else value


class Env(abc.ABC):
    """A batch of environments as pure functions, with no time limit and no automatic reset.

    `env_params` are what each environment keeps from one episode to the next, such as its masses.
    They and the states are pytrees whose every leaf has the batch as its first axis.

    Attributes:
        observation_spaces: a `Space` for each group of observations.
        action_space: likewise.
        action_bounds: what -1 and 1 of a controller's floats stand for; infinite is unscaled.
        episode_steps: the time limit. None leaves that to the environment.
    """

    observation_spaces: dict[str, Space]
    action_space: Space
    action_bounds: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf)
    episode_steps: int | None = None
    team_size: int = 1  # rows that share one world, and so must be on one device
    resets_any_rows: bool = False  # `reset` may be given any selection of the batch's rows

    def draw_params(self, seed: int, count: int) -> Any:
        """Draw the `env_params` of a batch. It runs once, on the host."""
        return np.arange(count, dtype=np.int32)

    @abc.abstractmethod
    def reset(self, env_params: Any, key: jax.Array, last: Any = None) -> tuple[Any, Observation]:
        """Return a fresh state and its observation. `last` is where the episode before ended."""

    @abc.abstractmethod
    def step(
        self, env_params: Any, state: Any, action: jax.Array, key: jax.Array
    ) -> tuple[Any, Outcome]: ...

    def signals(self, state: Any, observation: Observation) -> dict[str, jax.Array]:
        """Return what a deployed controller would be given now, [B, ...]."""
        return FramePipeline(self.observation_spaces, self.action_space).signals_in(observation)

    def first_curriculum(self) -> Any:
        """Return a pytree that all environments share and that outlives episodes, or None."""
        return None

    def next_curriculum(
        self, stage: Any, steps: jax.Array, metrics: dict[str, jax.Array]
    ) -> tuple[Any, dict[str, jax.Array]]:
        """Return the stage after an iteration with these metrics, and metrics of its own."""
        return stage, {}

    def with_curriculum(self, env_params: Any, stage: Any) -> Any:
        """Put that stage in the parameters, for the next rollout."""
        return env_params

    def examples(self, group: str) -> np.ndarray:
        """[N, 2, size]: a group's observations before and after steps that are to be imitated."""
        raise InputError(
            "The algorithm imitates clips, and this task has none. Use StyledJoystick as the task."
        )

    def check_mirrors(self) -> None:  # noqa: B027
        """Raise an `InputError` if its spaces' mirror images are not true."""

    def fingerprints(self) -> dict[str, Fingerprint]:
        """Fingerprint the user's own functions in it, by their terms' paths."""
        return {}

    def ignored(self) -> Ignored:
        """The settings that it has turned out to have no use for."""
        return {}

    def take_logs(self) -> dict[str, float]:
        """What an environment outside JAX has logged since this was last called."""
        return {}

    def close(self) -> None:  # noqa: B027  (Most have nothing to close.)
        """Let go of any processes and threads."""
