"""Training as pure functions: begin, collect a rollout, and update."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.env import Env
from jaxrl_loco.core.learner import Agent, Learner, LearnerState, Metrics, Transition
from jaxrl_loco.core.rollout import Actors, Rollout, unroll
from jaxrl_loco.networks.actor_critic import Weights


class Behaviour(struct.PyTreeNode):
    """All that a rollout takes from the learner."""

    weights: Weights
    curriculum: ArrayTree


class Learning(struct.PyTreeNode):
    state: LearnerState
    key: jax.Array  # the same on every device, until it is used
    iteration: jax.Array  # [] updates so far
    curriculum: ArrayTree  # the environment's, or None

    @property
    def behaviour(self) -> Behaviour:
        return Behaviour(self.state.agent.actor, self.curriculum)


class Collecting(struct.PyTreeNode):
    state: Actors
    key: jax.Array  # likewise


class TrainState(struct.PyTreeNode):
    """A whole run between two iterations. It is what a checkpoint holds."""

    learner: Learning
    actors: Collecting
    queue: list[Rollout]  # collected and not yet learned from, oldest first

    @property
    def agent(self) -> Agent:
        return self.learner.state.agent


class PureTrainer:
    """Each function is written for one device. `fit` runs the last three on every device."""

    def __init__(
        self,
        env: Env,
        learner: Learner,
        env_params: ArrayTree,
        demonstrations: ArrayTree = None,
        own_key: Callable[[jax.Array], jax.Array] = lambda key: jax.random.fold_in(key, 0),
    ) -> None:
        """`own_key` gives each device a random stream of its own."""
        self.env = env
        self.learner = learner
        self.env_params = env_params
        self.demonstrations = demonstrations
        self._own_key = own_key
        self._rollout_steps: int = learner.config.rollout_steps
        self._envs = learner.setup.envs * learner.setup.devices

    def init(self, key: jax.Array) -> TrainState:
        """Make new networks and episodes, and collect any rollouts that APPO runs ahead by."""
        learner, actors = self.begin(key, self.env_params, None)
        queue = []
        for _ in range(self.learner.config.rollouts_ahead):
            actors, rollout = self.collect(learner.behaviour, actors)
            queue.append(rollout)
        return TrainState(learner, actors, queue)

    def step(self, state: TrainState) -> tuple[TrainState, Metrics]:
        """Run one iteration. The means over episodes are NaN if none ended in it."""
        actors, newest = self.collect(state.learner.behaviour, state.actors)
        oldest, *queue = *state.queue, newest
        learner, metrics = self.update(state.learner, oldest, self.demonstrations)
        steps = self._steps_after(learner.iteration)
        metrics |= {"iteration": learner.iteration, "steps": steps}
        return TrainState(learner, actors, queue), metrics

    def begin(
        self, key: jax.Array, env_params: ArrayTree, agent: Agent | None
    ) -> tuple[Learning, Collecting]:
        agent_key, start_key, learn_key, act_key = jax.random.split(key, 4)
        agent = agent or self.learner.new_agent(agent_key)
        behaviour = Behaviour(agent.actor, self.env.first_curriculum())
        env_params = self._staged(env_params, behaviour)
        first = Actors.begin(self.env, self.learner.actor, env_params, self._own_key(start_key))
        actors = Collecting(first, act_key)

        def rollout_shapes() -> Transition:
            return jax.eval_shape(self.collect, behaviour, actors)[1].transitions

        state = self.learner.init(agent, rollout_shapes)
        return Learning(state, learn_key, jnp.int32(0), behaviour.curriculum), actors

    def collect(self, behaviour: Behaviour, actors: Collecting) -> tuple[Collecting, Rollout]:
        key, rollout_key = jax.random.split(actors.key)
        episodes = actors.state.episodes
        episodes = episodes.replace(env_params=self._staged(episodes.env_params, behaviour))
        state, rollout = unroll(
            self.env,
            self.learner.actor,
            self.learner.explore,
            self._rollout_steps,
            behaviour.weights,
            actors.state.replace(episodes=episodes),
            self._own_key(rollout_key),
            self.learner.config.acting,
        )
        return Collecting(state, key), rollout

    def update(
        self, learner: Learning, rollout: Rollout, demonstrations: ArrayTree = None
    ) -> tuple[Learning, Metrics]:
        key, update_key = jax.random.split(learner.key)
        state = learner.state
        if demonstrations is not None:
            state = self.learner.with_demonstrations(state, demonstrations)
        steps = self._steps_after(learner.iteration)
        state, metrics = self.learner.update(
            state, rollout.transitions, steps, self._own_key(update_key)
        )

        stats = self.learner.device_mean(jax.tree.map(jnp.mean, rollout.stats))
        means = stats.means(self._rollout_steps)
        curriculum = learner.curriculum
        if curriculum is not None:
            steps = self._steps_after(learner.iteration + 1)
            curriculum, reached = self.env.next_curriculum(curriculum, steps, means)
            metrics |= reached
        metrics |= means | {
            "episode/count": jnp.round(stats.episodes * self._envs),
            "episode/diverged": jnp.round(stats.diverged * self._envs),
        }
        return Learning(state, key, learner.iteration + 1, curriculum), metrics

    def _steps_after(self, iterations: jax.Array) -> jax.Array:
        """Count them in a float, since an int would overflow."""
        return iterations * float(self._envs * self._rollout_steps)

    def _staged(self, env_params: ArrayTree, behaviour: Behaviour) -> ArrayTree:
        if behaviour.curriculum is None:
            return env_params
        return self.env.with_curriculum(env_params, behaviour.curriculum)
