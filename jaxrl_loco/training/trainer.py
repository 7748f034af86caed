"""A config turned into three pure functions: begin, collect and update."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
from chex import ArrayTree
from flax import struct

from jaxrl_loco.algorithms.algorithm import Agent, Metrics, Setup, Transition
from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.envs.episodes import EpisodeStats, advance, begin
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.fingerprints import take_fingerprints
from jaxrl_loco.runtime import devices, hosts
from jaxrl_loco.tasks.robot.env import RobotEnv
from jaxrl_loco.training.capacity import check_capacity
from jaxrl_loco.training.rollout import Actors, Rollout, unroll
from jaxrl_loco.training.sources import Sources


class Keyed(struct.PyTreeNode):
    """A state with its random stream, which is the same on every device until it is used."""

    state: Any
    key: jax.Array


class Learning(Keyed):
    iteration: jax.Array  # [] updates so far
    curriculum: ArrayTree  # the environment's, or None

    @property
    def behaviour(self) -> "Behaviour":
        return Behaviour(self.state.agent.actor, self.curriculum)


class Behaviour(struct.PyTreeNode):
    """All that a rollout takes from the learner."""

    weights: Weights
    curriculum: ArrayTree


class Report(struct.PyTreeNode):
    """An iteration's metrics and statistics in one vector, to reach the host in one copy."""

    values: jax.Array
    structure: Any = struct.field(pytree_node=False)

    @classmethod
    def pack(cls, metrics: Metrics, stats: EpisodeStats) -> Self:
        values, structure = jax.tree.flatten((metrics, stats))
        return cls(jnp.stack(values), structure)

    def unpack(self) -> tuple[dict[str, float], EpisodeStats]:
        return self.structure.unflatten(self.values.tolist())


class Trainer:
    """Building one checks all that the config alone cannot, and compiles nothing.

    Each function is written for one device, to be run through `devices.on_each`.
    """

    def __init__(self, config: Config, folder: Path | None = None) -> None:
        """A run's `folder` has its own copy of any teacher and demonstrations."""
        hosts.require_same_config(json.dumps(to_json(config)))
        config.check_split(devices.count())
        self.env = env = config.build_env()
        if isinstance(env, RobotEnv):  # A run resumes on the engine that it started on.
            config = override(config, {"physics.backend": env.simulator.backend})
        spaces = env.observation_spaces
        envs = config.num_envs // devices.count()
        if envs % env.team_size:
            raise InputError(
                f"num_envs counts agents, so it must be a multiple of "
                f"{env.team_size * devices.count()}. A game has {env.team_size}."
            )
        networks = config.algorithm.complete(config.networks.reading(spaces))
        self.config = config = dataclasses.replace(config, networks=networks)
        self.sources = Sources(config, env, folder)
        setup = Setup(
            networks, spaces, env.action_space, envs, devices.count(), devices.mean,
            self.sources.teacher, env.examples,
        )  # fmt: skip
        self.learner = config.algorithm.learner(setup)
        check_capacity(config, env)
        if networks.actor_encoder or networks.critic_encoder:
            self.agent_shapes()  # Any fault of theirs shows now, before a run is written.
        self.env_params = env.draw_params(config.seed, config.num_envs)
        self.fingerprints = take_fingerprints(config, env)
        if env.first_curriculum() is not None:
            self._check_curriculum()

    def agent_shapes(self) -> Agent:
        return jax.eval_shape(lambda: self.learner.new_agent(jax.random.PRNGKey(0)))

    def begin(
        self, seed: jax.Array, env_params: Any, agent: Agent | None
    ) -> tuple[Learning, Keyed]:
        """The learner's and the collector's first states."""
        agent_key, start_key, learn_key, act_key = jax.random.split(jax.random.PRNGKey(seed), 4)
        agent = agent or self.learner.new_agent(agent_key)
        start_key = devices.own_key(start_key)
        curriculum = self.env.first_curriculum()
        env_params = self._staged(env_params, curriculum)
        actors = Keyed(Actors.begin(self.env, self.learner.actor, env_params, start_key), act_key)

        def rollout_shapes() -> Transition:
            return jax.eval_shape(self.collect, Behaviour(agent.actor, curriculum), actors)[
                1
            ].transitions

        state = self.learner.init(agent, rollout_shapes)
        return Learning(state, learn_key, jnp.int32(0), curriculum), actors

    def collect(self, behaviour: Behaviour, actors: Keyed) -> tuple[Keyed, Rollout]:
        key, rollout_key = jax.random.split(actors.key)
        episodes = actors.state.episodes
        episodes = episodes.replace(
            env_params=self._staged(episodes.env_params, behaviour.curriculum)
        )
        state, rollout = unroll(
            self.env,
            self.learner.actor,
            self.learner.explore,
            self.config.algorithm.rollout_steps,
            behaviour.weights,
            actors.state.replace(episodes=episodes),
            devices.own_key(rollout_key),
        )
        return Keyed(state, key), rollout

    def update(
        self, learner: Learning, rollout: Rollout, demonstrations: Any = None
    ) -> tuple[Learning, Behaviour, Report]:
        """Also returns the collector's own copy of the actor, so `learner` can be donated."""
        key, update_key = jax.random.split(learner.key)
        # A float, since an int would overflow.
        steps = learner.iteration * float(self.config.steps_per_iteration)
        state = learner.state
        if demonstrations is not None:
            state = self.learner.with_demonstrations(state, demonstrations)
        state, metrics = self.learner.update(
            state, rollout.transitions, steps, devices.own_key(update_key)
        )
        stats = devices.mean(jax.tree.map(jnp.mean, rollout.stats))
        curriculum = learner.curriculum
        if curriculum is not None:
            steps += self.config.steps_per_iteration
            means = stats.means(self.config.algorithm.rollout_steps)
            unknown = jnp.where(stats.episodes > 0, 0, jnp.nan)  # No mark is met by no episodes.
            means |= {tag: means[tag] + unknown for tag in stats.per_episode}
            curriculum, reached = self.env.next_curriculum(curriculum, steps, means)
            metrics |= reached
        learner = Learning(state, key, learner.iteration + 1, curriculum)
        return learner, learner.behaviour, Report.pack(metrics, stats)

    def _staged(self, env_params: ArrayTree, curriculum: ArrayTree) -> ArrayTree:
        return (
            env_params if curriculum is None else self.env.with_curriculum(env_params, curriculum)
        )

    def _check_curriculum(self) -> None:
        """Trace it now, so that any fault of its own shows before anything is compiled."""
        env = self.env

        def one_step(env_params: ArrayTree, key: jax.Array) -> object:
            curriculum = env.first_curriculum()
            episodes = begin(env, env.with_curriculum(env_params, curriculum), key)
            action = jnp.zeros((len(episodes.length), *env.action_space.shape))
            stats = jax.tree.map(jnp.mean, advance(env, episodes, action, key)[2])
            return env.next_curriculum(curriculum, jnp.zeros(()), stats.means(1))

        jax.eval_shape(one_step, self.env_params, jax.random.PRNGKey(0))
