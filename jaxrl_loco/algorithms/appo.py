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

from jaxrl_loco.algorithms.algorithm import Agent, Metrics, Transition
from jaxrl_loco.algorithms.ppo import PPO, Batch, PPOLearner, PPOState
from jaxrl_loco.algorithms.returns import vtrace
from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.networks.actor_critic import Actor, Critic
from jaxrl_loco.networks.normaliser import DeviceMean


@settings
class APPO(PPO):
    lag: int = setting(
        1, "Rollouts that the collector runs ahead by; 0 is synchronous.", at_least=0, at_most=16
    )
    window: int = setting(
        1, "Recent rollouts that each update learns from.", at_least=1, at_most=64
    )
    tau: float = setting(1.0, "How far the target policy moves to the learner.", above=0, at_most=1)
    target_period: int = setting(1, "Updates between those moves.", at_least=1, at_most=10**6)
    ratio_cap: float = setting(1.0, "The cap on behaviour / target; IMPACT's is 2.", above=0)
    rho_max: float = setting(1.0, "V-trace's cap on each step's weight.", above=0)
    c_max: float = setting(1.0, "V-trace's cap on the trace.", above=0)

    @property
    def rollouts_ahead(self) -> int:
        return self.lag

    @property
    def rollouts_held(self) -> int:
        return self.lag + self.window

    def learner(self, actor: Actor, critic: Critic, device_mean: DeviceMean) -> "APPOLearner":
        return APPOLearner(self, actor, critic, device_mean)


class APPOState(PPOState):
    target: Any  # the target policy's parameters; it shares the actor's normaliser
    recent: tuple[Transition, ...]  # the rest of the window, newest first
    updates: jax.Array


class APPOLearner(PPOLearner):
    config: APPO

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> APPOState:
        blanks = (optax.tree.zeros_like(rollout_shapes()) for _ in range(self.config.window - 1))
        return APPOState(
            **vars(super().init(agent, rollout_shapes)),
            target=agent.actor.params,
            recent=tuple(blanks),
            updates=jnp.int32(0),
        )

    def update(
        self, state: APPOState, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[APPOState, Metrics]:
        config = self.config
        # Until the window has filled, the first rollout stands in for those before it.
        older = [optax.tree.where(state.updates == 0, rollout, old) for old in state.recent]
        window = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), rollout, *older)
        state, metrics = self.improve(state, self.batch(state, window), steps, key)

        updates = state.updates + 1
        tau = jnp.where(updates % config.target_period == 0, config.tau, 0.0)
        target = optax.incremental_update(state.agent.actor.params, state.target, tau)
        recent = (rollout, *older)[:-1]
        return state.replace(target=target, recent=recent, updates=updates), metrics

    def batch(self, state: APPOState, rollout: Transition) -> Batch:
        config, behaviour, sample = self.config, rollout.decision.policy, rollout.decision.sample
        weights = state.agent.actor.replace(params=state.target)
        _, target = self.actor(weights, rollout.memory, rollout.observation, rollout.start)
        log_target, log_behaviour = target.log_prob(sample), behaviour.log_prob(sample)

        # Values as stale as the rollout would make training diverge, so the collector has none.
        values, next_values = self.values(state.agent, rollout)
        advantages, value_targets = vtrace(
            rollout.reward, values, next_values, rollout.terminated, rollout.truncated,
            log_rhos=log_target - log_behaviour,
            gamma=config.gamma, lam=config.lam, rho_max=config.rho_max, c_max=config.c_max,
        )  # fmt: skip
        log_denominator = jnp.maximum(log_target, log_behaviour - np.log(config.ratio_cap))
        return Batch(
            rollout.observation, rollout.memory, rollout.start, sample,
            target, log_denominator, advantages, values, value_targets,
        )  # fmt: skip
