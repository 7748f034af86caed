"""The one rollout, for every algorithm and environment."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.algorithms.algorithm import Transition
from jaxrl_loco.envs.env import Env
from jaxrl_loco.envs.episodes import Episodes, Tally, advance, begin
from jaxrl_loco.networks.actor_critic import Actor, Thought, Weights
from jaxrl_loco.networks.memory import Memory

# From what the actor thought, and a key, to the action and the decision to keep.
Choose = Callable[[Thought, jax.Array], tuple[jax.Array, Any]]


class Actors(struct.PyTreeNode):
    """All that one rollout hands to the next."""

    episodes: Episodes
    memory: Memory

    @classmethod
    def begin(cls, env: Env, actor: Actor, traits: Any, key: jax.Array) -> "Actors":
        episodes = begin(env, traits, key)
        return cls(episodes, actor.first_memory(len(episodes.length)))


class Rollout(struct.PyTreeNode):
    transitions: Transition  # [T, B, ...]
    tally: Tally  # [B], summed over time


def unroll(
    env: Env,
    actor: Actor,
    choose: Choose,
    steps: int,
    weights: Weights,
    actors: Actors,
    key: jax.Array,
) -> tuple[Actors, Rollout]:
    def step(actors: Actors, keys: jax.Array) -> tuple[Actors, tuple[Transition, Tally]]:
        observation, start = actors.episodes.observation, actors.episodes.length == 0
        thought = actor.step(weights, actors.memory, observation, start)
        action, decision = choose(thought, keys[0])
        episodes, result, tally = advance(env, actors.episodes, action, keys[1])
        transition = Transition(
            observation=observation,
            memory=actors.memory,
            start=start,
            decision=decision,
            **vars(result),
        )
        return Actors(episodes, thought.memory), (transition, tally)

    tallies: Tally
    transitions: Transition
    actors, (transitions, tallies) = jax.lax.scan(step, actors, jax.random.split(key, (steps, 2)))
    return actors, Rollout(transitions, jax.tree.map(lambda x: x.sum(0, jnp.float32), tallies))
