"""The one rollout, for every algorithm and environment."""

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.algorithms.algorithm import Learner, Transition
from jaxrl_loco.envs.env import Env
from jaxrl_loco.envs.episodes import Episodes, Tally, advance
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.networks.torsos import Memory


class Actors(struct.PyTreeNode):
    """All that one rollout hands to the next."""

    episodes: Episodes
    memory: Memory


class Rollout(struct.PyTreeNode):
    transitions: Transition  # [T, B, ...]
    tally: Tally  # [B], summed over time


def unroll(
    env: Env, learner: Learner, steps: int, weights: Weights, actors: Actors, key: jax.Array
) -> tuple[Actors, Rollout]:
    def step(actors: Actors, keys: jax.Array) -> tuple[Actors, tuple[Transition, Tally]]:
        observation, start = actors.episodes.observation, actors.episodes.length == 0
        memory, action, decision = learner.act(weights, actors.memory, observation, start, keys[0])
        episodes, result, tally = advance(env, actors.episodes, action, keys[1])
        transition = Transition(
            observation=observation,
            memory=actors.memory,
            start=start,
            decision=decision,
            **vars(result),
        )
        return Actors(episodes, memory), (transition, tally)

    tallies: Tally
    transitions: Transition
    actors, (transitions, tallies) = jax.lax.scan(step, actors, jax.random.split(key, (steps, 2)))
    return actors, Rollout(transitions, jax.tree.map(lambda x: x.sum(0, jnp.float32), tallies))
