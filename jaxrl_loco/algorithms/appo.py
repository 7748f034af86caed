"""Asynchronous PPO: IMPALA's V-trace (Espeholt et al., 2018), IMPACT's ratio (Luo et al., 2020).

A rollout comes from a *behaviour* policy a few updates old. A *target* policy, which follows the
learner, stands between that and the policy being trained. V-trace estimates the target policy's
advantages, and PPO's clipped surrogate takes the ratio

    min(behaviour / target, cap) * policy / behaviour  =  policy / max(target, behaviour / cap)

So APPO is PPO with other advantages and another denominator, and shares all the rest.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import ArrayLike

from jaxrl_loco.algorithms.chunks import map_chunks
from jaxrl_loco.algorithms.ppo import PPO, Batch, PPOLearner, PPOState, Values
from jaxrl_loco.algorithms.returns import vtrace
from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.core.learner import Agent, Metrics, Setup, Transition
from jaxrl_loco.networks.memory import Memory


@settings
class APPO(PPO):
    lag: int = setting(1, "Policy lag, in rollouts; 0 is synchronous.", at_least=0, at_most=16)
    window: int = setting(
        1, "Recent rollouts that each update learns from.", at_least=1, at_most=64
    )
    tau: float = setting(1.0, "Target policy's Polyak coefficient.", above=0, at_most=1)
    target_every: int = setting(1, "Updates per target update.", at_least=1, at_most=10**6)
    ratio_cap: float = setting(1.0, "Cap on the behaviour / target ratio; IMPACT's is 2.", above=0)
    rho_max: float = setting(1.0, "V-trace's importance weight cap.", above=0)
    c_max: float = setting(1.0, "V-trace's cap on the trace.", above=0)

    @property
    def rollouts_ahead(self) -> int:
        return self.lag

    @property
    def rollouts_held(self) -> int:
        return self.lag + self.window

    def learner(self, setup: Setup) -> "APPOLearner":
        return APPOLearner(self, setup)


class APPOState(PPOState):
    target: Any  # the target policy's parameters; it shares the actor's normaliser
    recent: tuple[tuple[Transition, Memory], ...]  # the rest of the window, newest first
    updates: jax.Array


class APPOLearner(PPOLearner):
    config: APPO

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> APPOState:
        state = super().init(agent, rollout_shapes)
        blanks = (optax.tree.zeros_like(rollout_shapes()) for _ in range(self.config.window - 1))
        recent = tuple((blank, state.critic_memory) for blank in blanks)
        return APPOState(
            **vars(state), target=agent.actor.params, recent=recent, updates=jnp.int32(0)
        )

    def update(
        self, state: APPOState, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[APPOState, Metrics]:
        config = self.config
        newest = (rollout, state.critic_memory)
        # Until the window has filled, the first rollout stands in for those before it.
        held = (newest, *(optax.tree.where(state.updates == 0, newest, x) for x in state.recent))
        rollouts, memories = zip(*held, strict=True)
        window = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *rollouts)
        state = state.replace(critic_memory=jnp.concatenate(memories))
        state, metrics = super().update(state, window, steps, key)

        updates = state.updates + 1
        tau = jnp.where(updates % config.target_every == 0, config.tau, 0.0)
        return state.replace(
            target=optax.incremental_update(state.agent.actor.params, state.target, tau),
            recent=held[:-1],
            critic_memory=state.critic_memory[: self.setup.envs],
            updates=updates,
        ), metrics

    def batch(
        self, state: APPOState, rollout: Transition, values: Values, gamma: ArrayLike
    ) -> Batch:
        """The values are the learner's. Any as stale as the rollout would make it diverge."""
        config = self.config
        behaviour = rollout.decision.policy
        sample = rollout.decision.sample
        weights = state.agent.actor.replace(params=state.target)
        target = map_chunks(
            lambda x: self.actor(weights, x.memory[0], x.observation, x.start).policy, rollout
        )
        log_target = target.log_prob(sample)
        log_behaviour = behaviour.log_prob(sample)
        advantages, value_targets = vtrace(
            rollout.reward, values.now, values.after, rollout.terminated, rollout.truncated,
            log_rhos=log_target - log_behaviour,
            gamma=gamma, lam=config.lam, rho_max=config.rho_max, c_max=config.c_max,
        )  # fmt: skip
        log_denominator = jnp.maximum(log_target, log_behaviour - np.log(config.ratio_cap))
        return Batch.of(
            rollout, values, anchor=target, anchor_log_prob=log_denominator,
            advantage=advantages, value_target=value_targets,
        )  # fmt: skip
