"""What a peer is handed, and what it hands back."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco import Config
from jaxrl_loco.core.episodes import Episodes, Step, advance, begin
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.networks.normaliser import Normaliser

# Called as training goes on, with the steps taken and the actor so far.
Note = Callable[[int, Weights], None]


class Task:
    """The environments that our own rollout steps, with their time limits and resets."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._env = config.build_env()
        self._env_params = self._env.draw_params(config.seed, config.num_envs)
        self.action_size = self._env.action_space.size
        self.episode_steps = self._env.episode_steps

    def reset(self, key: jax.Array) -> tuple[Episodes, jax.Array]:
        key, start_key = jax.random.split(key)
        return begin(self._env, self._env_params, start_key), key

    def step(self, state: Any, action: jax.Array) -> tuple[tuple[Episodes, jax.Array], Step]:
        key, step_key = jax.random.split(state[1])
        episodes, step, _ = advance(self._env, state[0], action, step_key)
        return (episodes, key), step

    def inputs(self, state: Any) -> dict[str, jax.Array]:
        networks = self._config.networks.reading(self._env.observation_spaces)
        return {
            name: jnp.concatenate([state[0].observation[group] for group in groups], axis=-1)
            for name, groups in {
                "actor": networks.actor_inputs,
                "critic": networks.critic_inputs,
            }.items()
        }


def as_weights(layers: Sequence[tuple[Any, Any]], mean: Any, std: Any) -> Weights:
    """A peer's actor as ours, from each layer's kernel [in, out] and bias, and its normaliser."""
    *hidden, output = ({"kernel": np.array(k), "bias": np.array(b)} for k, b in layers)
    params: Any = {f"hidden_{index}": layer for index, layer in enumerate(hidden)}
    params |= {"output": output, "log_std": np.zeros_like(output["bias"])}
    moments: list[Any] = [np.array(mean).ravel(), np.square(std).ravel(), np.float32(1)]
    return Weights(params, Normaliser(*moments))
