"""Proximal policy optimisation (Schulman et al., 2017)."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.typing import ArrayLike

from jaxrl_loco.algorithms.chunks import accumulate_gradient, chunk_width, map_chunks
from jaxrl_loco.algorithms.epochs import OnPolicy
from jaxrl_loco.algorithms.optimiser import Adam
from jaxrl_loco.algorithms.returns import gae
from jaxrl_loco.algorithms.schedules import adapt_kl_coefficient, adapt_learning_rate, linear_decay
from jaxrl_loco.config.schema import Ignored, Steps, setting, settings
from jaxrl_loco.core.learner import Agent, Learner, Metrics, Setup, Transition
from jaxrl_loco.core.rollout import Acting
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import ActorOutput, Critic, Weights
from jaxrl_loco.networks.distributions import Policy, floats_of, std_metric
from jaxrl_loco.networks.memory import Memory
from jaxrl_loco.networks.normaliser import Normaliser, Real, real_mean
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.networks.torsos import Extras


@settings
class PPO(OnPolicy):
    gamma: float = setting(0.96, "The discount.", at_least=0, at_most=1)
    first_gamma: float | None = setting(
        None, "Initial discount; a short horizon learns sooner.", at_least=0, at_most=1
    )
    gamma_steps: Steps = setting(1_000_000, "Steps from first_gamma to gamma.", at_least=1)
    lam: float = setting(0.8, "The lambda of GAE or V-trace.", at_least=0, at_most=1)
    advantage_knee: float | None = setting(
        None,
        "Compress advantages logarithmically past this multiple of their typical size.",
        above=0,
    )
    clip: float = setting(0.2, "PPO's ratio clip, epsilon.", above=0)
    value_clip: float | None = setting(
        None, "Value clip range, in the critic's units; None is off.", above=0
    )
    value_weight: float = setting(1.0, "Value loss coefficient.", at_least=0)
    entropy_weight: float = setting(0.003, "The entropy coefficient.", at_least=0)
    decay_entropy: bool = setting(False, "Decay the entropy bonus on the linear schedule.")
    smoothness_weight: float = setting(
        0.0, "Loss weight on the action mean's second time difference.", at_least=0
    )
    bounds_weight: float = setting(
        0.0, "Loss weight on the action mean's squared excess over action_bound.", at_least=0
    )
    action_bound: float = setting(
        1.1, "Action magnitude where that loss starts; 0 pulls all to zero.", at_least=0
    )
    teacher_share: float = setting(
        0.0,
        "Fraction of environments with concurrent teachers, which see truth, not the estimate.",
        at_least=0,
        at_most=0.99,
    )
    kl_penalty: float = setting(0.0, "Initial KL penalty coefficient; 0 is off.", at_least=0)
    kl_target: float = setting(0.02, "Target KL of the penalty and the kl schedules.", above=0)
    schedule: Literal["constant", "linear", "kl_minibatch", "kl_epoch"] = setting(
        "linear", "Learning rate schedule; kl_* adapt it per minibatch or epoch."
    )

    @property
    def acting(self) -> Acting:
        return Acting(teacher_share=self.teacher_share)

    def discount(self, steps: jax.Array) -> jax.Array | float:
        if self.first_gamma is None:
            return self.gamma
        return self.gamma + (self.first_gamma - self.gamma) * linear_decay(
            steps, self.gamma_steps, 0
        )

    def entropy_coefficient(self, steps: jax.Array) -> jax.Array | float:
        return self.entropy_weight * (self.rate_decay(steps) if self.decay_entropy else 1.0)

    def learns_from_sequences(self, networks: Networks) -> bool:
        return super().learns_from_sequences(networks) or self.smoothness_weight > 0

    def check(self) -> None:
        if self.smoothness_weight and (self.sequence_length or self.rollout_steps) < 3:
            raise InputError(
                "smoothness_weight needs sequences of three steps or more. Lengthen them, or set "
                "it to 0."
            )

    def check_fit(self, networks: Networks, envs: int, devices: int) -> None:
        super().check_fit(networks, envs, devices)
        if self.teacher_share and not networks.actor_estimates:
            raise InputError(
                "algorithm.teacher_share needs a group for the teachers to read. Name one in "
                "networks.actor_estimates."
            )

    def rate_decay(self, steps: jax.Array) -> jax.Array | float:
        return super().rate_decay(steps) if self.schedule == "linear" else 1.0

    def critic_signature(self) -> object:
        return "state values"

    def ignored(self, networks: Networks) -> Ignored:
        ignored = super().ignored(networks)
        if self.schedule != "linear":
            ignored["algorithm.decay_*"] = f"algorithm.schedule is {self.schedule}"
        if self.schedule.startswith("kl"):
            ignored["algorithm.rate_warmup_steps"] = f"algorithm.schedule is {self.schedule}"
        if not self.bounds_weight:
            ignored["algorithm.action_bound"] = "algorithm.bounds_weight is 0"
        if self.first_gamma is None:
            ignored["algorithm.gamma_steps"] = "algorithm.first_gamma is None"
        if not self.kl_penalty and not self.schedule.startswith("kl"):
            ignored["algorithm.kl_target"] = "there is no KL penalty and no KL schedule"
        return ignored

    def learner(self, setup: Setup) -> "PPOLearner":
        return PPOLearner(self, setup)


class Decision(struct.PyTreeNode):
    policy: Policy  # the behaviour policy
    sample: jax.Array
    extras: Extras


class Values(struct.PyTreeNode):
    """The critic's view of a rollout, [T, B, ...], in units of reward."""

    now: jax.Array
    after: jax.Array  # of the observation that each step really led to
    memory: Memory  # before each step
    last_memory: Memory  # [B, M]


