"""Distillation by DAgger (Ross et al., 2011): the student acts, and the teacher corrects it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct

from jaxrl_loco.algorithms.algorithm import TeacherRun
from jaxrl_loco.algorithms.epochs import OnPolicy
from jaxrl_loco.algorithms.optimiser import Adam
from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.core.learner import Agent, Learner, Metrics, Setup, Transition
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import ActorOutput
from jaxrl_loco.networks.distributions import Policy, std_metric
from jaxrl_loco.networks.memory import Memory
from jaxrl_loco.networks.normaliser import real_mean
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.networks.torsos import Extras


@settings
class Distillation(OnPolicy):
    teacher: str | None = setting(None, "The run to imitate.")
    teacher_encoder: Callable[..., Any] | None = setting(
        None, "The teacher's actor_encoder, if any."
    )

    def teacher_run(self) -> TeacherRun | None:
        return TeacherRun(self.teacher, self.teacher_encoder) if self.teacher else None

    def ignored(self, networks: Networks) -> Ignored:
        unused = dict.fromkeys(
            ("networks.critic_*", "networks.normalise_values"), "distillation has no critic"
        )
        return super().ignored(networks) | unused

    def learner(self, setup: Setup) -> "DistillationLearner":
        return DistillationLearner(self, setup)


class DistillationState(struct.PyTreeNode):
    agent: Agent
    optimiser: optax.OptState
    teacher_memory: Memory  # [B, M], before the next rollout


class DistillationLearner(Learner):
    config: Distillation

    def __init__(self, config: Distillation, setup: Setup) -> None:
        super().__init__(config, setup)
        if setup.teacher is None:
            raise InputError("Distillation needs a run to imitate. Set algorithm.teacher=RUN.")
        self._teacher = setup.teacher
        self._adam = Adam(config.max_gradient_norm, setup.device_mean, config.soap)

    def new_agent(self, key: jax.Array) -> Agent:
        return Agent(self.actor.init(key))

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> DistillationState:
        memory = self._teacher.actor.first_memory(self.setup.envs)
        return DistillationState(agent, self._adam.init(agent.actor.params), memory)

    def explore(self, output: ActorOutput, key: jax.Array) -> tuple[jax.Array, Extras]:
        return output.policy.action(output.policy.sample(key)), output.extras

    def update(
        self, state: DistillationState, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[DistillationState, Metrics]:
        teacher, weights = self._teacher
        memories, advice, _ = teacher(
            weights, state.teacher_memory, rollout.observation, rollout.start
        )
        actor = self.actor.adapt(
            state.agent.actor, rollout.observation, self.device_mean, rollout.real
        )

        def descend(carry: tuple, minibatch: tuple, key: jax.Array) -> tuple[tuple, Metrics]:
            params, optimiser = carry
            seen, advice = minibatch
            params, optimiser, metrics = self._adam.step(
                lambda params: self.loss(Agent(actor.replace(params=params)), seen, advice, key),
                params,
                optimiser,
                self.config.decayed_rate(steps),
            )
            return (params, optimiser), metrics

        (params, optimiser), history = self.config.run_epochs(
            self.setup.networks, descend, (actor.params, state.optimiser), (rollout, advice), key
        )
        state = DistillationState(Agent(actor.replace(params=params)), optimiser, memories[-1])
        return state, jax.tree.map(jnp.mean, history)

    def loss(
        self, agent: Agent, steps: Transition, advice: Policy, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """KL(teacher || student), so the student stays noisy wherever it cannot tell."""
        _, policy, extras = self.actor(
            agent.actor, steps.memory[0], steps.observation, steps.start, key
        )
        imitation = real_mean(advice.kl(policy), steps.real)
        own = self.config.auxiliary(
            self.setup.networks, extras, steps.decision, steps.observation, steps.real
        )
        total = imitation + sum(own.values())
        return total, own | std_metric(policy, steps.real) | {
            "loss/total": total,
            "loss/imitation": imitation,
            "policy/entropy": real_mean(policy.entropy(), steps.real),
        }
