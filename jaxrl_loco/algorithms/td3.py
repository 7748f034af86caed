"""Twin delayed deterministic policy gradients (Fujimoto et al., 2018)."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxrl_loco.algorithms.off_policy import OffPolicy, OffPolicyLearner
from jaxrl_loco.algorithms.replay import Sample
from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.core.learner import Metrics, Setup
from jaxrl_loco.networks.actor_critic import ActorOutput, Weights
from jaxrl_loco.networks.distributions import Policy
from jaxrl_loco.networks.normaliser import real_mean
from jaxrl_loco.networks.settings import Networks


@settings
class TD3(OffPolicy):
    exploration: tuple[float, float] = setting(
        (0.1, 0.4), "Noise std range, spread evenly over environments.", at_least=0
    )
    smoothing: float = setting(0.1, "Target policy noise std.", at_least=0)
    smoothing_limit: float = setting(0.3, "Target policy noise clip.", at_least=0)

    def complete(self, networks: Networks) -> Networks:
        return networks.defaulting_to("tanh", varying_std=False)

    def ignored(self, networks: Networks) -> Ignored:
        noise = dict.fromkeys(
            ("networks.initial_std", "networks.varying_std"), "TD3's noise is algorithm.exploration"
        )
        return super().ignored(networks) | noise

    def learner(self, setup: Setup) -> "TD3Learner":
        return TD3Learner(self, setup)


class TD3Learner(OffPolicyLearner):
    config: TD3

    def explore(self, output: ActorOutput, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        action = output.policy.mode()
        deviation = jnp.linspace(*self.config.exploration, len(action))[:, None]
        action = self._limited(action + deviation * jax.random.normal(key, action.shape))
        return action, action

    def next_action(self, state: Any, policy: Policy, key: jax.Array) -> tuple[jax.Array, Any]:
        action = policy.mode()
        limit = self.config.smoothing_limit
        noise = self.config.smoothing * jax.random.normal(key, action.shape)
        return self._limited(action + jnp.clip(noise, -limit, limit)), 0.0

    def improve_actor(
        self, state: Any, batch: Sample, rate: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        def actor_loss(actor: Weights) -> tuple[jax.Array, Metrics]:
            action = self.policy(actor, batch.observation, key).mode()
            loss = -real_mean(self.value(state.agent.critic, batch.observation, action), batch.real)
            return loss, {"loss/policy": loss}

        return self.descend_actor(state, actor_loss, rate)

    def _limited(self, action: jax.Array) -> jax.Array:
        limit = self.setup.networks.tanh_limit
        return jnp.clip(action, -limit, limit)
