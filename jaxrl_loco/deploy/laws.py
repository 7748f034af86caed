"""A controller's step, `(state, signals) -> (state, joint_targets)`, in JAX or in ONNX."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.state import Signals
from jaxrl_loco.tasks.wiring import Wiring, WiringState
from jaxrl_loco.training.runs import Run, load_actor, stored_config

SIGNAL_MEANINGS = {
    "gyro": "rad/s",
    "gravity": "the unit vector; 0, 0, -1 when level",
    "joint_pos": "rad",
    "joint_vel": "rad/s",
    "command": "forward m/s, left m/s, yaw rad/s",
    "height_scan": "m: the base's height over each point of the config's task.height_scan",
}


class JaxLaw:
    """The wiring and the actor that trained, as one pure function over a flat state."""

    def __init__(self, run: Run) -> None:
        self.config = run.config
        robot, task, networks = run.config.robot, run.config.task, run.config.networks
        for group in networks.actor_inputs:
            if task.observations[group].privileged:
                raise InputError(
                    f"This run's actor reads the privileged group {group!r}, which no robot can "
                    "measure. Train with it out of networks.actor_inputs."
                )
        joints = len(robot.joint_names)
        self.signal_sizes = {
            "gyro": 3,
            "gravity": 3,
            "joint_pos": joints,
            "joint_vel": joints,
            "command": 3,
        }
        if task.height_scan.measured:
            self.signal_sizes["height_scan"] = task.height_scan.size
        self._wiring = wiring = Wiring(task, robot)
        blank = {name: np.zeros(size, np.float32) for name, size in self.signal_sizes.items()}
        example = wiring.senses(wiring.initial_state({}), *self._split(blank))
        spaces = wiring.observation_spaces(networks.actor_inputs, example)

        self._actor = Actor(networks, spaces, wiring.action_space)
        self._weights = load_actor(run, self._actor)
        flat, self._unflatten = ravel_pytree(
            (wiring.initial_state(spaces), self._actor.first_memory())
        )
        self.state_size = flat.size

    def __call__(self, state: Any, signals: Mapping[str, Any]) -> tuple[jax.Array, jax.Array]:
        _, memory = self._unflatten(state)
        wiring, observation = self.observe(state, signals)
        memory, policy, _ = self._actor.step(self._weights, memory, observation, np.False_)
        wiring, targets = self._wiring.act(wiring, policy.mode(), signals["command"])
        state = ravel_pytree((wiring, memory))[0]
        return state, self.config.robot.widen(targets, self.config.robot.home)

    def observe(self, state: Any, signals: Mapping[str, Any]) -> tuple[WiringState, Observation]:
        wiring = self._unflatten(state)[0]
        return self._wiring.observe(wiring, self._wiring.senses(wiring, *self._split(signals)))

    def _split(self, signals: Mapping[str, Any]) -> tuple[Signals, jax.Array]:
        driven = self.config.robot.driven_indices()
        measured = {name: signals[name] for name in self.signal_sizes if name != "command"}
        measured |= {name: signals[name][driven] for name in ("joint_pos", "joint_vel")}
        return Signals(**measured), signals["command"]


class OnnxLaw:
    """An exported controller, run by ONNX Runtime."""

    def __init__(self, path: Path) -> None:
        runtime = import_extra("onnxruntime", "export")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # A pool would spin between steps, for no gain.
        try:
            self.content = path.read_bytes()
            self._session = runtime.InferenceSession(
                self.content, options, ["CPUExecutionProvider"]
            )
            stored = json.loads(self._session.get_modelmeta().custom_metadata_map["jaxrl_loco"])
        except Exception as error:  # The runtime's errors have no narrower class in common.
            reason = error.strerror if isinstance(error, OSError) else "damaged, or not ours"
            raise InputError(
                f"Cannot open {path} ({reason}). Give a controller.onnx that was written by "
                "python -m jaxrl_loco.export."
            ) from error
        self.config = stored_config(stored, path)
        self.signal_sizes = {x.name: x.shape[1] for x in self._session.get_inputs()}
        self.state_size = self.signal_sizes.pop("state")

    def __call__(self, state: Any, signals: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        inputs = {name: signals[name][None] for name in self.signal_sizes} | {"state": state[None]}
        (state,), (targets,) = self._session.run(["next_state", "joint_targets"], inputs)
        return state, targets


def is_onnx(path: Any) -> bool:
    return Path(path).suffix.lower() == ".onnx" and not Path(path).is_dir()
