"""The interface that tasks see, whichever engine is behind it."""

import chex
import jax
import numpy as np

from jaxrl_loco.physics.motors import drive_wheels, limit_speed
from jaxrl_loco.physics.motrix import MotrixEngine
from jaxrl_loco.physics.native import NativeEngine
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.simd.engine import SimdEngine
from jaxrl_loco.physics.simd.support import Unsupported
from jaxrl_loco.physics.state import (
    Engine,
    EngineOutput,
    Hardware,
    Inertials,
    PhysicsState,
    Readings,
)


class Simulator:
    """Batched physics as a pure function. The native and Motrix engines cannot be vmapped.

    Attributes:
        backend: the engine. `auto` here means the vector engine if it can run, and else native.
        fallback_reason: why `auto` did not get the vector engine.
    """

    def __init__(self, scene: Scene, physics: Physics) -> None:
        self.scene = scene
        self.backend = "simd" if physics.backend == "auto" else physics.backend
        self.fallback_reason = ""
        try:
            self._engine = _engine_of(self.backend, scene, physics)
        except Unsupported as refusal:
            if physics.backend != "auto":
                raise
            self.backend, self.fallback_reason = "native", refusal.reason
            self._engine = _engine_of(self.backend, scene, physics)

    def step(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> tuple[PhysicsState, Readings]:
        """Take S physics steps towards the joint angles `targets` [B, S, J], or wheels' speeds."""
        chex.assert_shape(targets, (len(state.qpos), None, self.scene.model.nu))
        if self.scene.is_wheel.any():
            angle = state.qpos[:, self.scene.joint_qpos]
            targets, kp = drive_wheels(
                targets, hardware.kp, hardware.kd, angle, self.scene.is_wheel
            )
            hardware = hardware.replace(kp=kp)
        if self.scene.top_speed is None:
            output = self._engine(state, inertials, hardware, targets)
        else:
            output = self._step_singly(state, inertials, hardware, targets, self.scene.top_speed)
        return output.state, jax.vmap(self.scene.read)(output)

    def _step_singly(
        self,
        state: PhysicsState,
        inertials: Inertials,
        hardware: Hardware,
        targets: jax.Array,
        top_speed: np.ndarray,
    ) -> EngineOutput:
        """Set the motors anew for each physics step, from their speeds."""
        scene = self.scene

        def substep(state: PhysicsState, target: jax.Array) -> tuple[PhysicsState, EngineOutput]:
            target, kd = limit_speed(
                target,
                hardware.kp,
                hardware.kd,
                angle=state.qpos[:, scene.joint_qpos],
                speed=state.qvel[:, scene.joint_qvel],
                torque_range=scene.torque_range,
                top_speed=top_speed,
            )
            output = self._engine(state, inertials, hardware.replace(kd=kd), target[:, None])
            return output.state, output

        return jax.lax.scan(substep, state, targets.swapaxes(0, 1))[1].over_substeps()


def _engine_of(backend: str, scene: Scene, physics: Physics) -> Engine:
    if backend == "simd":
        return SimdEngine(scene.model, scene.grips, physics.threads)
    # MJX takes a second to import, which other runs are spared.
    if backend == "mjx":
        from jaxrl_loco.physics.mjx import MjxEngine

        return MjxEngine(scene)
    if backend == "warp":
        from jaxrl_loco.physics.warp import WarpEngine

        return WarpEngine(scene, physics.warp_contacts)
    if backend == "motrix":
        return MotrixEngine(scene, physics.threads)
    return NativeEngine(scene, physics.threads)
