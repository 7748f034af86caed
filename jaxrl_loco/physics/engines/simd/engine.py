"""The vector engine as a JAX function: one custom call for each control step."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
import mujoco

from jaxrl_loco.physics.engines.simd.calling import Handler
from jaxrl_loco.physics.engines.simd.tables import make_tables
from jaxrl_loco.physics.state import EngineOutput, Hardware, Inertials, PhysicsState

# In the order of `Batch`, in cpp/batch.h.
_INERTIALS = (
    "body_mass", "body_ipos", "body_inertia", "body_invweight0",
    "dof_armature", "dof_frictionloss", "dof_invweight0",
)  # fmt: skip


class SimdEngine:
    """An `Engine`. Making one raises `Unsupported` if it cannot run this model here."""

    def __init__(self, model: mujoco.MjModel, grips: Collection[int], threads: int = 0) -> None:
        self._tables = make_tables(model, grips, threads)
        self._handler = Handler("step")
        self._widths = (model.nq, model.nv, model.nv, model.nsensordata, model.nu)

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        robots = len(targets)
        arrays = [state.qpos, state.qvel, targets]
        arrays += [inertials[name] for name in _INERTIALS]
        wrench = jnp.zeros((robots, 6)) if hardware.wrench is None else hardware.wrench
        arrays += [hardware.friction, hardware.kp, hardware.kd, wrench]
        results = [jax.ShapeDtypeStruct((robots, width), jnp.float32) for width in self._widths]
        results += 2 * [jax.ShapeDtypeStruct((robots, 1), bool)]
        *next_state, sensor_data, peak_torque, unconverged, overflow = self._handler(
            self._tables, arrays, results
        )
        troubles = {"unconverged": unconverged[:, 0]}
        troubles["overflow"] = troubles["slots_overflow"] = overflow[:, 0]
        return EngineOutput(PhysicsState(*next_state), sensor_data, peak_torque, troubles)
