"""Playing a policy in its task's evaluation, with no exploration."""

import functools
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.env import Env
from jaxrl_loco.core.episodes import replace_rows
from jaxrl_loco.networks.actor_critic import Actor, Weights
from jaxrl_loco.networks.memory import Memory
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runtime.devices import compiler_options
from jaxrl_loco.tasks.evaluation import Results, Scenario, StepRecord

_CHUNK_STEPS = 25  # One program serves any length of episode.


class Trial(struct.PyTreeNode):
    """A batch of episodes under way."""

    env_params: ArrayTree
    state: Any
    observation: Observation
    memory: Memory
    start: jax.Array  # [B] bool: the next step is an episode's first
    key: jax.Array


class BatchPolicy(Protocol):
    """Chooses the actions of a batch."""

    groups: tuple[str, ...]  # the observations that it reads

    def first_memory(self, env: Env, count: int) -> Memory: ...

    def __call__(
        self, env: Env, weights: Weights | None, trial: Trial
    ) -> tuple[Memory, jax.Array]: ...


class ActorPolicy:
    def __init__(self, config: Config) -> None:
        self._networks = config.networks
        self.groups = config.networks.actor_inputs

    def actor(self, env: Env) -> Actor:
        return Actor(self._networks, env.observation_spaces, env.action_space)

    def first_memory(self, env: Env, count: int) -> Memory:
        return self.actor(env).first_memory(count)

    def __call__(self, env: Env, weights: Weights | None, trial: Trial) -> tuple[Memory, jax.Array]:
        assert weights
        output = self.actor(env).step(weights, trial.memory, trial.observation, trial.start)
        return output.memory, output.policy.mode()


class Evaluator:
    def __init__(self, config: Config, policy: BatchPolicy, scenario: Scenario) -> None:
        self.evaluation = config.evaluation(policy.groups, scenario)
        self.env = self.evaluation.env
        self._policy = policy
        jit = functools.partial(jax.jit, compiler_options=compiler_options())
        self._begin = jit(self.begin)
        self._play_chunk = jit(self._scan)

    def begin(self, env_params: ArrayTree, key: jax.Array) -> Trial:
        key, reset_key = jax.random.split(key)
        state, observation = self.env.reset(env_params, reset_key)
        count = len(jax.tree.leaves(env_params)[0])
        memory = self._policy.first_memory(self.env, count)
        return Trial(env_params, state, observation, memory, jnp.zeros(count, bool), key)

    def step(self, weights: Weights | None, trial: Trial) -> tuple[Trial, StepRecord]:
        key, step_key = jax.random.split(trial.key)
        memory, action = self._policy(self.env, weights, trial)
        state, outcome, details = self.evaluation.step(
            trial.env_params, trial.state, action, step_key
        )
        real = ~outcome.flag("idle")
        fell = (outcome.terminated | outcome.flag("failed")) & real
        timed_out = outcome.flag("truncated") & real & ~fell
        record = StepRecord(outcome.reward, fell, timed_out, real, outcome.metrics, **details)

        trial = trial.replace(state=state, observation=outcome.observation, memory=memory, key=key)
        if self.evaluation.restarts:
            trial = self._restart(trial, fell | timed_out | ~real)
        return trial, record

    def record(
        self, weights: Weights | None, episodes: int, steps: int, seed: int = 0
    ) -> StepRecord:
        """[steps, episodes, ...], on the host."""
        return self._play(weights, episodes, steps, seed)[0]

    def record_signals(self, weights: Weights | None, steps: int) -> dict[str, np.ndarray]:
        """What a deployed controller would be given at each step, [steps, ...]."""
        signals = self._play(weights, 1, steps, seed=0, keep_signals=True)[1]
        return {name: np.nan_to_num(x[:, 0]) for name, x in signals.items()}

    def evaluate(self, weights: Weights | None, episodes: int, seed: int = 0) -> Results:
        steps = self.evaluation.steps
        records, _ = self._play(
            weights, episodes, steps, seed, until_ended=self.evaluation.restarts
        )
        return self.evaluation.measure(records)

    def _play(
        self,
        weights: Weights | None,
        episodes: int,
        steps: int,
        seed: int,
        keep_signals: bool = False,
        until_ended: bool = False,
    ) -> tuple[StepRecord, dict[str, np.ndarray]]:
        team = self.env.team_size
        env_params = self.env.draw_params(seed, -(-episodes // team) * team)
        trial = self._begin(env_params, jax.random.PRNGKey(np.uint32(seed)))
        chunks: list[tuple[StepRecord, Observation]] = []
        has_ended = np.zeros(episodes, bool)
        try:
            while len(chunks) * _CHUNK_STEPS < steps and not (until_ended and has_ended.all()):
                trial, (records, signals) = self._play_chunk(weights, trial)
                chunks.append(jax.device_get((records, signals if keep_signals else {})))
                has_ended |= np.any(chunks[-1][0].fell | chunks[-1][0].timed_out, axis=0)[:episodes]
        finally:
            self.env.close()
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:steps, :episodes], *chunks)

    def _scan(
        self, weights: Weights | None, trial: Trial
    ) -> tuple[Trial, tuple[StepRecord, Observation]]:
        def step(trial: Trial, _: None) -> tuple[Trial, tuple[StepRecord, Observation]]:
            signals = self.env.signals(trial.state, trial.observation)
            trial, record = self.step(weights, trial)
            return trial, (record, signals)

        return jax.lax.scan(step, trial, length=_CHUNK_STEPS)

    def _restart(self, trial: Trial, rows: jax.Array) -> Trial:
        key = jax.random.fold_in(trial.key, 0)
        reset = functools.partial(self.env.reset, trial.env_params, key, trial.state)
        state, observation = replace_rows(rows, (trial.state, trial.observation), reset)
        return trial.replace(state=state, observation=observation, start=rows)
