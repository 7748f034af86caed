"""Warning of doubtful numbers, stopping a run whose numbers have gone bad, and naming the cause."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import jax
import numpy as np

from jaxrl_loco.core.env import Env
from jaxrl_loco.core.rollout import Rollout
from jaxrl_loco.errors import TrainingError, warn
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.runtime import devices, hosts

_HUGE = 1e9

_RUNAWAY_STD = 1e3
_LESS_NOISE = "Lower networks.initial_std, or the entropy bonus (PPO's algorithm.entropy_weight)."
_MORE_ROOM = "Raise physics.warp_contacts; --resume may change it."
# By tag: the value past which it deserves a warning, and that warning.
_WARNINGS = {
    "physics/contacts_overflow_rate": (0, f"Warp's contact buffer was full. {_MORE_ROOM}"),
    "physics/constraints_overflow_rate": (0, f"Warp's constraint buffer was full. {_MORE_ROOM}"),
    "physics/height_field_overflow_rate": (
        0,
        "Warp's buffer of 50 height-field contacts for one shape was full. Raise "
        "task.terrain.cell_size, or set physics.contacts=feet.",
    ),
    "physics/collider_overflow_rate": (
        0,
        "A buffer in Warp's convex collider or contact sensor was full. Set "
        "physics.round_shapes=True and physics.round_boxes=True, or use another physics.backend.",
    ),
    "physics/slots_overflow_rate": (
        0,
        "A robot had more contacts than the vector engine has room for, and lost the rest for "
        "that step. If physics/overflow_rate stays above 0, set physics.backend=native.",
    ),
    "policy/std": (3, f"Actions this noisy are nearly random. {_LESS_NOISE}"),
    "physics/unconverged_rate": (
        0.05,
        "The contact solver often stopped before it converged. Raise physics.solver_iterations.",
    ),
}


class Health:
    """Steps that are not finite never reach a rollout, so only huge ones can spoil a loss."""

    def __init__(self, env: Env, steps_per_iteration: int) -> None:
        self._env = env
        self._steps = steps_per_iteration
        self._latest: tuple[Row, Rollout] | None = None
        self._unsaid = dict(_WARNINGS) if hosts.is_writer() else {}

    def check(
        self, row: Row, iteration: int, rollout: Rollout, snapshot: Callable[[], tuple[Any, Any]]
    ) -> None:
        """`snapshot` gives the collector's state, and is called only after a failure."""
        self._latest = row, rollout
        if not all(map(math.isfinite, row.values())):
            self._blame_size(f"The loss is not finite at iteration {iteration}.")
        self._warn_once(row)
        if (std := row.get("policy/std", 0)) > _RUNAWAY_STD:
            raise TrainingError(
                f"policy/std has run away to {std:.2g}, at iteration {iteration}. {_LESS_NOISE}"
            )
        if row["episode/diverged"] > self._steps / 2:
            advice = "The simulation diverges. Shorten physics.timestep, or soften the gains."
            if culprit := self._first_not_finite(devices.first(snapshot()[0]).state.episodes):
                advice = f"The first to give NaN or infinity is {culprit}. Fix or remove it."
            raise TrainingError(f"Most steps of iteration {iteration} were not finite. {advice}")

    def check_weights(self, agent: Any, iteration: int) -> None:
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(agent)):
            self._blame_size(f"The weights are not finite at iteration {iteration}.")

    def _warn_once(self, row: Row) -> None:
        for tag, (limit, message) in list(self._unsaid.items()):
            if row.get(tag, 0) > limit:
                warn(f"{tag} is {row[tag]:.2g}. {message}")
                del self._unsaid[tag]

    def _blame_size(self, problem: str) -> NoReturn:
        if self._latest:
            row = self._latest[0]
            transitions = devices.first(self._latest[1].transitions)
            for name, x in self._terms(transitions.next_observation, row, transitions.reward):
                if not (size := np.abs(np.float64(x)).max(initial=0)) < _HUGE:
                    raise TrainingError(f"{problem} {name} reached {size:.3g}. Scale or clip it.")
        raise TrainingError(
            f"{problem} No observation or reward is huge, so lower algorithm.learning_rate, or "
            "look at any encoder or auxiliary loss of your own."
        )

    def _first_not_finite(self, episodes: Any) -> str | None:
        """By one more step, whose outcome is seen before anything is cleaned out of it."""
        action = np.zeros((len(episodes.length), *self._env.action_space.shape), np.float32)
        step = jax.jit(self._env.step)
        _, outcome = step(episodes.env_params, episodes.state, action, jax.random.PRNGKey(0))
        sound = jax.tree.map(lambda x: np.asarray(x)[~np.asarray(outcome.flag("failed"))], outcome)
        terms = self._terms(sound.observation, sound.metrics, sound.reward)
        return next((name for name, x in terms if not np.isfinite(x).all()), None)

    def _terms(self, seen: Observation, metrics: Any, reward: Any) -> Iterator[tuple[str, Any]]:
        for group, space in self._env.observation_spaces.items():
            labels = np.array(space.labels or [f"the observation {group!r}"] * space.size)
            for label in dict.fromkeys(labels.tolist()):
                yield label, seen[group][..., labels == label]
        for tag, values in metrics.items():
            if tag.startswith("reward/"):
                yield f"task.rewards.{tag.removeprefix('reward/')}", values
        yield "the reward", reward
