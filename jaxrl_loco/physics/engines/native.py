"""MuJoCo's C engine on a thread pool, called back from compiled code once a control step."""

import copy
import weakref
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from jaxrl_loco.physics.models import fingerprint
from jaxrl_loco.physics.scene import FREE_BODY, Scene
from jaxrl_loco.physics.state import EngineOutput, Hardware, Inertials, PhysicsState
from jaxrl_loco.runtime.host_call import call_host
from jaxrl_loco.runtime.machine import usable_cores

_LARGEST_INPUT = 1e9  # MuJoCo warns of anything past 1e10.

_idle: dict[str, dict[int, list[Batch]]] = {}  # by engine, and then by size


def silence_mujoco() -> None:
    """It would warn on every step, and leave a MUJOCO_LOG.TXT in the user's folder."""
    logging = mujoco.MjLogConfig.get()
    logging.logto_file = logging.logto_console = False
    logging.set()


class NativeEngine:
    """An `Engine`. JAX owns all state, so a `Batch` is only scratch space for one call."""

    def __init__(self, scene: Scene, threads: int) -> None:
        self._model = copy.copy(scene.model)
        self._grips = scene.grips
        # Left to itself, MuJoCo hides a divergence by resetting.
        self._model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
        self._threads = threads or max(1, usable_cores() // jax.local_device_count())
        self._name = f"mujoco {fingerprint(self._model)} {self._grips} {self._threads}"
        # `call_host` keeps an engine for good, but its memory and threads need not stay.
        weakref.finalize(scene, _idle.pop, self._name, None)
        silence_mujoco()  # Divergences are counted in the metrics.

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        sensor_data: Any = jax.ShapeDtypeStruct((len(targets), self._model.nsensordata), np.float32)
        never = jnp.zeros(len(targets), bool)
        like = EngineOutput(state, sensor_data, hardware.kp, {"unconverged": never})
        output = call_host(self._name, self._serve, like, state, inertials, hardware, targets)
        return output.replace(troubles=output.troubles | {"overflow": never})

    def _serve(self, state: Any, *others: Any) -> EngineOutput:
        idle = _idle.setdefault(self._name, {}).setdefault(len(state.qpos), [])
        try:
            batch = idle.pop()
        except IndexError:
            batch = Batch(self._model, len(state.qpos), self._threads)
        outputs = self._simulate(batch, state, *others)
        idle.append(batch)
        return outputs

    def _simulate(
        self, batch: Batch, state: Any, inertials: Any, hardware: Any, targets: np.ndarray
    ) -> EngineOutput:
        """Step the robots whose inputs are sound. The rest, and any that fail, become NaN."""
        load(batch, self._grips, state, inertials, hardware)
        batch.warning[:] = 0
        peak = np.zeros_like(hardware.kp)
        fields = (batch.qpos, batch.qvel, batch.qacc_warmstart, batch.sensordata, peak)

        inputs = np.hstack([state.qpos, state.qvel, targets.reshape(len(targets), -1)])
        sound = (np.abs(inputs) < _LARGEST_INPUT).all(axis=1)
        stepped = sound.copy()
        count, steps, joints = targets[sound].shape
        out: dict[Any, np.ndarray] = {
            "actuator_force": np.zeros((count, steps, joints)),
            "solver_niter": np.zeros((count, steps, mujoco.mjNISLAND), np.int32),
        }
        try:
            batch.rollout(steps, targets[sound], record=[*out], ids=sound, out=out)
        except SimulationError as error:
            sound[error.ids] = False
        peak[stepped] = np.abs(out["actuator_force"]).max(axis=1)
        unconverged = np.zeros_like(sound)
        unconverged[stepped] = out["solver_niter"][..., 0].max(axis=1) >= self._model.opt.iterations
        sound &= ~batch.warning.reshape(len(sound), -1).any(axis=1)

        outputs: list[Any] = [field.astype(np.float32) for field in fields]
        for output in outputs:
            output[~sound] = np.nan
        troubles: Any = {"unconverged": unconverged}
        return EngineOutput(PhysicsState(*outputs[:3]), outputs[3], outputs[4], troubles)


def load(batch: Batch, grips: np.ndarray, state: Any, inertials: Any, hardware: Any) -> None:
    """Make a batch's simulations these robots."""
    batch.qpos = state.qpos
    batch.qvel = state.qvel
    batch.qacc_warmstart = state.warm_start
    for name, values in inertials.items():
        batch.expand(name)[:] = values
    batch.expand("geom_friction")[:, grips, :2] = hardware.friction[:, None]
    batch.expand("actuator_gainprm")[..., 0] = hardware.kp
    batch.xfrc_applied[:, FREE_BODY] = 0 if hardware.wrench is None else hardware.wrench
    bias = batch.expand("actuator_biasprm")
    bias[..., 1] = -hardware.kp
    bias[..., 2] = -hardware.kd
