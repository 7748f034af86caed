"""MuJoCo's C engine on a thread pool, called back from compiled code once a control step."""

import collections
import functools
import os
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState

_LARGEST_INPUT = 1e9  # MuJoCo warns of anything past 1e10.


class NativeEngine:
    """An `Engine`. JAX owns all state, so a `Batch` is only scratch space, lent to one call."""

    def __init__(self, scene: Scene, threads: int) -> None:
        self._scene = scene
        self._threads = threads or max(1, _usable_cores() // jax.local_device_count())
        self._idle: dict[int, list[Batch]] = collections.defaultdict(list)
        # Divergences are counted in the metrics, not in a MUJOCO_LOG.TXT in the user's folder.
        logging = mujoco.MjLogConfig.get()
        logging.logto_file = False
        logging.set()

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> tuple[PhysicsState, jax.Array]:
        # Each array that crosses a callback has a price, so one goes each way.
        inputs, structure = jax.tree.flatten((state, inertials, hardware, targets))
        shapes = [array.shape for array in inputs]
        robots, model = len(targets), self._scene.model
        packed = jnp.concatenate([array.reshape(robots, -1) for array in inputs], axis=1)

        sizes = np.array([model.nq, model.nv, model.nv, model.nsensordata])
        result = jax.ShapeDtypeStruct((robots, sizes.sum()), jnp.float32)
        outputs = jax.pure_callback(
            functools.partial(self._serve, structure, shapes), result, packed
        )
        qpos, qvel, warm_start, sensor_data = jnp.split(outputs, sizes.cumsum()[:-1], axis=1)
        return PhysicsState(qpos, qvel, warm_start), sensor_data

    def _serve(
        self, structure: Any, shapes: list[tuple[int, ...]], packed: jax.Array
    ) -> np.ndarray:
        rows = np.asarray(packed)
        ends = np.cumsum([np.prod(shape[1:], dtype=int) for shape in shapes])
        columns = np.split(rows, ends[:-1], axis=1)
        inputs = jax.tree.unflatten(structure, map(np.reshape, columns, shapes))
        sound = (np.abs(rows) < _LARGEST_INPUT).all(axis=1)

        idle = self._idle[len(rows)]
        try:
            batch = idle.pop()
        except IndexError:
            batch = Batch(self._scene.model, len(rows), self._threads)
        outputs = self._simulate(batch, sound, *inputs)
        idle.append(batch)
        return outputs

    def _simulate(
        self,
        batch: Batch,
        sound: np.ndarray,
        state: PhysicsState,
        inertials: Inertials,
        hardware: Hardware,
        targets: np.ndarray,
    ) -> np.ndarray:
        """Step the robots whose inputs are `sound`. The rest, and any that fail, become NaN."""
        batch.qpos, batch.qvel, batch.qacc_warmstart = state.qpos, state.qvel, state.warm_start
        for name, values in inertials.items():
            batch.expand(name)[:] = values
        batch.expand("geom_friction")[:, self._scene.feet, :2] = hardware.friction[:, None]
        batch.expand("actuator_gainprm")[..., 0] = hardware.kp
        batch.expand("actuator_biasprm")[..., 1] = -hardware.kp
        batch.expand("actuator_biasprm")[..., 2] = -hardware.kd
        batch.warning[:] = 0

        sensor_data = batch.sensordata
        try:
            batch.rollout(targets.shape[1], targets[sound], record=(), ids=sound)
        except SimulationError as error:
            sound[error.ids] = False
        sound &= ~batch.warning.reshape(len(sound), -1).any(axis=1)

        outputs = np.hstack([batch.qpos, batch.qvel, batch.qacc_warmstart, sensor_data])
        outputs[~sound] = np.nan
        return outputs.astype(np.float32)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
