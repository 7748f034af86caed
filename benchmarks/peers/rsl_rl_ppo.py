"""rsl_rl's PPO, with a config's hyperparameters. Each step of the task is one compiled call."""

import contextlib
import io
from typing import Any

import jax
import numpy as np
import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from benchmarks.peers.task import Note, as_weights
from jaxrl_loco import PPO, Config, EnvState, make_env
from jaxrl_loco.algorithms.schedules import linear_decay
from jaxrl_loco.runtime.devices import compiler_options

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class _Env(VecEnv):
    def __init__(self, config: Config) -> None:
        env = make_env(config, privileged=True)
        self.num_envs = env.num_envs
        self.num_actions = env.action_size
        self.max_episode_length = env.episode_length
        self.device = _DEVICE
        self.cfg = None

        def step(state: EnvState, action: jax.Array) -> Any:
            state = env.step(state, action)
            return state, (state.obs, state.reward, state.done > 0, state.info["truncation"] > 0)

        self._step = jax.jit(step, compiler_options=compiler_options())
        self._state = jax.jit(env.reset)(jax.random.PRNGKey(config.seed))
        self._inputs = _to_torch(self._state.obs)

    def get_observations(self) -> TensorDict:
        return TensorDict(self._inputs, batch_size=[self.num_envs])

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict]:
        self._state, results = self._step(self._state, actions.cpu().numpy())
        self._inputs, reward, ended, truncated = _to_torch(results)
        return self.get_observations(), reward, ended, {"time_outs": truncated}


def _to_torch(tree: Any) -> Any:
    return jax.tree.map(lambda x: torch.from_numpy(np.array(x)).to(_DEVICE), tree)


def train(config: Config, note: Note) -> None:
    ppo = config.algorithm
    networks = config.networks
    assert isinstance(ppo, PPO)
    model = {"class_name": "MLPModel", "activation": networks.activation, "obs_normalization": True}
    noise = {"class_name": "GaussianDistribution", "init_std": networks.initial_std}
    settings = {
        "num_steps_per_env": ppo.rollout_steps,
        "check_for_nan": False,
        "obs_groups": {"actor": ["state"], "critic": ["privileged_state"]},
        "actor": model | {"hidden_dims": networks.actor_sizes, "distribution_cfg": noise},
        "critic": model | {"hidden_dims": networks.critic_sizes},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": ppo.epochs,
            "num_mini_batches": ppo.minibatches,
            "gamma": ppo.gamma,
            "lam": ppo.lam,
            "clip_param": ppo.clip,
            "use_clipped_value_loss": ppo.value_clip is not None,
            "entropy_coef": ppo.entropy_weight,
            "learning_rate": ppo.learning_rate,
            "schedule": "adaptive" if ppo.schedule == "kl_minibatch" else "fixed",
            "desired_kl": ppo.kl_target,
            "max_grad_norm": ppo.max_gradient_norm,
        },
    }
    shares = np.array(
        linear_decay(
            jax.numpy.arange(1.0, config.iterations + 1) * config.steps_per_iteration,
            config.total_steps,
            ppo.decay_to,
        )
    )

    def after_iteration(runner: OnPolicyRunner, iteration: int, *metrics: object) -> None:
        if ppo.schedule == "linear":  # rsl_rl has no such schedule of its own.
            runner.alg.optimizer.param_groups[0]["lr"] = float(
                ppo.learning_rate * shares[iteration]
            )
        if 0 < iteration < config.iterations - 1:
            return
        actor = runner.alg.get_policy()
        linear = [layer for layer in actor.mlp if isinstance(layer, torch.nn.Linear)]
        layers = [(_to_numpy(layer.weight.T), _to_numpy(layer.bias)) for layer in linear]
        inputs = actor.obs_normalizer
        weights = as_weights(layers, _to_numpy(inputs.mean), _to_numpy(inputs.std + inputs.eps))
        note((iteration + 1) * config.steps_per_iteration, weights)

    if max(networks.actor_sizes) <= 128:  # Measured: for such networks, more threads are slower.
        torch.set_num_threads(1)
    torch.manual_seed(config.seed)
    with contextlib.redirect_stdout(io.StringIO()):
        runner = OnPolicyRunner(_Env(config), settings, device=_DEVICE)
        runner.iteration_callbacks.append(after_iteration)
        runner.learn(config.iterations)


def _to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
