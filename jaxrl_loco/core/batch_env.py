"""An environment as JAX programs expect one: `reset(key)` and `step(state, action)`."""

import functools
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.env import Env
from jaxrl_loco.core.episodes import Episodes, EpisodeStats, Step, advance, begin
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Observation

Obs = jax.Array | dict[str, jax.Array]


class EnvState(struct.PyTreeNode):
    """A batch, after a step. Its fields are those of Brax's `State`, and a key.

    Attributes:
        obs: what the actor reads. Where `done`, it is the next episode's first.
        reward: [B].
        done: [B], 1.0 where the episode ended.
        metrics: each [B], by the tags of `metrics.jsonl`.
        info: `truncation`, which is 1.0 for a time-out; `final_obs`, from before any reset; and the
            episode's `steps` so far.
        pipeline_state: all the rest. Its `observation` has each group by name.
    """

    pipeline_state: Episodes
    obs: Obs
    reward: jax.Array
    done: jax.Array
    metrics: dict[str, jax.Array]
    info: dict[str, ArrayTree]
    key: jax.Array


class BatchEnv:
    """A batch of environments that reset themselves, and Brax's `Env` once it has been wrapped.

    Attributes:
        num_envs: the size of a batch.
        action_size: of each one's action.
        observation_size: of `obs`, or of each of its arrays.
        episode_length: the time limit, in steps.
        backend: the physics engine.
    """

    def __init__(
        self, env: Env, num_envs: int, seed: int, inputs: dict[str, Sequence[str]], backend: str
    ) -> None:
        """`inputs` has the observation groups that go in each array of `obs`."""
        self._env = env
        self._seed = seed
        self._inputs = inputs
        self.num_envs = num_envs
        (self.action_size,) = env.action_space.shape
        self.episode_length = env.episode_steps
        self.backend = backend
        self._params_for = functools.cache(self._draw_params)
        blank = {group: jnp.zeros(x.shape) for group, x in env.observation_spaces.items()}
        obs = self._obs(blank)
        self.observation_size = jax.tree.map(jnp.shape, obs) if isinstance(obs, dict) else len(obs)

    @property
    def unwrapped(self) -> Self:
        return self

    def reset(self, key: jax.Array) -> EnvState:
        """Start `num_envs` episodes. With a batch of keys, as from Brax, start that many."""
        count = self.num_envs
        if jax.random.key_data(key).ndim == 2:
            count, key = len(key), key[0]
        key, start_key = jax.random.split(key)
        episodes = begin(self._env, self._params_for(count), start_key, staggered=False)
        action = jnp.zeros((count, self.action_size))
        shapes = jax.eval_shape(functools.partial(advance, self._env), episodes, action, key)[1:]
        step, stats = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        return self._state(
            episodes, step.replace(next_observation=episodes.observation), stats, key
        )

    def step(self, state: EnvState, action: jax.Array) -> EnvState:
        if jnp.shape(action) != (shape := (len(state.done), self.action_size)):
            raise InputError(f"The action has shape {jnp.shape(action)}. Give {shape}.")
        key, step_key = jax.random.split(state.key)
        after = self._state(*advance(self._env, state.pipeline_state, action, step_key), key)
        return after.replace(metrics=state.metrics | after.metrics, info=state.info | after.info)

    def signals(self, state: EnvState) -> dict[str, jax.Array]:
        """Return what each robot's deployed controller would be given now, [B, ...]."""
        episodes = state.pipeline_state
        return self._env.signals(episodes.state, episodes.observation)

    def _state(
        self, episodes: Episodes, step: Step, stats: EpisodeStats, key: jax.Array
    ) -> EnvState:
        metrics, totals = jax.tree.map(jnp.float32, (stats.per_step, stats.per_episode))
        done = jnp.float32(stats.episodes)
        info = {
            "truncation": jnp.float32(step.truncated),
            "time_out": jnp.float32(step.truncated),
            "final_obs": self._obs(step.next_observation),
            "steps": episodes.length + totals["episode/length"],
            "episode_done": done,
            "episode_metrics": {tag.removeprefix("episode/"): x for tag, x in totals.items()},
        }
        return EnvState(
            episodes, self._obs(episodes.observation), step.reward, done, metrics, info, key
        )

    def _obs(self, observation: Observation) -> Obs:
        obs = {
            name: jnp.concatenate([observation[group] for group in groups], axis=-1)
            for name, groups in self._inputs.items()
            if groups
        }
        return obs["state"] if list(obs) == ["state"] else obs

    def _draw_params(self, count: int) -> ArrayTree:
        with jax.ensure_compile_time_eval():
            return jax.device_get(self._env.draw_params(self._seed, count))
