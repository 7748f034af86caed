"""MuJoCo's C engine on a thread pool, called back from compiled code once a control step."""

import collections
import copy
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from mujoco.batch import Batch, SimulationError

from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import has_accelerator
from jaxrl_loco.physics.state import EngineOutput, Hardware, Inertials, PhysicsState

_LARGEST_INPUT = 1e9  # MuJoCo warns of anything past 1e10.


class NativeEngine:
    """An `Engine`. JAX owns all state, so a `Batch` is only scratch space, lent to one call."""

    def __init__(self, scene: Scene, threads: int) -> None:
        self._model, self._feet = copy.copy(scene.model), scene.feet
        # Left to itself, MuJoCo hides a divergence by resetting.
        self._model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
        self._threads = threads or max(1, _usable_cores() // jax.local_device_count())
        self._idle: dict[int, list[Batch]] = collections.defaultdict(list)
        # Divergences are counted in the metrics, not in a MUJOCO_LOG.TXT in the user's folder.
        logging = mujoco.MjLogConfig.get()
        logging.logto_file = False
        logging.set()

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        sensor_data: Any = jax.ShapeDtypeStruct((len(targets), self._model.nsensordata), np.float32)
        inputs = (state, inertials, hardware, targets)
        state, sensor_data = _call_host(self._serve, (state, sensor_data), *inputs)
        return EngineOutput(state, sensor_data, overflowed=jnp.zeros(len(targets), bool))

    def _serve(self, state: Any, *others: Any) -> tuple[PhysicsState, np.ndarray]:
        idle = self._idle[len(state.qpos)]
        try:
            batch = idle.pop()
        except IndexError:
            batch = Batch(self._model, len(state.qpos), self._threads)
        outputs = self._simulate(batch, state, *others)
        idle.append(batch)
        return outputs

    def _simulate(
        self, batch: Batch, state: Any, inertials: Any, hardware: Any, targets: np.ndarray
    ) -> tuple[PhysicsState, np.ndarray]:
        """Step the robots whose inputs are sound. The rest, and any that fail, become NaN."""
        batch.qpos, batch.qvel, batch.qacc_warmstart = state.qpos, state.qvel, state.warm_start
        for name, values in inertials.items():
            batch.expand(name)[:] = values
        batch.expand("geom_friction")[:, self._feet, :2] = hardware.friction[:, None]
        batch.expand("actuator_gainprm")[..., 0] = hardware.kp
        batch.expand("actuator_biasprm")[..., 1] = -hardware.kp
        batch.expand("actuator_biasprm")[..., 2] = -hardware.kd
        batch.warning[:] = 0

        inputs = np.hstack([state.qpos, state.qvel, targets.reshape(len(targets), -1)])
        sound = (np.abs(inputs) < _LARGEST_INPUT).all(axis=1)
        fields = (batch.qpos, batch.qvel, batch.qacc_warmstart, batch.sensordata)
        try:
            batch.rollout(targets.shape[1], targets[sound], record=(), ids=sound)
        except SimulationError as error:
            sound[error.ids] = False
        sound &= ~batch.warning.reshape(len(sound), -1).any(axis=1)

        outputs: list[Any] = [
            np.where(sound[:, None], x, np.nan).astype(np.float32) for x in fields
        ]
        return PhysicsState(*outputs[:3]), outputs[3]


def _call_host(function: Callable[..., Any], like: Any, *arguments: Any) -> Any:
    """Call a pure function of NumPy arrays from compiled code."""

    def on_numpy(*arguments: Any) -> Any:
        return function(*jax.tree.map(np.asarray, arguments))

    def in_place(context: object, outputs: Any, *arguments: Any) -> None:
        jax.tree.map(np.copyto, jax.tree.map(np.asarray, outputs), on_numpy(*arguments))

    if has_accelerator():
        return jax.pure_callback(on_numpy, like, *arguments)
    # On a CPU, `pure_callback` waits for copies made by the very thread pool that it runs on, and
    # deadlocks once there are as many callbacks as cores. This one is handed XLA's own buffers.
    return buffer_callback(in_place, like)(*arguments)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
