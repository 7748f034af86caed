"""The vector engine as a JAX function: one custom call for each control step."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
import mujoco

from jaxrl_loco.physics.engines.simd.support import Unsupported
from jaxrl_loco.physics.engines.simd.tables import make_tables
from jaxrl_loco.physics.state import EngineOutput, Hardware, Inertials, PhysicsState
from jaxrl_loco.runtime.machine import has_accelerator, usable_cores
from jaxrl_loco.simd import library

# In the order of `Batch`, in cpp/batch.h.
_INERTIALS = (
    "body_mass", "body_ipos", "body_inertia", "body_invweight0",
    "dof_armature", "dof_frictionloss", "dof_invweight0",
)  # fmt: skip


class SimdEngine:
    """An `Engine`. Making one raises `Unsupported` if it cannot run this model here."""

    def __init__(self, model: mujoco.MjModel, grips: Collection[int], threads: int = 0) -> None:
        self._tables = make_tables(model, grips, threads or usable_cores())
        try:
            self._handler = library.register("step")
        except ImportError as error:
            raise Unsupported(str(error)) from None
        self._widths = (model.nq, model.nv, model.nv, model.nsensordata, model.nu)

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        robots = len(targets)
        arrays = [state.qpos, state.qvel, targets]
        arrays += [inertials[name] for name in _INERTIALS]
        wrench = jnp.zeros((robots, 6)) if hardware.wrench is None else hardware.wrench
        arrays += [hardware.friction, hardware.kp, hardware.kd, wrench]
        rows = [jnp.asarray(x, jnp.float32).reshape(robots, -1) for x in arrays]
        *next_state, sensor_data, peak_torque, unconverged, overflow = self._call(rows)
        troubles = {"unconverged": unconverged[:, 0]}
        troubles["overflow"] = troubles["slots_overflow"] = overflow[:, 0]
        return EngineOutput(PhysicsState(*next_state), sensor_data, peak_torque, troubles)

    def _call(self, rows: list[jax.Array]) -> list[jax.Array]:
        robots = len(rows[0])
        results = [jax.ShapeDtypeStruct((robots, width), jnp.float32) for width in self._widths]
        results += 2 * [jax.ShapeDtypeStruct((robots, 1), bool)]

        def on_cpu(rows: list[jax.Array]) -> list[jax.Array]:
            return list(jax.ffi.ffi_call(self._handler, results)(*self._tables, *rows))

        if not has_accelerator():
            return on_cpu(rows)
        # An accelerator's program calls back to the host, which runs the same call on its CPU.
        compiled = jax.jit(on_cpu)
        cpu = jax.local_devices(backend="cpu")[0]
        return jax.pure_callback(lambda rows: compiled(jax.device_put(rows, cpu)), results, rows)