class Batch(struct.PyTreeNode):
    """Sequences of transitions, with all that the loss holds fixed."""

    observation: Observation
    actor_memory: Memory
    critic_memory: Memory
    start: jax.Array
    real: Real
    sample: jax.Array
    extras: Extras
    anchor: Policy  # the policy to stay near
    anchor_log_prob: jax.Array  # the ratio's denominator
    advantage: jax.Array
    value: jax.Array
    value_target: jax.Array
    entropy_weight: jax.Array

    @classmethod
    def of(cls, rollout: Transition, values: Values, **targets: Any) -> "Batch":
        return cls(
            rollout.observation, rollout.memory, values.memory, rollout.start, rollout.real,
            rollout.decision.sample, rollout.decision.extras, value=values.now,
            entropy_weight=jnp.zeros_like(values.now), **targets,
        )  # fmt: skip


class PPOState(struct.PyTreeNode):
    agent: Agent
    optimiser: optax.OptState
    learning_rate: jax.Array
    kl_coefficient: jax.Array
    critic_memory: Memory  # [B, M], before the next rollout. The collector has no critic.


class PPOLearner(Learner):
    config: PPO

    def __init__(self, config: PPO, setup: Setup) -> None:
        super().__init__(config, setup)
        self.critic = Critic(setup.networks, setup.observations, config.arithmetic)
        self._adam = Adam(config.max_gradient_norm, setup.device_mean, config.soap)

    def new_agent(self, key: jax.Array) -> Agent:
        keys = jax.random.split(key)
        return Agent(self.actor.init(keys[0]), self.critic.init(keys[1]), Normaliser.create(()))

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> PPOState:
        return PPOState(
            agent,
            self._adam.init((agent.actor.params, agent.critic.params)),
            jnp.float32(self.config.learning_rate),
            jnp.float32(self.config.kl_penalty),
            self.critic.first_memory(self.setup.envs),
        )

    def explore(self, output: ActorOutput, key: jax.Array) -> tuple[jax.Array, Decision]:
        sample = output.policy.sample(key)
        return output.policy.action(sample), Decision(output.policy, sample, output.extras)

    def update(
        self, state: Any, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        values = self.values(state.agent, state.critic_memory, rollout)
        batch = self.batch(state, rollout, values, self.config.discount(steps))
        state, metrics = self.improve(state, batch, steps, key)
        return state.replace(critic_memory=values.last_memory), metrics

    def values(self, agent: Agent, memory: Memory, rollout: Transition) -> Values:
        def evaluate(chunk: tuple[Observation, jax.Array, Memory]) -> tuple[Memory, jax.Array]:
            observation, start, (memory,) = chunk
            return self.critic(agent.critic, memory, observation, start)[:2]

        memories, now = map_chunks(evaluate, (rollout.observation, rollout.start, memory[None]))
        after = self._next_values(agent.critic, rollout, memories, now)
        before = jnp.concatenate([memory[None], memories[:-1]])
        now, after = map(agent.returns.denormalise, (now, after))
        return Values(now, after, before, memories[-1])

    def _next_values(
        self, critic: Weights, rollout: Transition, memories: Memory, now: jax.Array
    ) -> jax.Array:
        """Each is the next step's value, except where an episode or the rollout ends.

        There the critic takes one more step, from the memory of the episode that ended.
        """
        is_last = jnp.roll(rollout.start, -1, axis=0).at[-1].set(True)
        width = chunk_width(1, is_last.size)
        places = jnp.nonzero(is_last, size=is_last.size, fill_value=-1)

        def evaluate(index: jax.Array, after: jax.Array) -> jax.Array:
            at = tuple(axis.reshape(-1, width)[index] for axis in places)
            successors = jax.tree.map(lambda x: x[at][None], rollout.next_observation)
            _, (value,), _ = self.critic(
                critic, memories[at], successors, jnp.zeros((1, width), bool)
            )
            return after.at[at].set(value)

        chunks = -(-is_last.sum() // width)
        return jax.lax.fori_loop(0, chunks, evaluate, jnp.roll(now, -1, axis=0))

    def batch(self, state: Any, rollout: Transition, values: Values, gamma: ArrayLike) -> Batch:
        behaviour = rollout.decision.policy
        sample = rollout.decision.sample
        advantages, targets = gae(
            rollout.reward, values.now, values.after, rollout.terminated, rollout.truncated,
            gamma=gamma, lam=self.config.lam,
        )  # fmt: skip
        return Batch.of(
            rollout, values, anchor=behaviour, anchor_log_prob=behaviour.log_prob(sample),
            advantage=advantages, value_target=targets,
        )  # fmt: skip

    def surrogate(self, ratio: jax.Array, advantage: jax.Array) -> jax.Array:
        """What each step's policy maximises: min(ratio A, clip(ratio) A)."""
        clipped = jnp.clip(ratio, 1 - self.config.clip, 1 + self.config.clip)
        return jnp.minimum(ratio * advantage, clipped * advantage)

    def loss(
        self, agent: Agent, batch: Batch, kl_coefficient: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The clipped surrogate, the critic's error, the entropy bonus and the KL penalty."""
        config = self.config
        mean = functools.partial(real_mean, real=batch.real)
        seen = (batch.observation, batch.start)
        keys = jax.random.split(key)
        _, policy, extras = self.actor(agent.actor, batch.actor_memory[0], *seen, keys[0])
        ratio = jnp.exp(policy.log_prob(batch.sample) - batch.anchor_log_prob)
        policy_loss = -mean(self.surrogate(ratio, batch.advantage))

        _, value, more_extras = self.critic(agent.critic, batch.critic_memory[0], *seen, keys[1])
        error = jnp.square(value - batch.value_target)
        if config.value_clip is not None:
            near = jnp.clip(value, batch.value - config.value_clip, batch.value + config.value_clip)
            error = jnp.maximum(error, jnp.square(near - batch.value_target))
        value_loss = 0.5 * mean(error)

        entropy = policy.entropy()
        kl = mean(batch.anchor.kl(policy))
        own = config.auxiliary(
            self.setup.networks, more_extras | extras, batch.extras, batch.observation, batch.real
        )
        if config.smoothness_weight:
            bends = second_differences(floats_of(policy).mean, batch.start)
            own["loss/smoothness"] = config.smoothness_weight * mean(jnp.log1p(bends))
        if config.bounds_weight:
            excess = jnp.maximum(jnp.abs(floats_of(policy).mean) - config.action_bound, 0)
            own["loss/bounds"] = config.bounds_weight * mean(jnp.square(excess).sum(axis=-1))
        total = policy_loss + config.value_weight * value_loss + sum(own.values())
        total += kl_coefficient * kl - mean(batch.entropy_weight * entropy)
        return total, own | std_metric(policy, batch.real) | {
            "loss/total": total,
            "loss/policy": policy_loss,
            "loss/value": value_loss,
            "policy/entropy": mean(entropy),
            "policy/kl": kl,
            "policy/clip_fraction": mean(jnp.abs(ratio - 1) > config.clip),
        }

    def improve(
        self, state: Any, batch: Batch, steps: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        """Run the epochs on a batch [T, B, ...] whose values are in units of reward."""
        config = self.config
        agent = state.agent
        over = (self.device_mean, batch.real)
        returns = self.critic.adapt_returns(agent.returns, batch.value_target, *over)
        batch = batch.replace(
            advantage=self._standardise(self._soften(batch.advantage, batch.real), batch.real),
            value=agent.returns.normalise(batch.value),  # the critic's output, as it was
            value_target=returns.normalise(batch.value_target),
            entropy_weight=jnp.full_like(batch.value, config.entropy_coefficient(steps)),
        )
        state = state.replace(agent=agent.replace(returns=returns))
        if not config.schedule.startswith("kl"):
            state = state.replace(learning_rate=jnp.float32(config.decayed_rate(steps)))

        after_epoch = functools.partial(self._adapt_rate, "kl_epoch")
        state, history = config.run_epochs(
            self.setup.networks, self.descend, state, batch, key, after_epoch
        )
        metrics = jax.tree.map(jnp.mean, history)
        metrics["policy/kl_coefficient"] = state.kl_coefficient

        # The input normalisers move only now, so that the epochs saw the policy that acted.
        agent = state.agent.replace(
            actor=self.actor.adapt(state.agent.actor, batch.observation, *over),
            critic=self.critic.adapt(state.agent.critic, batch.observation, *over),
        )
        kl = history["policy/kl"][-1].mean()
        coefficient = adapt_kl_coefficient(state.kl_coefficient, kl, config.kl_target)
        return state.replace(agent=agent, kl_coefficient=coefficient), metrics

    def descend(self, state: PPOState, minibatch: Batch, key: jax.Array) -> tuple[Any, Metrics]:
        """One gradient step."""
        actor = state.agent.actor
        critic = state.agent.critic

        def with_params(params: tuple[Any, Any]) -> Agent:
            return state.agent.replace(
                actor=actor.replace(params=params[0]), critic=critic.replace(params=params[1])
            )

        def loss(
            params: tuple[Any, Any], chunk: Batch, key: jax.Array
        ) -> tuple[jax.Array, Metrics]:
            return self.loss(with_params(params), chunk, state.kl_coefficient, key)

        params = (actor.params, critic.params)
        gradient, metrics = accumulate_gradient(loss, params, minibatch, minibatch.real, key)
        params, optimiser, metrics = self._adam.apply(
            gradient, metrics, params, state.optimiser, state.learning_rate
        )
        state = state.replace(agent=with_params(params), optimiser=optimiser)
        return self._adapt_rate("kl_minibatch", state, metrics), metrics

    def _adapt_rate(self, schedule: str, state: PPOState, metrics: Metrics) -> PPOState:
        if self.config.schedule != schedule:
            return state
        kl = metrics["policy/kl"].mean()
        rate = adapt_learning_rate(state.learning_rate, kl, self.config.kl_target)
        return state.replace(learning_rate=rate)

    def _soften(self, advantage: jax.Array, real: Real) -> jax.Array:
        """Otherwise the few steps around a fall would drown what all the rest have to teach."""
        if self.config.advantage_knee is None:
            return advantage
        typical = jnp.exp(self.device_mean(real_mean(jnp.log(jnp.abs(advantage) + 1e-8), real)))
        return jnp.arcsinh(advantage / (self.config.advantage_knee * typical))

    def _standardise(self, x: jax.Array, real: Real) -> jax.Array:
        centred = x - self.device_mean(real_mean(x, real))
        variance = self.device_mean(real_mean(jnp.square(centred), real))
        return centred * jax.lax.rsqrt(variance + 1e-12)


def second_differences(mean: jax.Array, start: jax.Array) -> jax.Array:
    """[T, N]: |mean_t - 2 mean_{t-1} + mean_{t-2}|^2, or 0 unless all three are of one episode.

    Unlike a reward on the actions, it has an exact gradient, and does not discourage exploration.
    """
    squares = jnp.square(jnp.diff(mean, 2, axis=0)).sum(axis=-1)
    return jnp.pad(squares * ~(start[2:] | start[1:-1]), ((2, 0), (0, 0)))
