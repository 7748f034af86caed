"""Soft actor-critic (Haarnoja et al., 2018), which tunes its own temperature."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

from jaxrl_loco.algorithms.off_policy import OffPolicy, OffPolicyLearner, OffPolicyState
from jaxrl_loco.algorithms.replay import Sample
from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.core.learner import Agent, Metrics, Setup, Transition
from jaxrl_loco.networks.actor_critic import ActorOutput, Weights
from jaxrl_loco.networks.distributions import Policy, std_metric
from jaxrl_loco.networks.normaliser import real_mean
from jaxrl_loco.networks.settings import Networks


@settings
class SAC(OffPolicy):
    initial_temperature: float = setting(0.01, "Initial entropy temperature.", above=0)
    target_entropy: float = setting(-0.5, "Target entropy per action dimension, nats.")

    def complete(self, networks: Networks) -> Networks:
        return networks.defaulting_to("tanh", varying_std=True)

    def learner(self, setup: Setup) -> "SACLearner":
        return SACLearner(self, setup)


class Temperature(struct.PyTreeNode):
    log: jax.Array
    optimiser: optax.OptState


class SACLearner(OffPolicyLearner):
    config: SAC

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> OffPolicyState:
        log = jnp.float32(np.log(self.config.initial_temperature))
        temperature = Temperature(log, self.adam.init(log))
        return super().init(agent, rollout_shapes).replace(temperature=temperature)

    def explore(self, output: ActorOutput, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        action = output.policy.action(output.policy.sample(key))
        return action, action

    def next_action(self, state: Any, policy: Policy, key: jax.Array) -> tuple[jax.Array, Any]:
        sample = policy.sample(key)
        return policy.action(sample), -jnp.exp(state.temperature.log) * policy.log_prob(sample)

    def improve_actor(
        self, state: Any, batch: Sample, rate: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        """Maximise Q(s, a) - temperature * log pi(a | s), and steer the entropy to its target."""
        temperature = jnp.exp(state.temperature.log)
        keys = jax.random.split(key)

        def actor_loss(actor: Weights) -> tuple[jax.Array, Metrics]:
            policy = self.policy(actor, batch.observation, keys[0])
            sample = policy.sample(keys[1])
            value = self.value(state.agent.critic, batch.observation, policy.action(sample))
            entropy = -real_mean(policy.log_prob(sample), batch.real)
            loss = -real_mean(value, batch.real) - temperature * entropy
            return loss, {"loss/policy": loss, "policy/entropy": entropy} | std_metric(
                policy, batch.real
            )

        state, metrics = self.descend_actor(state, actor_loss, rate)
        excess = metrics["policy/entropy"] - self.config.target_entropy * self.setup.actions.size
        log, optimiser, _ = self.adam.step(
            lambda log: (log * excess, {}), state.temperature.log, state.temperature.optimiser, rate
        )
        metrics["policy/temperature"] = temperature
        return state.replace(temperature=Temperature(log, optimiser)), metrics
