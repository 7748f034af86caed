"""A config turned into three pure functions: begin, collect and update."""

import json
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_loco.algorithms.algorithm import Agent, Learner, Metrics, Transition
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.envs.env import Env
from jaxrl_loco.envs.episodes import Tally, begin
from jaxrl_loco.networks.actor_critic import Actor, Critic, Weights
from jaxrl_loco.networks.normaliser import Normaliser
from jaxrl_loco.networks.torsos import NO_MEMORY
from jaxrl_loco.robots.symmetry import check_mirror
from jaxrl_loco.tasks.joystick_env import JoystickEnv
from jaxrl_loco.training import devices, hosts
from jaxrl_loco.training.experiment import Config
from jaxrl_loco.training.rollout import Actors, Rollout, unroll


class Keyed(struct.PyTreeNode):
    """A state with its random stream, which is the same on every device until it is used."""

    state: Any
    key: jax.Array


class Learning(Keyed):
    iteration: jax.Array  # [] updates so far


class Report(struct.PyTreeNode):
    """An update's metrics and its rollout's tally in one vector, to reach the host in one copy."""

    values: jax.Array
    structure: Any = struct.field(pytree_node=False)

    @classmethod
    def pack(cls, metrics: Metrics, tally: Tally) -> Self:
        values, structure = jax.tree.flatten((metrics, tally))
        return cls(jnp.stack(values), structure)

    def unpack(self) -> tuple[dict[str, float], Tally]:
        return self.structure.unflatten(self.values.tolist())


class Trainer:
    """Building one checks all that the config alone cannot, and compiles nothing.

    Each function is written for one device, to be run through `devices.on_each`.
    """

    def __init__(self, config: Config) -> None:
        hosts.require_same_config(json.dumps(to_json(config)))
        config.check_split(devices.count())
        self.config = config
        self.env: Env = JoystickEnv(config.task, config.robot, config.physics)
        if config.networks.symmetric:
            check_mirror(config.robot)
        self.actor = Actor(config.networks, self.env.observation_spaces, self.env.action_space)
        self.critic = Critic(config.networks, self.env.observation_spaces)
        self.learner: Learner = config.algorithm.learner(self.actor, self.critic, devices.mean)

    def new_agent(self, key: jax.Array) -> Agent:
        actor_key, critic_key = jax.random.split(key)
        return Agent(
            self.actor.init(actor_key), self.critic.init(critic_key), Normaliser.create(())
        )

    def agent_shapes(self) -> Agent:
        return jax.eval_shape(lambda: self.new_agent(jax.random.PRNGKey(0)))

    def begin(self, seed: jax.Array, traits: Any, agent: Agent | None) -> tuple[Learning, Keyed]:
        """The learner's and the collector's first states."""
        agent_key, start_key, learn_key, act_key = jax.random.split(jax.random.PRNGKey(seed), 4)
        agent = agent or self.new_agent(agent_key)
        actors = Keyed(
            Actors(begin(self.env, traits, devices.own_key(start_key)), NO_MEMORY), act_key
        )

        def rollout_shapes() -> Transition:
            return jax.eval_shape(self.collect, agent.actor, actors)[1].transitions

        return Learning(self.learner.init(agent, rollout_shapes), learn_key, jnp.int32(0)), actors

    def collect(self, weights: Weights, actors: Keyed) -> tuple[Keyed, Rollout]:
        key, rollout_key = jax.random.split(actors.key)
        steps, rollout_key = self.config.algorithm.rollout_steps, devices.own_key(rollout_key)
        state, rollout = unroll(self.env, self.learner, steps, weights, actors.state, rollout_key)
        return Keyed(state, key), rollout

    def update(self, learner: Learning, rollout: Rollout) -> tuple[Learning, Weights, Report]:
        """Also returns the collector's own copy of the actor, so that `learner` can be donated."""
        key, update_key = jax.random.split(learner.key)
        steps = learner.iteration * float(self.config.steps_per_iteration)  # An int would overflow.
        state, metrics = self.learner.update(learner.state, rollout.transitions, steps, update_key)
        report = Report.pack(metrics, devices.mean(jax.tree.map(jnp.mean, rollout.tally)))
        return Learning(state, key, learner.iteration + 1), state.agent.actor, report
