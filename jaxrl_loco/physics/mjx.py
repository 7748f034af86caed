"""MJX: MuJoCo in JAX, for thousands of robots on an accelerator."""

import contextlib
import io

import jax

from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState

# Without Warp, which is optional, this import prints two notices on standard output.
with contextlib.redirect_stdout(io.StringIO()):
    from mujoco import mjx

# Robots simulated at once on a CPU. JAX 0.10 spreads a larger batch of factorisations over its
# thread pool and waits inside that pool, so two at a time deadlock a machine with two cores.
_CPU_GROUP = 32


class MjxEngine:
    """An `Engine`."""

    def __init__(self, scene: Scene) -> None:
        self._feet = scene.feet
        self._model = mjx.put_model(scene.model, impl="jax")
        self._blank = mjx.make_data(scene.model, impl="jax")

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> tuple[PhysicsState, jax.Array]:
        robots = (state, inertials, hardware, targets)
        group = _CPU_GROUP if jax.default_backend() == "cpu" else len(targets)
        # Recent GPUs multiply float32 matrices with 10-bit mantissas, too few for the solver.
        with jax.default_matmul_precision("highest"):
            return jax.lax.map(lambda robot: self._simulate(*robot), robots, batch_size=group)

    def _simulate(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> tuple[PhysicsState, jax.Array]:
        nominal = self._model
        model = nominal.replace(
            geom_friction=nominal.geom_friction.at[self._feet, :2].set(hardware.friction),
            actuator_gainprm=nominal.actuator_gainprm.at[:, 0].set(hardware.kp),
            actuator_biasprm=(
                nominal.actuator_biasprm.at[:, 1].set(-hardware.kp).at[:, 2].set(-hardware.kd)
            ),
            **inertials,
        )

        def substep(state: PhysicsState, target: jax.Array) -> tuple[PhysicsState, jax.Array]:
            data = self._blank.replace(
                qpos=state.qpos, qvel=state.qvel, qacc_warmstart=state.warm_start, ctrl=target
            )
            data = mjx.step(model, data)
            return PhysicsState(data.qpos, data.qvel, data.qacc_warmstart), data.sensordata

        state, sensor_data = jax.lax.scan(substep, state, targets)
        return state, sensor_data[-1]
