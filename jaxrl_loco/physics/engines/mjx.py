"""MJX: MuJoCo in JAX, for thousands of robots on an accelerator."""

import contextlib
import functools
import io
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mujoco

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.batching import map_worlds
from jaxrl_loco.physics.scene import FREE_BODY, Scene
from jaxrl_loco.physics.shapes import AWKWARD_SHAPES
from jaxrl_loco.physics.state import EngineOutput, Hardware, Inertials, PhysicsState, Troubles

# Without Warp, which is optional, this import prints two notices on standard output.
with contextlib.redirect_stdout(io.StringIO()):
    from mujoco import mjx

World = tuple[PhysicsState, Inertials, Hardware, jax.Array]

# rad/s or m/s: what the solver's leftover force would add in a step, if no contact held against it.
_CONVERGED = 0.3
_LEAST_FRICTION = 1e-6  # N m. A joint's friction of exactly zero would have no limit at all.


class MjxEngine:
    """An `Engine`."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._model = self._put_model()

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        with jax.ensure_compile_time_eval():
            blank = self._make_data(len(targets))
        simulate = functools.partial(self._simulate, blank)
        # Recent GPUs multiply float32 matrices with 10-bit mantissas, too few for the solver.
        with jax.default_matmul_precision("highest"):
            return self._map(simulate, (state, inertials, hardware, targets))

    def _simulate(self, blank: mjx.Data, world: World) -> EngineOutput:
        state, inertials, hardware, targets = world
        nominal = self._model
        varied = {
            name: values.reshape(getattr(nominal, name).shape)
            for name, values in inertials.items()
            if hasattr(nominal, name)
        }
        bias = nominal.actuator_biasprm.at[:, 1].set(-hardware.kp).at[:, 2].set(-hardware.kd)
        model = nominal.replace(
            geom_friction=nominal.geom_friction.at[self._scene.grips, :2].set(hardware.friction),
            actuator_gainprm=nominal.actuator_gainprm.at[:, 0].set(hardware.kp),
            actuator_biasprm=bias,
            **varied,
        )
        if hardware.wrench is not None:
            blank = blank.replace(
                xfrc_applied=blank.xfrc_applied.at[FREE_BODY].set(hardware.wrench)
            )

        def substep(state: PhysicsState, target: jax.Array) -> tuple[PhysicsState, EngineOutput]:
            data = blank.replace(
                qpos=state.qpos, qvel=state.qvel, qacc_warmstart=state.warm_start, ctrl=target
            )
            data, troubles = self._step(model, data)
            state = PhysicsState(data.qpos, data.qvel, data.qacc_warmstart)
            return state, EngineOutput(state, data.sensordata, abs(data.actuator_force), troubles)

        return jax.lax.scan(substep, state, targets)[1].over_substeps()

    def _put_model(self) -> mjx.Model:
        _check_shapes(self._scene.model)
        return mjx.put_model(self._scene.model, own_device(), impl="jax")

    def _make_data(self, robots: int) -> mjx.Data:
        return mjx.make_data(self._scene.model, own_device(), impl="jax")

    def _map(self, simulate: Callable[[World], EngineOutput], worlds: World) -> EngineOutput:
        return map_worlds(simulate, worlds)

    def _step(self, model: mjx.Model, data: mjx.Data) -> tuple[mjx.Data, Troubles]:
        model = model.replace(dof_frictionloss=jnp.maximum(model.dof_frictionloss, _LEAST_FRICTION))
        data = mjx.forward(model, data)

        # MJX does not say how many iterations it took, so see what force it left unbalanced.
        leftover = mjx.mul_m(model, data, data.qacc) - data.qfrc_smooth - data.qfrc_constraint
        speed_error = model.opt.timestep * jnp.abs(leftover) * model.dof_invweight0
        troubles = {"unconverged": speed_error.max() > _CONVERGED, "overflow": jnp.array(False)}

        # A clamped force does not vary with speed, but MJX would integrate its kd all the same.
        low, high = self._scene.torque_range.T
        is_clamped = (data.actuator_force <= low) | (data.actuator_force >= high)
        bias = model.actuator_biasprm.at[:, 2].multiply(~is_clamped)
        return mjx.implicit(model.replace(actuator_biasprm=bias), data), troubles


def own_device() -> jax.Device:
    """MJX's default is the first device of all, which only the first host can reach."""
    return jax.local_devices()[0]


def _check_shapes(model: mujoco.MjModel) -> None:
    for geom in map(model.geom, range(model.ngeom if model.nhfield else 0)):
        if geom.contype[0] & 1 and (shape := mujoco.mjtGeom(geom.type[0])) in AWKWARD_SHAPES:
            raise InputError(
                f"MJX cannot collide the {shape.name.removeprefix('mjGEOM_').lower()} on "
                f"{model.body(geom.bodyid[0]).name!r} with the terrain's height field. Set "
                "physics.round_shapes=True, or physics.backend to native or warp."
            )
