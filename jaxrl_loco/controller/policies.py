"""A controller's step, `(state, signals) -> (state, output)`, in JAX or in ONNX."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from jaxrl_loco.config.own_code import require_present
from jaxrl_loco.errors import import_extra
from jaxrl_loco.hardware.control.onnx_file import OnnxFile
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.pretrained import is_pretrained
from jaxrl_loco.runs.folders import Run, actor_in, newest_agent
from jaxrl_loco.runs.manifest import config_in


class JaxPolicy:
    """The pipeline and the actor that trained, as one pure function over a flat state.

    The actor's memory comes last in that state.
    """

    def __init__(self, run: Run) -> None:
        config = run.config
        require_present(config.task)
        pipeline = config.task.controller_pipeline(config.robot, config.networks.actor_inputs)
        self._pipeline = pipeline
        self.signal_sizes = pipeline.signal_sizes
        self.output = pipeline.output
        self.facts = pipeline.facts()
        self._actor = actor = Actor(config.networks, pipeline.spaces, pipeline.action_space)
        agent = newest_agent(run)
        self.iteration = agent.iteration
        self._weights = actor_in(agent, actor)
        flat, self._unflatten = ravel_pytree((pipeline.initial_state(), actor.first_memory()))
        self.state_size = flat.size
        self.memory_size = actor.memory_size

    def __call__(self, state: Any, signals: Mapping[str, Any]) -> tuple[jax.Array, jax.Array]:
        own, observation = self.observe(state, signals)
        memory = self._unflatten(state)[1]
        acted = self._actor.step(self._weights, memory, observation, jnp.array(False))
        own, output = self._pipeline.to_output(own, acted.policy.mode(), signals)
        return ravel_pytree((own, acted.memory))[0], output

    def observe(self, state: Any, signals: Mapping[str, Any]) -> tuple[Any, Observation]:
        return self._pipeline.from_signals(self._unflatten(state)[0], signals)


class OnnxPolicy(OnnxFile):
    """An exported controller, with its run's config."""

    def __init__(self, path: Path) -> None:
        import_extra("onnxruntime", "export")
        super().__init__(path)
        self.config = config_in(self.stored_config, path)


def is_onnx(path: Any) -> bool:
    return is_pretrained(path) or (Path(path).suffix.lower() == ".onnx" and not Path(path).is_dir())
