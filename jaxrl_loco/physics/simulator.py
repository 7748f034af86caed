"""The interface that tasks see, whichever engine is behind it."""

import chex
import jax
import jax.numpy as jnp

from jaxrl_loco.physics.native import NativeEngine
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import (
    Engine,
    EngineOutput,
    Hardware,
    Inertials,
    PhysicsState,
    Readings,
)


class Simulator:
    """Batched physics as a pure function. Call it under `jit` or `scan`, never under `vmap`."""

    def __init__(self, scene: Scene, physics: Physics) -> None:
        self.scene = scene
        self._engine: Engine
        if physics.resolved_backend() != "native":
            from jaxrl_loco.physics.mjx import MjxEngine  # A second that native runs are spared.

            self._engine = MjxEngine(self.scene, physics)
        else:
            self._engine = NativeEngine(self.scene, physics.threads)

    def step(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> tuple[PhysicsState, Readings]:
        """Take S physics steps towards the joint angles `targets` [B, S, J]."""
        chex.assert_shape(targets, (len(state.qpos), None, self.scene.model.nu))
        output = self._engine(state, inertials, hardware, targets)
        return output.state, jax.vmap(self.scene.read)(output)

    def read_state(self, state: PhysicsState) -> Readings:
        """One robot's readings from its state alone. Feet and torques need a step, so read zero."""
        blanks = jnp.zeros(self.scene.model.nsensordata), jnp.zeros(self.scene.model.nu)
        readings = self.scene.read(EngineOutput(state, *blanks, overflowed=jnp.array(False)))
        level = jnp.zeros_like(readings.truth.foot_height)
        return readings.replace(truth=readings.truth.replace(foot_height=level))
