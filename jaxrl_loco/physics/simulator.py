"""The interface that tasks see, whichever engine is behind it."""

from typing import NoReturn

import chex
import jax
import jax.numpy as jnp
from chex import ArrayTree

from jaxrl_loco.errors import InputError, users_code
from jaxrl_loco.physics.batching import vmappable
from jaxrl_loco.physics.engines.motrix import MotrixEngine
from jaxrl_loco.physics.engines.native import NativeEngine
from jaxrl_loco.physics.engines.simd.engine import SimdEngine
from jaxrl_loco.physics.engines.simd.support import Unsupported
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Engine, EngineOutput, Hardware, Inertials, PhysicsState

_FAR_AHEAD = 100.0  # s


class Simulator:
    """Batched physics as a pure function.

    Attributes:
        backend: the engine. `auto` here means the vector engine if it can run, and else native.
        fallback_reason: why `auto` did not get the vector engine.
    """

    def __init__(self, scene: Scene, physics: Physics) -> None:
        self.scene = scene
        self.backend: str = "simd" if physics.backend == "auto" else physics.backend
        self.fallback_reason = ""
        if physics.engine:
            self.backend = physics.backend
            with users_code("physics.engine failed", "It makes an Engine from a scene."):
                self._engine: Engine = physics.engine(scene)
            return
        try:
            engine = _engine_of(self.backend, scene, physics)
        except Unsupported as refusal:
            if physics.backend != "auto":
                raise
            self.backend, self.fallback_reason = "native", refusal.reason
            engine = _engine_of(self.backend, scene, physics)
        self._engine = _without_gradient(vmappable(engine))

    def step(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        """Take S physics steps towards the joint angles `targets` [B, S, J], or wheels' speeds."""
        scene = self.scene
        chex.assert_shape(targets, (len(state.qpos), None, scene.model.nu))
        if scene.is_wheel.any():
            # A soft spring to where a wheel would be in 100 s gives kd * (target - speed).
            ahead = state.qpos[:, None, scene.joint_qpos] + _FAR_AHEAD * targets
            targets = jnp.where(scene.is_wheel, ahead, targets)
            kp = jnp.where(scene.is_wheel, hardware.kd / _FAR_AHEAD, hardware.kp)
            hardware = hardware.replace(kp=kp)
        return self._engine(state, inertials, hardware, targets)

    def exert(
        self,
        state: PhysicsState,
        inertials: Inertials,
        hardware: Hardware,
        torque: jax.Array,
        damping: jax.Array,
    ) -> EngineOutput:
        """Take one physics step with these torques [B, J], whose damping is made implicit."""
        angle = state.qpos[:, self.scene.joint_qpos]
        speed = state.qvel[:, self.scene.joint_qvel]
        hardware = hardware.replace(kp=jnp.ones_like(torque), kd=damping)
        return self._engine(state, inertials, hardware, (angle + torque + damping * speed)[:, None])


def _engine_of(backend: str, scene: Scene, physics: Physics) -> Engine:
    if backend == "simd":
        return SimdEngine(scene.model, scene.grips, physics.threads)
    # MJX takes a second to import, which other runs are spared.
    if backend == "mjx":
        from jaxrl_loco.physics.engines.mjx import MjxEngine

        return MjxEngine(scene)
    if backend == "warp":
        from jaxrl_loco.physics.engines.warp import WarpEngine

        return WarpEngine(scene, physics.warp_contacts)
    if backend == "motrix":
        return MotrixEngine(scene, physics.threads)
    return NativeEngine(scene, physics.threads)


def _without_gradient(engine: Engine) -> Engine:
    def refuse(*_: ArrayTree) -> NoReturn:
        raise InputError(
            "There is no gradient through physics, whose contacts are solved by iteration. Put "
            "jax.lax.stop_gradient on the action, and learn from the rewards instead."
        )

    step = jax.custom_jvp(engine)
    step.defjvp(refuse)
    return step
