"""Brax's PPO, with a config's hyperparameters. The task is compiled into its training loop."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from brax.envs.base import State
from brax.training.agents.ppo import networks as ppo_networks
from brax.training.agents.ppo import train as ppo_training

from benchmarks.peers.task import Note, Task, as_weights
from jaxrl_loco import PPO, Config
from jaxrl_loco.runtime import devices


class _Env:
    """What Brax's own wrappers would make: a batch that resets itself."""

    def __init__(self, config: Config) -> None:
        self._task = Task(config)
        self.action_size = self._task.action_size

    @property
    def unwrapped(self) -> "_Env":
        return self

    def reset(self, keys: jax.Array) -> State:
        state = self._task.reset(keys[0])
        zeros = jnp.zeros(len(state[0].length))
        return self._wrap(state, zeros, zeros, zeros)

    def step(self, wrapped: State, action: jax.Array) -> State:
        state, step = self._task.step(wrapped.pipeline_state, action)
        flags = (step.terminated | step.truncated, step.truncated)
        return self._wrap(state, step.reward, *map(jnp.float32, flags))

    def _wrap(self, state: Any, reward: jax.Array, done: jax.Array, cut: jax.Array) -> State:
        info = {"truncation": cut, "episode_done": done, "episode_metrics": {}}
        return State(state, self._task.inputs(state), reward, done, {}, info)


def train(config: Config, note: Note, steps_between_notes: int = 16_000) -> None:
    # Brax 0.14 calls this function, which JAX has since dropped.
    vars(jax)["device_put_replicated"] = lambda tree, _: devices.replicate(jax.device_get(tree))
    ppo = config.algorithm
    networks = config.networks
    env = _Env(config)
    assert isinstance(ppo, PPO) and networks.distribution != "tanh"

    def after_epoch(steps: int, make_policy: object, params: Any) -> None:
        inputs = params[0]
        policy = params[1]["params"]
        layers = [*policy["MLP_0"].values(), policy["Dense_0"]]
        pairs = [(layer["kernel"], layer["bias"]) for layer in layers]
        if steps:
            note(steps, as_weights(pairs, inputs.mean["actor"], inputs.std["actor"]))

    ppo_training.train(
        env,
        num_timesteps=config.iterations * config.steps_per_iteration,
        num_evals=1
        + max(1, config.iterations // -(-steps_between_notes // config.steps_per_iteration)),
        run_evals=False,
        wrap_env=False,
        seed=config.seed,
        num_envs=config.num_envs,
        episode_length=1,  # Only its evaluator reads this.
        unroll_length=ppo.rollout_steps,
        batch_size=config.num_envs // ppo.minibatches,
        num_minibatches=ppo.minibatches,
        num_updates_per_batch=ppo.epochs,
        discounting=ppo.gamma,
        gae_lambda=ppo.lam,
        clipping_epsilon=ppo.clip,
        entropy_cost=ppo.entropy_weight,
        learning_rate=ppo.learning_rate,
        max_grad_norm=ppo.max_gradient_norm,
        normalize_observations=True,
        network_factory=functools.partial(
            ppo_networks.make_ppo_networks,
            policy_hidden_layer_sizes=networks.actor_sizes,
            value_hidden_layer_sizes=networks.critic_sizes,
            activation=getattr(nn, networks.activation),
            policy_obs_key="actor",
            value_obs_key="critic",
            distribution_type="normal",
            init_noise_std=networks.initial_std,
        ),
        policy_params_fn=after_epoch,
    )
