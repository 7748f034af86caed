"""Endless stepping: time limits, automatic resets, and containing a broken simulation."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.env import Env
from jaxrl_loco.networks.normaliser import Real
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.runtime.machine import has_accelerator

T = TypeVar("T")

_NO_LIMIT = 2**31 - 1
_RESETS_AT_ONCE = 32


class Episodes(struct.PyTreeNode):
    """The episode that each environment of a batch is in."""

    env_params: Any
    state: Any
    observation: Observation
    length: jax.Array  # [B] steps so far
    limit: jax.Array  # [B] the length at which it times out
    total_reward: jax.Array  # [B]


class Step(struct.PyTreeNode):
    """What a learner needs to know of one step."""

    reward: jax.Array
    next_observation: Observation  # what the step really led to, before any reset
    terminated: jax.Array
    truncated: jax.Array  # never together with `terminated`
    real: Real  # false on a step that only reset the environment, which nothing may learn from


class EpisodeStats(struct.PyTreeNode):
    """What a person wants to know of one step. Each value is [B], and can be summed."""

    per_step: dict[str, jax.Array]
    per_episode: dict[str, jax.Array]  # zero but on an episode's last step
    episodes: jax.Array
    diverged: jax.Array

    def means(self, steps: int) -> dict[str, jax.Array]:
        """Divide totals over a rollout of this length. With no episodes, theirs are NaN."""
        means = {tag: total / steps for tag, total in self.per_step.items()}
        return means | {tag: total / self.episodes for tag, total in self.per_episode.items()}


def begin(env: Env, env_params: ArrayTree, key: jax.Array, staggered: bool = True) -> Episodes:
    """Start first episodes. Staggered ones are cut short evenly, so as not to time out together."""
    state, observation = env.reset(env_params, key)
    count = len(jax.tree.leaves(observation)[0])
    limit = jnp.full(count, env.episode_steps or _NO_LIMIT, jnp.int32)
    if env.episode_steps and staggered:
        limit = jnp.ceil(jnp.arange(1, count + 1) / count * env.episode_steps).astype(jnp.int32)
    return Episodes(env_params, state, observation, jnp.zeros_like(limit), limit, jnp.zeros(count))


def advance(
    env: Env, episodes: Episodes, action: jax.Array, key: jax.Array
) -> tuple[Episodes, Step, EpisodeStats]:
    """Step every environment, and start a new episode wherever one ends."""
    step_key, reset_key = jax.random.split(key)
    state, outcome = env.step(episodes.env_params, episodes.state, action, step_key)

    # A broken environment ends as if it had fallen, and none of its numbers gets out.
    results = (outcome.observation, outcome.reward, outcome.metrics)
    real = None if outcome.idle is None else ~outcome.idle
    counts = ~outcome.flag("idle")
    broken = outcome.flag("failed") | ~_all_finite(results)
    observation, reward, metrics = replace_rows(
        broken, results, lambda: jax.tree.map(jnp.zeros_like, results)
    )

    length = episodes.length + 1
    total_reward = episodes.total_reward + reward
    timed_out = (length >= episodes.limit) | outcome.flag("truncated")
    diverged = broken & counts
    terminated = (outcome.terminated & counts) | diverged
    truncated = timed_out & counts & ~terminated
    ended = terminated | truncated
    summary = {
        "episode/return": total_reward,
        "episode/length": length,
        "episode/fall_rate": terminated & ~diverged,
        "episode/timeout_rate": truncated,
    }
    summary |= {f"termination/{name}": x & ~diverged for name, x in outcome.endings.items()}
    stats = EpisodeStats(
        metrics, {tag: ended * value for tag, value in summary.items()}, ended, diverged
    )

    anew = ended | ~counts
    state, first_observation = _restart(
        env, episodes.env_params, anew, state, observation, reset_key
    )
    episodes = episodes.replace(
        state=state,
        observation=first_observation,
        length=jnp.where(anew, 0, length),
        limit=jnp.where(ended, env.episode_steps or _NO_LIMIT, episodes.limit),
        total_reward=jnp.where(anew, 0.0, total_reward),
    )
    return episodes, Step(reward, observation, terminated, truncated, real), stats


def _restart(
    env: Env,
    env_params: ArrayTree,
    where: jax.Array,
    state: ArrayTree,
    observation: Observation,
    key: jax.Array,
) -> tuple[ArrayTree, Observation]:
    """Reset these rows.

    In a large batch, a few episodes end on nearly every step. A CPU then resets only those rows,
    where an accelerator resets them all in the same time.
    """
    count = len(where)
    if count <= _RESETS_AT_ONCE or has_accelerator() or not env.resets_any_rows:
        return replace_rows(where, (state, observation), lambda: env.reset(env_params, key, state))

    # The last group is filled with a row past the end, whose results are dropped.
    size = min(max(count // 64, 8), _RESETS_AT_ONCE)
    (ended,) = jnp.nonzero(where, size=count + size, fill_value=count)

    def reset_group(
        index: jax.Array, old: tuple[ArrayTree, Observation]
    ) -> tuple[ArrayTree, Observation]:
        rows = jax.lax.dynamic_slice_in_dim(ended, index * size, size)
        params, last = jax.tree.map(
            lambda x: jnp.take(x, rows, 0, mode="clip"), (env_params, old[0])
        )
        new = env.reset(params, jax.random.fold_in(key, index), last)
        return jax.tree.map(lambda x, y: x.at[rows].set(y, mode="drop"), old, new)

    groups = -(-where.sum() // size)
    return jax.lax.fori_loop(0, groups, reset_group, (state, observation))


def _all_finite(tree: ArrayTree) -> jax.Array:
    finite = [jnp.isfinite(x).reshape(len(x), -1).all(axis=1) for x in jax.tree.leaves(tree)]
    return functools.reduce(jnp.logical_and, finite)


def replace_rows(where: jax.Array, old: T, make_new: Callable[[], T]) -> T:
    """Take new rows where that is true, and skip `make_new` if it is true nowhere.

    The branch also keeps XLA from compiling all that `where` depends on into each leaf's kernel.
    """

    def choose(new: jax.Array, old: jax.Array) -> jax.Array:
        return jnp.where(where.reshape(-1, *[1] * (old.ndim - 1)), new, old)

    return jax.lax.cond(where.any(), lambda: jax.tree.map(choose, make_new(), old), lambda: old)
