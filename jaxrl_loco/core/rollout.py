"""The one rollout, for every algorithm and environment."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.env import Env
from jaxrl_loco.core.episodes import Episodes, EpisodeStats, advance, begin
from jaxrl_loco.core.learner import Transition
from jaxrl_loco.networks.actor_critic import TAUGHT, Actor, ActorOutput, Weights
from jaxrl_loco.networks.memory import Memory

# From what the actor thought, and a key, to the action and the decision to keep.
Choose = Callable[[ActorOutput, jax.Array], tuple[jax.Array, ArrayTree]]


class Acting(NamedTuple):
    """How an algorithm has its actors act."""

    noise_steps: int = 1  # for which each draw of exploration noise is held
    teacher_share: float = 0.0  # of the actors, who read the truth in place of their estimate


_PLAINLY = Acting()


class Actors(struct.PyTreeNode):
    """All that one rollout hands to the next."""

    episodes: Episodes
    memory: Memory

    @classmethod
    def begin(
        cls, env: Env, actor: Actor, env_params: ArrayTree, key: jax.Array, staggered: bool = True
    ) -> "Actors":
        episodes = begin(env, env_params, key, staggered)
        return cls(episodes, actor.first_memory(len(episodes.length)))


class Rollout(struct.PyTreeNode):
    transitions: Transition  # [T, B, ...]
    stats: EpisodeStats  # [B], summed over time


def unroll(
    env: Env,
    actor: Actor,
    choose: Choose,
    steps: int,
    weights: Weights,
    actors: Actors,
    key: jax.Array,
    acting: Acting = _PLAINLY,
) -> tuple[Actors, Rollout]:
    def step(actors: Actors, keys: jax.Array) -> tuple[Actors, tuple[Transition, EpisodeStats]]:
        observation = actors.episodes.observation
        start = actors.episodes.length == 0
        if acting.teacher_share:
            is_taught = jnp.arange(len(start)) < acting.teacher_share * len(start)
            observation = observation | {TAUGHT: is_taught}
        output = actor.step(weights, actors.memory, observation, start)
        action, decision = choose(output, keys[0])
        episodes, result, stats = advance(env, actors.episodes, action, keys[1])
        transition = Transition(
            observation=observation,
            memory=actors.memory,
            start=start,
            decision=decision,
            **vars(result),
        )
        return Actors(episodes, output.memory), (transition, stats)

    keys = jax.random.split(key, (steps, 2))
    keys = keys.at[:, 0].set(keys[:: acting.noise_steps, 0].repeat(acting.noise_steps, 0)[:steps])
    all_stats: EpisodeStats
    transitions: Transition
    actors, (transitions, all_stats) = jax.lax.scan(step, actors, keys)
    return actors, Rollout(transitions, jax.tree.map(lambda x: x.sum(0, jnp.float32), all_stats))
