"""A config turned into the pure functions of `core`: an environment, or a whole trainer."""

import dataclasses
import functools
import json
from pathlib import Path

import jax
import jax.numpy as jnp
from chex import ArrayTree

from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.core.batch_env import BatchEnv
from jaxrl_loco.core.episodes import advance, begin
from jaxrl_loco.core.learner import Agent, Setup
from jaxrl_loco.core.policy import Policy
from jaxrl_loco.core.trainer import PureTrainer, TrainState
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.runs.config import Config, resolve
from jaxrl_loco.runs.fingerprints import Fingerprints, take_fingerprints
from jaxrl_loco.runtime import devices, hosts
from jaxrl_loco.training.capacity import check_capacity
from jaxrl_loco.training.sources import Sources


def make_env(config: Config, *, privileged: bool = False) -> BatchEnv:
    """Make `config.num_envs` environments, with their curricula at their final values.

    `state.obs` is one array of what the actor reads. With `privileged` or with images it is a dict,
    as in Playground: that as `state`, the critic's as `privileged_state`, and `pixels/GROUP`.
    """
    config = resolve(config)
    env = config.build_env()
    spaces = env.observation_spaces
    networks = config.networks.reading(spaces)
    roles = {"state": networks.actor_inputs}
    roles |= {"privileged_state": networks.critic_inputs} if privileged else {}
    inputs: dict = {
        name: [x for x in groups if not spaces[x].image] for name, groups in roles.items()
    }
    inputs |= {f"pixels/{x}": [x] for groups in roles.values() for x in groups if spaces[x].image}
    backend = env.simulator.backend if isinstance(env, RobotEnv) else type(config.task).__name__
    return BatchEnv(env, config.num_envs, config.seed, inputs, backend)


class Trainer(PureTrainer):
    """`init(key)` and `step(state)`, for `jit`, `scan`, and `vmap` over keys.

    Building one checks all that the config alone cannot, and compiles nothing. The key decides the
    weights, the episodes and the exploration, and `config.seed` only the robots' masses.

    Attributes:
        config: with all that was left to the machine or the algorithm written in.
    """

    def __init__(
        self, config: Config, *, folder: Path | None = None, on_all_devices: bool = False
    ) -> None:
        """The keywords are for `fit`. A run's `folder` has its copy of any teacher."""
        config = resolve(config)
        count = devices.count() if on_all_devices else 1
        if on_all_devices:
            hosts.require_same_config(json.dumps(to_json(config)))
        config.check_split(count)
        env = config.build_env()
        if isinstance(env, RobotEnv):  # A run resumes on the engine that it started on.
            config = override(config, {"physics.backend": env.simulator.backend})
        if config.num_envs % (env.team_size * count):
            raise InputError(
                f"num_envs counts agents, so it must be a multiple of {env.team_size * count}. "
                f"A game has {env.team_size}."
            )
        spaces = env.observation_spaces
        networks = config.algorithm.complete(config.networks.reading(spaces))
        self.config = config = dataclasses.replace(config, networks=networks)
        self.sources = Sources(config, env, folder)
        device_mean = devices.mean if on_all_devices else lambda tree: tree
        setup = Setup(
            networks, spaces, env.action_space, config.num_envs // count, count,
            device_mean, self.sources.teacher, env.examples,
        )  # fmt: skip
        learner = config.algorithm.over(config.total_steps).learner(setup)
        check_capacity(config, env)

        env_params = env.draw_params(config.seed, config.num_envs)
        spread = {"own_key": devices.own_key} if on_all_devices else {}
        super().__init__(env, learner, env_params, self.sources.demonstrations, **spread)
        # Any fault of the user's own shows now, before a run is written.
        if networks.actor_encoder or networks.critic_encoder:
            self.agent_shapes()
        if env.first_curriculum() is not None:
            jax.eval_shape(self._try_curriculum, env_params, jax.random.PRNGKey(0))

    def policy(self, state: TrainState) -> Policy:
        """Return the controller that one run has learned so far."""
        config = self.config
        pipeline = config.task.controller_pipeline(config.robot, config.networks.actor_inputs)
        return Policy(pipeline, self.learner.actor, state.agent.actor)

    @functools.cached_property
    def fingerprints(self) -> Fingerprints:
        return take_fingerprints(self.config, self.env)

    def agent_shapes(self) -> Agent:
        return jax.eval_shape(lambda: self.learner.new_agent(jax.random.PRNGKey(0)))

    def _try_curriculum(self, env_params: ArrayTree, key: jax.Array) -> ArrayTree:
        env = self.env
        curriculum = env.first_curriculum()
        episodes = begin(env, env.with_curriculum(env_params, curriculum), key)
        action = jnp.zeros((len(episodes.length), *env.action_space.shape))
        stats = jax.tree.map(jnp.mean, advance(env, episodes, action, key)[2])
        return env.next_curriculum(curriculum, jnp.zeros(()), stats.means(1))
