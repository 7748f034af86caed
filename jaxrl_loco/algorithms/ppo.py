"""Proximal policy optimisation (Schulman et al., 2017)."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree

from jaxrl_loco.algorithms.algorithm import Agent, Metrics, Transition
from jaxrl_loco.algorithms.returns import gae
from jaxrl_loco.algorithms.schedules import adapt_kl_coefficient, adapt_learning_rate, linear_decay
from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.networks.actor_critic import Actor, Critic, Weights
from jaxrl_loco.networks.distributions import Gaussian
from jaxrl_loco.networks.normaliser import DeviceMean
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.networks.torsos import Memory


@settings
class PPO:
    rollout_steps: int = setting(12, "Steps of each environment in an iteration.", at_least=1)
    epochs: int = setting(4, "Passes over the data in an iteration.", at_least=1, at_most=1000)
    minibatches: int = setting(4, "Gradient steps in an epoch.", at_least=1)
    gamma: float = setting(0.96, "The discount.", at_least=0, at_most=1)
    lam: float = setting(0.8, "The decay of the advantage's trace.", at_least=0, at_most=1)
    clip: float = setting(0.2, "The surrogate is flat once the ratio is this far from 1.", above=0)
    value_clip: float | None = setting(
        None, "The same for the critic's change, in its own units; None is no limit.", above=0
    )
    value_weight: float = setting(1.0, "The weight of the critic's loss.", at_least=0)
    entropy_weight: float = setting(0.003, "The bonus for a noisy policy.", at_least=0)
    kl_penalty: float = setting(0.0, "The KL penalty's first coefficient; 0 is none.", at_least=0)
    kl_target: float = setting(
        0.02, "The KL that the penalty and the kl schedules aim at.", above=0
    )
    max_gradient_norm: float = setting(1.0, "Longer gradients are scaled down to this.", above=0)
    learning_rate: float = setting(3e-3, "Adam's step size at the start.", above=0, at_most=1)
    schedule: Literal["constant", "linear", "kl_minibatch", "kl_epoch"] = setting(
        "linear", "How the learning rate changes. The kl ones adapt it that often."
    )
    decay_steps: int = setting(500_000, "Environment steps that a linear decay takes.", at_least=1)
    decay_to: float = setting(0.1, "The share of the rate left after that.", at_least=0, at_most=1)

    @property
    def rollouts_ahead(self) -> int:
        """How far the collector may run ahead of the learner."""
        return 0

    @property
    def rollouts_held(self) -> int:
        return 1

    def learner(self, actor: Actor, critic: Critic, device_mean: DeviceMean) -> "PPOLearner":
        return PPOLearner(self, actor, critic, device_mean)


class Decision(struct.PyTreeNode):
    policy: Gaussian  # the behaviour policy
    sample: jax.Array


class Batch(struct.PyTreeNode):
    """Transitions, with all that the loss holds fixed."""

    observation: Observation
    memory: Memory
    start: jax.Array
    sample: jax.Array
    anchor: Gaussian  # the policy to stay near
    anchor_log_prob: jax.Array  # the ratio's denominator
    advantage: jax.Array
    value: jax.Array
    value_target: jax.Array


class PPOState(struct.PyTreeNode):
    agent: Agent
    optimiser: optax.OptState
    learning_rate: jax.Array
    kl_coefficient: jax.Array


class PPOLearner:
    """A `Learner`."""

    def __init__(self, config: PPO, actor: Actor, critic: Critic, device_mean: DeviceMean) -> None:
        self.config, self.actor, self.critic, self.device_mean = config, actor, critic, device_mean
        self._optimiser = optax.chain(
            optax.clip_by_global_norm(config.max_gradient_norm), optax.scale_by_adam()
        )

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> PPOState:
        rate, coefficient = (
            jnp.float32(self.config.learning_rate),
            jnp.float32(self.config.kl_penalty),
        )
        return PPOState(agent, self._optimiser.init(_flatten(agent)[0]), rate, coefficient)

    def act(
        self,
        actor: Weights,
        memory: Memory,
        observation: Observation,
        start: jax.Array,
        key: jax.Array,
    ) -> tuple[Memory, jax.Array, Decision]:
        memory, policy = self.actor(actor, memory, observation, start)
        sample = policy.sample(key)
        return memory, policy.action(sample), Decision(policy, sample)

    def update(
        self, state: Any, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        return self.improve(state, self.batch(state, rollout), steps, key)

    def batch(self, state: Any, rollout: Transition) -> Batch:
        config, behaviour, sample = self.config, rollout.decision.policy, rollout.decision.sample
        values, next_values = self.values(state.agent, rollout)
        advantages, targets = gae(
            rollout.reward, values, next_values, rollout.terminated, rollout.truncated,
            gamma=config.gamma, lam=config.lam,
        )  # fmt: skip
        return Batch(
            rollout.observation, rollout.memory, rollout.start, sample,
            behaviour, behaviour.log_prob(sample), advantages, values, targets,
        )  # fmt: skip

    def values(self, agent: Agent, rollout: Transition) -> tuple[jax.Array, jax.Array]:
        """The learner's own values of each step's observation, and of its true successor."""
        now, after = (
            agent.returns.denormalise(self.critic(agent.critic, observation))
            for observation in (rollout.observation, rollout.next_observation)
        )
        return now, after

    def loss(
        self, agent: Agent, batch: Batch, kl_coefficient: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The clipped surrogate, the critic's error, the entropy bonus and the KL penalty."""
        config = self.config
        _, policy = self.actor(agent.actor, batch.memory, batch.observation, batch.start)
        ratio = jnp.exp(policy.log_prob(batch.sample) - batch.anchor_log_prob)
        clipped = jnp.clip(ratio, 1 - config.clip, 1 + config.clip)
        policy_loss = -jnp.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()

        value = self.critic(agent.critic, batch.observation)
        error = jnp.square(value - batch.value_target)
        if config.value_clip is not None:
            near = jnp.clip(value, batch.value - config.value_clip, batch.value + config.value_clip)
            error = jnp.maximum(error, jnp.square(near - batch.value_target))
        value_loss = 0.5 * error.mean()

        entropy, kl = policy.entropy().mean(), batch.anchor.kl(policy).mean()
        total = policy_loss + config.value_weight * value_loss
        total += kl_coefficient * kl - config.entropy_weight * entropy
        return total, {
            "loss/total": total,
            "loss/policy": policy_loss,
            "loss/value": value_loss,
            "policy/entropy": entropy,
            "policy/kl": kl,
            "policy/clip_fraction": jnp.mean(ratio != clipped),
        }

    def improve(
        self, state: Any, batch: Batch, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        """Run the epochs on a batch [T, B, ...] whose values are in units of reward."""
        config, agent = self.config, state.agent
        returns = self.critic.adapt_returns(agent.returns, batch.value_target, self.device_mean)
        batch = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), batch).replace(
            advantage=self._standardise(batch.advantage.ravel()),
            value=agent.returns.normalise(batch.value.ravel()),  # the critic's output, as it was
            value_target=returns.normalise(batch.value_target.ravel()),
        )
        state = state.replace(agent=agent.replace(returns=returns))
        if config.schedule == "linear":
            share = linear_decay(steps, config.decay_steps, config.decay_to)
            state = state.replace(learning_rate=share * config.learning_rate)

        # One sort shuffles. `jax.random.permutation` takes several, to break the rarest of ties.
        orders = jnp.argsort(jax.random.bits(key, (config.epochs, len(batch.advantage))))
        state, history = jax.lax.scan(
            lambda state, order: self._epoch(state, batch, order), state, orders
        )
        metrics = jax.tree.map(jnp.mean, history)
        metrics["policy/kl_coefficient"] = state.kl_coefficient

        # The input normalisers move only now, so that the epochs saw the policy that acted.
        agent = state.agent.replace(
            actor=self.actor.adapt(state.agent.actor, batch.observation, self.device_mean),
            critic=self.critic.adapt(state.agent.critic, batch.observation, self.device_mean),
        )
        kl = history["policy/kl"][-1].mean()
        coefficient = adapt_kl_coefficient(state.kl_coefficient, kl, config.kl_target)
        return state.replace(agent=agent, kl_coefficient=coefficient), metrics

    def _epoch(self, state: PPOState, batch: Batch, order: jax.Array) -> tuple[PPOState, Metrics]:
        def take(state: PPOState, rows: jax.Array) -> tuple[PPOState, Metrics]:
            return self.descend(state, jax.tree.map(lambda x: x[rows], batch))

        state, metrics = jax.lax.scan(take, state, order.reshape(self.config.minibatches, -1))
        return self._adapt_rate("kl_epoch", state, metrics), metrics

    def descend(self, state: PPOState, minibatch: Batch) -> tuple[PPOState, Metrics]:
        """One gradient step."""
        params, with_params = _flatten(state.agent)

        def loss(params: jax.Array) -> tuple[jax.Array, Metrics]:
            return self.loss(with_params(params), minibatch, state.kl_coefficient)

        gradient, metrics = self.device_mean(jax.grad(loss, has_aux=True)(params))
        direction, optimiser = self._optimiser.update(gradient, state.optimiser)
        agent = with_params(params - state.learning_rate * direction)
        metrics["optimiser/learning_rate"] = state.learning_rate
        metrics["optimiser/gradient_norm"] = jnp.linalg.norm(gradient)
        state = state.replace(agent=agent, optimiser=optimiser)
        return self._adapt_rate("kl_minibatch", state, metrics), metrics

    def _adapt_rate(self, schedule: str, state: PPOState, metrics: Metrics) -> PPOState:
        if self.config.schedule != schedule:
            return state
        kl = metrics["policy/kl"].mean()
        rate = adapt_learning_rate(state.learning_rate, kl, self.config.kl_target)
        return state.replace(learning_rate=rate)

    def _standardise(self, x: jax.Array) -> jax.Array:
        centred = x - self.device_mean(x.mean())
        return centred * jax.lax.rsqrt(self.device_mean(jnp.square(centred).mean()) + 1e-12)


def _flatten(agent: Agent) -> tuple[jax.Array, Callable[[jax.Array], Agent]]:
    """All parameters in one vector, for one optimiser kernel and one all-reduce; and back."""
    vector, unravel = ravel_pytree((agent.actor.params, agent.critic.params))

    def with_params(vector: jax.Array) -> Agent:
        actor, critic = unravel(vector)
        return agent.replace(
            actor=agent.actor.replace(params=actor), critic=agent.critic.replace(params=critic)
        )

    return vector, with_params
