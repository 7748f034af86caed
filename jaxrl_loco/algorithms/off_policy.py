"""What SAC and TD3 share: replay, and twin critics that are fitted to n-step targets.

The choices follow FastTD3 and FastSAC (Seo et al., 2025): many environments, layer norm, and no
target actor.
"""

import abc
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

from jaxrl_loco.algorithms.algorithm import Algorithm
from jaxrl_loco.algorithms.optimiser import Adam
from jaxrl_loco.algorithms.q_values import CategoricalValue, PointValue
from jaxrl_loco.algorithms.replay import Experience, Recall, Recalled, Replay, Sample, Seen
from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.core.learner import Agent, Learner, Metrics, Setup, Transition
from jaxrl_loco.core.rollout import Acting
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import TwinCritics, Weights
from jaxrl_loco.networks.distributions import Policy
from jaxrl_loco.networks.normaliser import real_mean
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.networks.spaces import Observation

_MOST_UPDATES = 100_000  # in an iteration


@settings
class OffPolicy(Algorithm):
    learning_rate: float = 1e-3
    gamma: float = setting(0.96, "The discount.", at_least=0, at_most=1)
    n_steps: int = setting(3, "The n of n-step returns.", at_least=1, at_most=100)
    reward_scale: float = setting(1.0, "Reward multiplier; aim for values of 1 to 10.", above=0)
    replay_size: int = setting(200_000, "Transitions kept, over all devices.", at_least=1)
    warmup_steps: int = setting(2000, "Environment steps before any update.", at_least=0)
    batch_size: int = setting(256, "Over all devices.", at_least=1, at_most=2**20)
    updates_per_step: float = setting(0.125, "Critic updates per environment step.", above=0)
    actor_every: int = setting(2, "The policy delay, in critic updates.", at_least=1)
    tau: float = setting(0.02, "Target critics' Polyak coefficient.", above=0, at_most=1)
    twins: Literal["min", "mean"] = setting(
        "min", "min is clipped double Q; mean averages the two critics."
    )
    atoms: int | None = setting(None, "Atoms of a distributional critic.", at_least=2, at_most=1001)
    value_range: tuple[float, float] = setting((-10.0, 10.0), "Atoms' support, in scaled returns.")
    sequence_length: int = setting(
        8, "RNN unroll and BPTT length, steps.", at_least=1, at_most=1000
    )
    noise_steps: int = setting(1, "Steps to hold each exploration noise sample.", at_least=1)
    lag: int = setting(0, "Policy lag, in rollouts; 0 is synchronous.", at_least=0, at_most=16)
    demonstrations: str | None = setting(None, "A file of recorded transitions to mix in.")
    demonstration_share: float = setting(0.5, "Their fraction of a batch.", above=0, at_most=1)

    @property
    def acting(self) -> Acting:
        return Acting(noise_steps=self.noise_steps)

    @property
    def rollouts_ahead(self) -> int:
        return self.lag

    def replay_rows(self, num_envs: int) -> int:
        return max(-(-self.replay_size // num_envs), self.rollout_steps)

    def critic_signature(self) -> object:
        return "action values", self.atoms, self.value_range, self.reward_scale

    def demonstrations_file(self) -> str | None:
        return self.demonstrations

    def ignored(self, networks: Networks) -> Ignored:
        ignored = {"networks.normalise_values": "only PPO's and APPO's critics use it"}
        if not networks.is_recurrent:
            ignored["algorithm.sequence_length"] = "no network has a memory"
        if not self.atoms:
            ignored["algorithm.value_range"] = "algorithm.atoms is None"
        if not self.demonstrations:
            ignored["algorithm.demonstration_share"] = "there are no algorithm.demonstrations"
        return ignored

    def check(self) -> None:
        if self.value_range[0] >= self.value_range[1]:
            raise InputError(f"value_range is {self.value_range}. Put the smaller number first.")

    def check_fit(self, networks: Networks, envs: int, devices: int) -> None:
        name = type(self).__name__
        if networks.actor_estimates:
            raise InputError(f"{name} trains no estimator. Set networks.actor_estimates=None.")
        if networks.distribution == "gaussian":
            raise InputError(f"{name} needs bounded actions. Set networks.distribution=tanh.")
        if self.batch_size % devices:
            raise InputError(f"algorithm.batch_size must be a multiple of {devices} devices.")
        updates = self.updates_per_step * self.rollout_steps * envs * devices
        if not self.actor_every <= round(updates) <= _MOST_UPDATES:
            raise InputError(
                f"An iteration would make {updates:,.0f} updates, and must make from "
                f"algorithm.actor_every ({self.actor_every}) to {_MOST_UPDATES:,}. Change "
                "algorithm.updates_per_step, algorithm.rollout_steps or num_envs."
            )


class OffPolicyState(struct.PyTreeNode):
    agent: Agent
    target: Any  # the target critics' parameters; they share the critics' normaliser
    actor_optimiser: optax.OptState
    critic_optimiser: optax.OptState
    temperature: Any  # SAC's
    replay: Replay
    demonstrations: Experience | None = None  # passed in for each update, and never checkpointed


class OffPolicyLearner(Learner):
    config: OffPolicy

    def __init__(self, config: OffPolicy, setup: Setup) -> None:
        if setup.actions.choices:
            raise InputError(
                f"{type(config).__name__} needs continuous actions, and this task has discrete "
                "ones. Use PPO or APPO."
            )
        super().__init__(config, setup)
        self._value: PointValue | CategoricalValue = PointValue()
        if config.atoms:
            self._value = CategoricalValue(config.atoms, *config.value_range)
        self.critics = TwinCritics(
            setup.networks,
            setup.observations,
            setup.actions,
            self._value.outputs,
            config.arithmetic,
        )
        self.adam = Adam(config.max_gradient_norm, setup.device_mean, config.soap)

    @abc.abstractmethod
    def next_action(self, state: Any, policy: Policy, key: jax.Array) -> tuple[jax.Array, Any]:
        """The action whose value a target takes, and any bonus that is added to that value."""

    @abc.abstractmethod
    def improve_actor(
        self, state: Any, batch: Sample, rate: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]: ...

    def new_agent(self, key: jax.Array) -> Agent:
        keys = jax.random.split(key)
        return Agent(self.actor.init(keys[0]), self.critics.init(keys[1]))

    def init(self, agent: Agent, rollout_shapes: Callable[[], Transition]) -> OffPolicyState:
        rows = self.config.replay_rows(self.setup.envs * self.setup.devices)
        optimisers = self.adam.init(agent.actor.params), self.adam.init(agent.critic.params)
        replay = Replay.empty(Experience.of(rollout_shapes()), rows)
        return OffPolicyState(agent, agent.critic.params, *optimisers, None, replay)

    def update(
        self, whole: OffPolicyState, rollout: Transition, steps: jax.Array, key: jax.Array
    ) -> tuple[OffPolicyState, Metrics]:
        config = self.config
        agent = whole.agent
        rate = self.config.decayed_rate(steps)
        seen = (rollout.observation, self.device_mean, rollout.real)
        agent = Agent(self.actor.adapt(agent.actor, *seen), self.critics.adapt(agent.critic, *seen))
        whole = whole.replace(agent=agent, replay=whole.replay.add(Experience.of(rollout)))

        def update_critics(state: Any, key: jax.Array) -> tuple[Any, Any]:
            keys = jax.random.split(key)
            batch = self._half_mirrored(self._draw(whole, keys[0]))
            state, metrics = self.improve_critics(state, batch, rate, keys[1])
            return state, (metrics, batch)

        def cycle(state: Any, keys: jax.Array) -> tuple[Any, Metrics]:
            state, (metrics, batches) = jax.lax.scan(update_critics, state, keys[1:])
            batch = jax.tree.map(lambda x: x[-1], batches)
            state, actor_metrics = self.improve_actor(state, batch, rate, keys[0])
            return state, actor_metrics | metrics

        def learn(state: Any) -> tuple[Any, Metrics]:
            updates = config.updates_per_step * rollout.reward.size * self.setup.devices
            shape = round(updates / config.actor_every), 1 + config.actor_every
            state, history = jax.lax.scan(cycle, state, jax.random.split(key, shape))
            return state, jax.tree.map(jnp.mean, history)

        # The replay stays out of the loops, where XLA would copy it.
        state = whole.replace(replay=None, demonstrations=None)
        learn = jax.jit(learn)  # So that it is traced only once.
        waiting = state, optax.tree.zeros_like(jax.eval_shape(learn, state)[1])
        state, metrics = jax.lax.cond(steps >= config.warmup_steps, learn, lambda _: waiting, state)
        metrics["replay/size"] = 1.0 * whole.replay.filled * self.setup.envs * self.setup.devices
        return state.replace(replay=whole.replay), metrics

    def with_demonstrations(
        self, state: OffPolicyState, demonstrations: Experience
    ) -> OffPolicyState:
        return state.replace(demonstrations=demonstrations)

    def improve_critics(
        self, state: Any, batch: Sample, rate: jax.Array, key: jax.Array
    ) -> tuple[Any, Metrics]:
        critic = state.agent.critic
        keys = jax.random.split(key)
        target = self.target(state, batch, keys[0])

        def loss(params: Any) -> tuple[jax.Array, Metrics]:
            weights = critic.replace(params=params)
            y = self._outputs(weights, batch.observation, batch.action, keys[1])
            error = real_mean(self._value.error(y, target).mean(axis=0), batch.real)
            value = real_mean(self._value.expected(y).mean(axis=0), batch.real)
            return error, {"loss/value": error, "critic/value": value}

        params, optimiser, metrics = self.adam.step(
            loss, critic.params, state.critic_optimiser, rate
        )
        return state.replace(
            agent=state.agent.replace(critic=critic.replace(params=params)),
            target=optax.incremental_update(params, state.target, self.config.tau),
            critic_optimiser=optimiser,
        ), metrics

    def target(self, state: Any, batch: Sample, key: jax.Array) -> jax.Array:
        """[N, outputs], for both critics."""
        policy = self.policy(state.agent.actor, batch.next_observation)
        action, bonus = self.next_action(state, policy, key)
        weights = state.agent.critic.replace(params=state.target)
        y = self._outputs(weights, batch.next_observation, action)
        reward = self.config.reward_scale * batch.reward + batch.discount * bonus
        if self.config.twins == "mean":
            return self._value.target(y, reward, batch.discount).mean(axis=0)
        first, second = self._value.expected(y)
        lower = jnp.where((first < second)[:, None], y[0], y[1])
        return self._value.target(lower, reward, batch.discount)

    def policy(self, actor: Weights, observation: Seen, key: Any = None) -> Policy:
        if isinstance(observation, Recalled):
            policies = self.actor(actor, observation.memory, *_by_time(observation), key).policy
            return jax.tree.map(lambda x: x[-1], policies)
        # With no memory, a batch can pass for a sequence.
        start = jnp.zeros(len(jax.tree.leaves(observation)[0]), bool)
        return self.actor(actor, self.actor.first_memory(), observation, start, key).policy

    def value(self, critic: Weights, observation: Seen, action: jax.Array) -> jax.Array:
        values = self._value.expected(self._outputs(critic, observation, action))
        return values.min(axis=0) if self.config.twins == "min" else values.mean(axis=0)

    def descend_actor(
        self, state: Any, loss: Callable[[Weights], tuple[jax.Array, Metrics]], rate: jax.Array
    ) -> tuple[Any, Metrics]:
        actor = state.agent.actor
        params, optimiser, metrics = self.adam.step(
            lambda params: loss(actor.replace(params=params)),
            actor.params,
            state.actor_optimiser,
            rate,
        )
        agent = state.agent.replace(actor=actor.replace(params=params))
        return state.replace(agent=agent, actor_optimiser=optimiser), metrics

    def _outputs(
        self, critic: Weights, seen: Seen, action: jax.Array, key: Any = None
    ) -> jax.Array:
        """[2, N, outputs]. A critic's memory starts empty at each sequence's first step."""
        if not isinstance(seen, Recalled):
            return self.critics(critic, seen, action, key)
        observations, start = _by_time(seen)
        actions = jnp.broadcast_to(action, (len(start), *action.shape))
        return self.critics(critic, observations, actions, key, start)[:, -1]

    def _half_mirrored(self, batch: Sample) -> Sample:
        """On a symmetric robot, each transition has a mirror image that is just as true."""
        spaces = self.actor.spaces | self.critics.spaces
        actions = self.setup.actions
        mirrors: Any = {group: space.mirror for group, space in spaces.items()}
        networks = self.setup.networks
        has_mirrors = networks.symmetric and all(mirrors.values())
        if networks.is_recurrent or not (has_mirrors and actions.mirror):
            return batch
        is_odd = (np.arange(len(batch.reward)) % 2 == 1)[:, None]

        def mirrored(seen: Any) -> Observation:
            return {k: jnp.where(is_odd, mirror(seen[k]), seen[k]) for k, mirror in mirrors.items()}

        return batch.replace(
            observation=mirrored(batch.observation),
            action=jnp.where(is_odd, actions.mirror(batch.action), batch.action),
            next_observation=mirrored(batch.next_observation),
        )

    def _draw(self, whole: OffPolicyState, key: jax.Array) -> Sample:
        config = self.config
        count = self.config.batch_size // self.setup.devices
        recall = Recall(config.sequence_length, self.actor.memory_size)
        returns = config.n_steps, config.gamma, recall if self.setup.networks.is_recurrent else None
        if whole.demonstrations is None:
            return whole.replay.sample(key, count, *returns)
        shown = round(config.demonstration_share * count)
        keys = jax.random.split(key)
        return jax.tree.map(
            lambda *parts: jnp.concatenate(parts),
            whole.replay.sample(keys[0], count - shown, *returns),
            Replay.full(whole.demonstrations).sample(keys[1], shown, *returns),
        )


def _by_time(seen: Recalled) -> tuple[Observation, jax.Array]:
    return jax.tree.map(lambda x: x.swapaxes(0, 1), (seen.observations, seen.start))
