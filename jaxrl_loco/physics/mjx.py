"""MJX: MuJoCo for thousands of robots on an accelerator, in JAX or in NVIDIA's Warp."""

import contextlib
import functools
import io
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.physics.batching import map_worlds
from jaxrl_loco.physics.scene import AWKWARD_SHAPES, Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import EngineOutput, Hardware, Inertials, PhysicsState

# Without Warp, which is optional, this import prints two notices on standard output.
with contextlib.redirect_stdout(io.StringIO()):
    from mujoco import mjx

_ROWS_PER_CONTACT = 6


class MjxEngine:
    """An `Engine`."""

    def __init__(self, scene: Scene, physics: Physics) -> None:
        self._scene, self._contacts = scene, physics.warp_contacts
        self._warp = physics.backend == "warp"
        if self._warp:
            self._overflow_bits = _load_warp()
            self._model = _warp_model(scene)
        else:
            _check_shapes(scene.model)
            self._model = mjx.put_model(scene.model, _own_device(), impl="jax")

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        robots = (state, inertials, hardware, targets)
        simulate = functools.partial(self._simulate, self._blank_data(len(targets)))
        # Recent GPUs multiply float32 matrices with 10-bit mantissas, too few for the solver.
        with jax.default_matmul_precision("highest"):
            return jax.vmap(simulate)(robots) if self._warp else map_worlds(simulate, robots)

    def _blank_data(self, robots: int) -> mjx.Data:
        model = self._scene.model
        with jax.ensure_compile_time_eval():
            if not self._warp:
                return mjx.make_data(model, _own_device(), impl="jax")
            # Warp pools the contacts of all robots. A joint needs rows for its limit and friction.
            rows = _ROWS_PER_CONTACT * self._contacts + 2 * model.nv
            room = {"naconmax": robots * self._contacts, "njmax": rows}
            return mjx.make_data(model, _own_device(), impl="warp", **room)

    def _simulate(
        self, blank: mjx.Data, robot: tuple[PhysicsState, Inertials, Hardware, jax.Array]
    ) -> EngineOutput:
        state, inertials, hardware, targets = robot
        nominal = self._model
        model = nominal.replace(
            geom_friction=nominal.geom_friction.at[self._scene.feet, :2].set(hardware.friction),
            actuator_gainprm=nominal.actuator_gainprm.at[:, 0].set(hardware.kp),
            actuator_biasprm=(
                nominal.actuator_biasprm.at[:, 1].set(-hardware.kp).at[:, 2].set(-hardware.kd)
            ),
            **{name: values for name, values in inertials.items() if hasattr(nominal, name)},
        )
        if not self._warp:  # There, a joint's friction of exactly zero would have no limit at all.
            model = model.replace(dof_frictionloss=jnp.maximum(model.dof_frictionloss, 1e-6))
        if hardware.torque_range is not None:
            model = model.replace(actuator_forcerange=hardware.torque_range)

        def substep(state: PhysicsState, target: jax.Array) -> tuple[PhysicsState, Any]:
            data = blank.replace(
                qpos=state.qpos, qvel=state.qvel, qacc_warmstart=state.warm_start, ctrl=target
            )
            data = mjx.step(model, data)
            overflow = data._impl.overflow & self._overflow_bits if self._warp else jnp.int32(0)
            state = PhysicsState(data.qpos, data.qvel, data.qacc_warmstart)
            return state, (data.sensordata, data.actuator_force, overflow)

        state, (sensor_data, torque, overflow) = jax.lax.scan(substep, state, targets)
        return EngineOutput(
            state, sensor_data[-1], jnp.abs(torque).max(axis=0), overflowed=overflow.any()
        )


def _check_shapes(model: mujoco.MjModel) -> None:
    for geom in map(model.geom, range(model.ngeom if model.nhfield else 0)):
        if geom.contype[0] and (shape := mujoco.mjtGeom(geom.type[0])) in AWKWARD_SHAPES:
            raise InputError(
                f"MJX cannot collide the {shape.name.removeprefix('mjGEOM_').lower()} on "
                f"{model.body(geom.bodyid[0]).name!r} with the terrain's height field. Set "
                "physics.round_shapes=True, or physics.backend to native or warp."
            )


def _own_device() -> Any:
    """MJX's default is the first device of all, which only the first host can reach."""
    return jax.local_devices()[0]


def _warp_model(scene: Scene) -> mjx.Model:
    model = mjx.put_model(scene.model, _own_device(), impl="warp")
    # MJX 4.2 hands JAX these bit masks as Python ints, which it refuses once they pass 31 bits.
    masks = ("sensor_plain_types", "sensor_maybe_plain_types")
    changes = {f"_impl.{name}": np.int64(getattr(model._impl, name)) for name in masks}
    return model.tree_replace(changes | {"opt._impl.warn_overflow": 0})  # The metrics report it.


def _load_warp() -> int:
    """Returns the bits of Warp's status that mean a full buffer."""
    import_extra("warp", "warp")
    from mujoco.mjx.third_party.mujoco_warp import OverflowType

    of_the_solver = OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS | OverflowType.BADQACC
    return int(OverflowType.ALL & ~of_the_solver)
