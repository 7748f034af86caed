"""Brax's PPO, with a config's hyperparameters. The task is compiled into its training loop."""

import functools
from typing import Any

import flax.linen as nn
import jax
from brax.training.agents.ppo import networks as ppo_networks
from brax.training.agents.ppo import train as ppo_training

from benchmarks.peers.task import Note, as_weights
from jaxrl_loco import PPO, Config, make_env
from jaxrl_loco.runtime import devices

EPOCHS = 8  # The first shows when it has started, and so gives its pace.


def train(config: Config, note: Note) -> None:
    # Brax 0.14 calls this function, which JAX has since dropped.
    vars(jax)["device_put_replicated"] = lambda tree, _: devices.replicate(jax.device_get(tree))
    ppo = config.algorithm
    networks = config.networks
    env = make_env(config, privileged=True)
    assert isinstance(ppo, PPO) and networks.distribution != "tanh"

    def after_epoch(steps: int, make_policy: object, params: Any) -> None:
        inputs = params[0]
        policy = params[1]["params"]
        layers = [*policy["MLP_0"].values(), policy["Dense_0"]]
        pairs = [(layer["kernel"], layer["bias"]) for layer in layers]
        if steps:
            note(steps, as_weights(pairs, inputs.mean["state"], inputs.std["state"]))

    ppo_training.train(
        env,
        num_timesteps=config.iterations * config.steps_per_iteration,
        num_evals=1 + EPOCHS,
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
            policy_obs_key="state",
            value_obs_key="privileged_state",
            distribution_type="normal",
            init_noise_std=networks.initial_std,
        ),
        policy_params_fn=after_epoch,
    )
