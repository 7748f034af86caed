"""A ring of each environment's latest steps, on the device, and n-step samples from it."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.core.learner import Transition
from jaxrl_loco.networks.memory import Memory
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
    memory: Memory | None = None  # the actor's before each step, if it has one

    @classmethod
    def of(cls, rollout: Transition) -> Self:
        """From a rollout whose decisions are its actions."""
        real = jnp.ones(rollout.reward.shape, bool) if rollout.real is None else rollout.real
        return cls(
            rollout.observation, rollout.decision, rollout.reward, rollout.next_observation,
            rollout.terminated, rollout.truncated, real,
            rollout.memory if rollout.memory.size else None,
        )  # fmt: skip


class Recall(NamedTuple):
    steps: int  # that networks with a memory are run through
    memory_size: int  # the actor's


class Recalled(struct.PyTreeNode):
    """An observation with those that led to it, for networks that have a memory. It comes last."""

    observations: Observation  # [N, L, ...]
    start: jax.Array  # [N, L] bool: memories are empty before this step
    memory: Memory  # [N, M]: the actor's before the first, as it was when it acted


Seen = Observation | Recalled


class Sample(struct.PyTreeNode):
    """Leaves [N, ...]. The action's value is `reward + discount * V(next_observation)`."""

    observation: Seen
    action: jax.Array
    reward: jax.Array
    discount: jax.Array
    next_observation: Seen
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

    def sample(
        self, key: jax.Array, count: int, n_steps: int, gamma: float, recall: Recall | None = None
    ) -> Sample:
        envs = self.steps.reward.shape[1]
        age, env = jax.random.randint(key, (2, count), 0, jnp.array([[self.filled], [envs]]))
        return self.look_up(age, env, n_steps, gamma, recall)

    def look_up(
        self,
        age: jax.Array,
        env: jax.Array,
        n_steps: int,
        gamma: float,
        recall: Recall | None = None,
    ) -> Sample:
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
        sample = Sample(
            observation=jax.tree.map(lambda x: x[first, env], steps.observation),
            action=steps.action[first, env],
            reward=jnp.where(ahead < taken, gamma**ahead * steps.reward[rows, env], 0).sum(axis=0),
            discount=jnp.where(steps.terminated[last, env], 0, gamma**taken),
            next_observation=jax.tree.map(lambda x: x[last, env], steps.next_observation),
            real=steps.real[first, env],
        )
        if recall is None:
            return sample
        before = self._leading_to(age + 1 - taken, env, recall)
        after = Recalled(
            jax.tree.map(
                lambda x, y: jnp.concatenate([x, y[:, None]], axis=1),
                before.observations,
                sample.next_observation,
            ),
            jnp.pad(before.start, ((0, 0), (0, 1))),
            before.memory,
        )
        return sample.replace(
            observation=self._leading_to(age, env, recall), next_observation=after
        )

    def _leading_to(self, age: jax.Array, env: jax.Array, recall: Recall) -> Recalled:
        """Rows from before the oldest are of no use, so a memory starts empty at that one."""
        steps = self.steps
        ages = age[:, None] + jnp.arange(recall.steps, -1, -1)
        at = (self.head - 1 - ages) % len(steps.reward), env[:, None]
        has_ended = (
            steps.terminated[at] | steps.truncated[at] | ~steps.real[at] | (ages >= self.filled)
        )
        memory = jnp.zeros((len(age), recall.memory_size))
        if steps.memory is not None:
            memory = steps.memory[at[0][:, 1], env]
        observations = jax.tree.map(lambda x: x[at[0][:, 1:], at[1]], steps.observation)
        return Recalled(observations, has_ended[:, :-1], memory)
