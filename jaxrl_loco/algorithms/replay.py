"""A ring of each environment's latest steps, on the device, and n-step samples from it."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.core.learner import Transition
from jaxrl_loco.networks.spaces import Observation


class Experience(struct.PyTreeNode):
    """Consecutive steps of some environments, [T, B, ...]."""

    observation: Observation
    action: jax.Array
    reward: jax.Array
    next_observation: Observation
    terminated: jax.Array
    truncated: jax.Array
    real: jax.Array

    @classmethod
    def of(cls, rollout: Transition) -> Self:
        """From a rollout whose decisions are its actions."""
        real = jnp.ones(rollout.reward.shape, bool) if rollout.real is None else rollout.real
        return cls(
            rollout.observation, rollout.decision, rollout.reward, rollout.next_observation,
            rollout.terminated, rollout.truncated, real,
        )  # fmt: skip


class Sample(struct.PyTreeNode):
    """Leaves [N, ...]. The action's value is `reward + discount * V(next_observation)`."""

    observation: Observation
    action: jax.Array
    reward: jax.Array
    discount: jax.Array
    next_observation: Observation
    real: jax.Array


class Replay(struct.PyTreeNode):
    steps: Experience
    head: jax.Array  # [] the row to write next
    filled: jax.Array  # [] rows written, up to all of them

    @classmethod
    def empty(cls, like: Experience, rows: int) -> Self:
        steps = jax.tree.map(lambda x: jnp.zeros((rows, *x.shape[1:]), x.dtype), like)
        return cls(steps, jnp.int32(0), jnp.int32(0))

    @classmethod
    def full(cls, steps: Experience) -> Self:
        return cls(steps, jnp.int32(0), jnp.int32(len(steps.reward)))

    def add(self, new: Experience) -> Self:
        rows = len(self.steps.reward)
        added = len(new.reward)
        places = (self.head + jnp.arange(added)) % rows
        return self.replace(
            steps=jax.tree.map(lambda ring, x: ring.at[places].set(x), self.steps, new),
            head=(self.head + added) % rows,
            filled=jnp.minimum(self.filled + added, rows),
        )

    def sample(self, key: jax.Array, count: int, n_steps: int, gamma: float) -> Sample:
        envs = self.steps.reward.shape[1]
        age, env = jax.random.randint(key, (2, count), 0, jnp.array([[self.filled], [envs]]))
        return self.look_up(age, env, n_steps, gamma)

    def look_up(self, age: jax.Array, env: jax.Array, n_steps: int, gamma: float) -> Sample:
        """The steps this many rows older than the newest, each with up to `n_steps` of rewards.

        The sum stops early at an episode's end and at the newest row. Only after a fall is there
        no value to add to it.
        """
        steps = self.steps
        ahead = jnp.arange(n_steps)[:, None]
        rows = (self.head - 1 - age + ahead) % len(steps.reward)  # [n, N]
        ended = (steps.terminated[rows, env] | steps.truncated[rows, env])[:-1]
        follows = ~ended & steps.real[rows[1:], env] & (ahead[1:] <= age)
        taken = 1 + jnp.cumprod(follows, axis=0).sum(axis=0)
        first = rows[0]
        last = (rows[0] + taken - 1) % len(steps.reward)
        return Sample(
            observation=jax.tree.map(lambda x: x[first, env], steps.observation),
            action=steps.action[first, env],
            reward=jnp.where(ahead < taken, gamma**ahead * steps.reward[rows, env], 0).sum(axis=0),
            discount=jnp.where(steps.terminated[last, env], 0, gamma**taken),
            next_observation=jax.tree.map(lambda x: x[last, env], steps.next_observation),
            real=steps.real[first, env],
        )
