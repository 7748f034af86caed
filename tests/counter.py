"""An environment simple enough to work out by hand, and a learner for it."""

import functools

import jax
import jax.numpy as jnp

from jaxrl_loco import Networks
from jaxrl_loco.core.env import Env, Outcome
from jaxrl_loco.core.learner import Setup
from jaxrl_loco.core.rollout import Actors, unroll
from jaxrl_loco.networks.spaces import Space


class Counter(Env):
    """Shows the steps since its reset. Pays 1, less the action's squared distance from `goal`."""

    def __init__(self, episode_steps=4, falls_at=None, goal=None):
        self.episode_steps, self.falls_at, self.goal = episode_steps, falls_at, goal
        self.observation_spaces, self.action_space = {"count": Space(1)}, Space(1)

    def reset(self, env_params, key, last=None):
        return jnp.zeros_like(env_params), {"count": jnp.zeros_like(env_params)[:, None]}

    def step(self, env_params, state, action, key):
        count, never = state + 1, jnp.zeros(len(state), bool)
        miss = jnp.zeros_like(count) if self.goal is None else jnp.square(action[:, 0] - self.goal)
        fell = never if self.falls_at is None else count == self.falls_at
        return count, Outcome({"count": count[:, None]}, 1 - miss, fell, never, {})


class Lesson:
    """A learner with linear networks, and its first state."""

    def __init__(self, algorithm, env, envs=1, **networks):
        linear = {"actor_sizes": (), "critic_sizes": (), "symmetric": False}
        config = Networks(**linear | networks)
        config, key = algorithm.complete(config), jax.random.key(0)
        spaces = env.observation_spaces, env.action_space
        self.learner = algorithm.over(500_000).learner(
            Setup(config, *spaces, envs, 1, lambda tree: tree)
        )
        self.actor = actor = self.learner.actor
        fixed = env, actor, self.learner.explore, algorithm.rollout_steps
        self.unroll = jax.jit(functools.partial(unroll, *fixed, acting=algorithm.acting))
        self.update = jax.jit(self.learner.update)
        self.actors = Actors.begin(env, actor, jnp.zeros(envs), key)
        agent = jax.jit(self.learner.new_agent)(key)
        self.state = self.learner.init(
            agent, lambda: self.unroll(agent.actor, self.actors, key)[1].transitions
        )
        self.iteration = 0

    def collect(self):
        key = jax.random.key(self.iteration)
        self.actors, rollout = self.unroll(self.state.agent.actor, self.actors, key)
        return rollout

    def batch(self, state, rollout):
        values = self.learner.values(state.agent, state.critic_memory, rollout)
        return self.learner.batch(state, rollout, values, self.learner.config.gamma)

    def best_action(self):
        weights, memory = self.state.agent.actor, self.actor.first_memory()
        return self.actor.step(weights, memory, {"count": jnp.zeros(1)}, True).policy.mode()[0]

    def learn(self, steps=0.0):
        self.transitions, key = self.collect().transitions, jax.random.key(1000 + self.iteration)
        self.state, metrics = self.update(self.state, self.transitions, steps, key)
        self.iteration += 1
        return metrics


def linear(weights, slope, intercept):
    output = {"kernel": jnp.full((1, 1), slope, float), "bias": jnp.full(1, intercept, float)}
    return weights.replace(params={**weights.params, "output": output})
