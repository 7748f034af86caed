"""An environment simple enough to work out by hand, and a learner for it."""

import functools

import jax
import jax.numpy as jnp

from jaxrl_loco import Networks
from jaxrl_loco.algorithms.algorithm import Agent
from jaxrl_loco.envs.env import Outcome
from jaxrl_loco.envs.episodes import begin
from jaxrl_loco.networks.actor_critic import Actor, Critic
from jaxrl_loco.networks.normaliser import Normaliser
from jaxrl_loco.networks.spaces import Space
from jaxrl_loco.training.rollout import Actors, unroll


class Counter:
    """Shows the steps since its reset. Pays 1, less the action's squared distance from `goal`."""

    def __init__(self, episode_steps=4, falls_at=None, goal=None):
        self.episode_steps, self.falls_at, self.goal = episode_steps, falls_at, goal
        self.observation_spaces, self.action_space = {"count": Space(1)}, Space(1)

    def reset(self, traits, key, last=None):
        return jnp.zeros_like(traits), {"count": jnp.zeros_like(traits)[:, None]}

    def step(self, traits, state, action, key):
        count, never = state + 1, jnp.zeros(len(state), bool)
        miss = jnp.zeros_like(count) if self.goal is None else jnp.square(action[:, 0] - self.goal)
        fell = never if self.falls_at is None else count == self.falls_at
        return count, Outcome({"count": count[:, None]}, 1 - miss, fell, never, {})


class Lesson:
    """A learner with linear networks, and its first state."""

    def __init__(self, algorithm, env, envs=1, **networks):
        linear = {"actor_sizes": (), "critic_sizes": (), "symmetric": False}
        config = Networks(("count",), ("count",), **linear, **networks)
        self.actor = Actor(config, env.observation_spaces, env.action_space)
        critic, key = Critic(config, env.observation_spaces), jax.random.key(0)
        self.learner = algorithm.learner(self.actor, critic, lambda tree: tree)
        self.unroll = jax.jit(functools.partial(unroll, env, self.learner, algorithm.rollout_steps))
        self.update = jax.jit(self.learner.update)
        self.actors = Actors(begin(env, jnp.zeros(envs), key), ())
        agent = Agent(self.actor.init(key), critic.init(key), Normaliser.create(()))
        self.state = self.learner.init(
            agent, lambda: self.unroll(agent.actor, self.actors, key)[1].transitions
        )
        self.iteration = 0

    def collect(self):
        key = jax.random.key(self.iteration)
        self.actors, rollout = self.unroll(self.state.agent.actor, self.actors, key)
        return rollout

    def learn(self, steps=0.0):
        self.transitions = self.collect().transitions
        self.state, metrics = self.update(self.state, self.transitions, steps, jax.random.key(0))
        self.iteration += 1
        return metrics


def linear(weights, slope, intercept):
    output = {"kernel": jnp.full((1, 1), slope, float), "bias": jnp.full(1, intercept, float)}
    return weights.replace(params={**weights.params, "output": output})
