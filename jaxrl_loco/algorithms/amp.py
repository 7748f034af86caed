"""Adversarial motion priors (Peng et al., 2021), on APPO.

A discriminator D learns to give 1 for the examples' pairs of states, and -1 for the policy's:

    L = E_example[(D - 1)^2] + E_policy[(D + 1)^2] + penalty / 2 E_example[|grad D|^2]
    r_style = max(0, 1 - (D - 1)^2 / 4)
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from chex import ArrayTree

from jaxrl_loco.algorithms.appo import APPO, APPOLearner, APPOState
from jaxrl_loco.algorithms.optimiser import Adam
from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.core.learner import Agent, Metrics, Setup, Transition
from jaxrl_loco.networks.actor_critic import Critic, Weights
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.networks.spaces import Space

_LEAST_SPREAD = 0.1  # of a feature that the examples hardly vary


@settings
class AMP(APPO):
    style_group: str = setting("style", "The discriminator's observation group.")
    style_weight: float = setting(0.06, "Maximum style reward per step.", at_least=0)
    discriminator_sizes: tuple[int, ...] = setting(
        (128, 64), "Hidden layers.", at_least=1, at_most=8192
    )
    discriminator_rate: float = setting(1e-3, "Learning rate.", above=0, at_most=1)
    discriminator_steps: int = setting(4, "Gradient steps per iteration.", at_least=1, at_most=1000)
    discriminator_batch: int = setting(
        256,
        "Expert transitions per step and device, and as many of the policy's.",
        at_least=1,
        at_most=2**17,
    )
    gradient_penalty: float = setting(10.0, "Its weight, on expert samples.", at_least=0)

    def auxiliary_inputs(self) -> tuple[str, ...]:
        return (self.style_group,)

    def learner(self, setup: Setup) -> "AMPLearner":
        return AMPLearner(self, setup)


class AMPState(APPOState):
    """The discriminator is the agent's `auxiliary` network."""

    discriminator_optimiser: optax.OptState


class AMPLearner(APPOLearner):
    config: AMP

    def __init__(self, config: AMP, setup: Setup) -> None:
        super().__init__(config, setup)
        assert setup.examples
        examples = setup.examples(config.style_group)
        self._mean = examples.mean(axis=(0, 1))
        self._spread = examples.std(axis=(0, 1)) + _LEAST_SPREAD
        self._examples = self._pairs(examples[:, 0], examples[:, 1])
        networks = Networks(critic_sizes=config.discriminator_sizes, normalise_observations=False)
        self._discriminator = Critic(networks, {"pair": Space(self._examples.shape[1])})
        self._discriminator_adam = Adam(config.max_gradient_norm, setup.device_mean)

    def new_agent(self, key: jax.Array) -> Agent:
        discriminator = self._discriminator.init(jax.random.fold_in(key, 2))
        return super().new_agent(key).replace(auxiliary=discriminator)

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> AMPState:
        optimiser = self._discriminator_adam.init(agent.auxiliary.params)
        return AMPState(
            **vars(super().init(agent, rollout_shapes)), discriminator_optimiser=optimiser
        )

    def update(
        self, state: Any, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        config = self.config
        group = config.style_group
        pairs = self._pairs(rollout.observation[group], rollout.next_observation[group])
        style = style_reward(self._score(state.agent.auxiliary, pairs)).reshape(
            rollout.reward.shape
        )

        policy_key, own_key = jax.random.split(key)
        rewarded = rollout.replace(reward=rollout.reward + config.style_weight * style)
        state, metrics = super().update(state, rewarded, steps, policy_key)
        state, history = jax.lax.scan(
            lambda state, key: self._discriminate(state, pairs, key),
            state,
            jax.random.split(own_key, config.discriminator_steps),
        )
        metrics["amp/style"] = self.device_mean(style.mean())
        return state, metrics | jax.tree.map(jnp.mean, history)

    def _discriminate(
        self, state: AMPState, pairs: jax.Array, key: jax.Array
    ) -> tuple[AMPState, Metrics]:
        """One gradient step."""
        config = self.config
        example_key, policy_key = jax.random.split(key)
        examples = jax.random.choice(example_key, self._examples, (config.discriminator_batch,))
        own = jax.random.choice(policy_key, pairs, (config.discriminator_batch,))

        def loss(params: ArrayTree) -> tuple[jax.Array, Metrics]:
            weights = state.agent.auxiliary.replace(params=params)
            of_examples, slope = jax.vjp(lambda x: self._score(weights, x), examples)
            of_policy = self._score(weights, own)
            error = jnp.square(of_examples - 1).mean() + jnp.square(of_policy + 1).mean()
            steepness = jnp.square(slope(jnp.ones_like(of_examples))[0]).sum(axis=-1).mean()
            scores = {"amp/example_score": of_examples.mean(), "amp/policy_score": of_policy.mean()}
            return error + config.gradient_penalty / 2 * steepness, scores

        params, optimiser, metrics = self._discriminator_adam.step(
            loss,
            state.agent.auxiliary.params,
            state.discriminator_optimiser,
            jnp.float32(config.discriminator_rate),
        )
        state = state.replace(
            agent=state.agent.replace(auxiliary=state.agent.auxiliary.replace(params=params)),
            discriminator_optimiser=optimiser,
        )
        return state, {tag: x for tag, x in metrics.items() if tag.startswith("amp/")}

    def _pairs(self, before: Any, after: Any) -> jax.Array:
        """[N, 2 size], standardised by the examples."""
        pairs = (jnp.stack([before, after], axis=-2) - self._mean) / self._spread
        return pairs.reshape(-1, 2 * len(self._mean))

    def _score(self, weights: Weights, pairs: jax.Array) -> jax.Array:
        memory = self._discriminator.first_memory()
        return self._discriminator(weights, memory, {"pair": pairs}, jnp.zeros(len(pairs), bool))[1]


def style_reward(score: jax.Array) -> jax.Array:
    return jnp.maximum(0, 1 - jnp.square(score - 1) / 4)
