"""What goes into a physics step and what comes out. Shapes are for one robot."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.physics.rotations import heading, inverse, multiply, rotate

GRAVITY = 9.81  # m/s^2, as in MuJoCo
_DIVERGED_SPEED = 1e3  # m/s or rad/s

# Fields of MjModel that differ from one robot of a batch to the next, by name.
Inertials = dict[str, jax.Array]

# [] bools, by name: the solver was left `unconverged`, or a buffer had an `overflow`.
Troubles = dict[str, jax.Array]


class PhysicsState(struct.PyTreeNode):
    """All that one step hands to the next. The free body comes first in each array."""

    qpos: jax.Array  # [nq]
    qvel: jax.Array  # [nv]
    warm_start: jax.Array  # [nv], the solver's first guess


class Hardware(struct.PyTreeNode):
    """The parts of the model that may change from one step to the next."""

    friction: jax.Array  # [2], of the scene's grips: against sliding, and against twisting (m)
    kp: jax.Array  # [J]
    kd: jax.Array  # [J]
    wrench: jax.Array | None = None  # [6] N and N m on the free body, world frame


class FreeBody(struct.PyTreeNode):
    """A loose object's state, in the world's frame. In an `Intervention`, None is left alone."""

    pos: jax.Array = struct.field(default=None)  # [3] m
    quat: jax.Array = struct.field(default=None)  # [4] w, x, y, z
    vel: jax.Array = struct.field(default=None)  # [3] m/s
    spin: jax.Array = struct.field(default=None)  # [3] rad/s


class Bodies(struct.PyTreeNode):
    """K of a robot's bodies, in a frame at z = 0 under its base that turns as the base does."""

    pos: jax.Array  # [K, 3] m
    quat: jax.Array  # [K, 4] w, x, y, z
    vel: jax.Array  # [K, 3] m/s, over the ground

    def seen_from(self, qpos: jax.Array) -> "Bodies":
        """Convert from the world's frame, given the base's position and quaternion."""
        back = inverse(heading(qpos[3:7]))
        pos = self.pos - qpos[:3].at[2].set(0)
        return Bodies(rotate(back, pos), multiply(back[None], self.quat), rotate(back, self.vel))


class EngineOutput(struct.PyTreeNode):
    """What an `Engine` returns."""

    state: PhysicsState  # not finite, for a robot that could not be simulated
    sensor_data: jax.Array  # [nsensordata], from the last physics step
    peak_torque: jax.Array  # [J]
    troubles: Troubles

    @property
    def failed(self) -> jax.Array:
        """Whether the simulation diverged, so that nothing else here has meaning."""
        is_calm = (jnp.abs(self.state.qvel) < _DIVERGED_SPEED).all(axis=-1)
        return ~(is_calm & jnp.isfinite(self.state.qpos).all(axis=-1))

    def over_substeps(self) -> "EngineOutput":
        """Merge the outputs of consecutive physics steps, which are along the first axis."""
        last = jax.tree.map(lambda x: x[-1], self)
        troubles = {name: x.any(axis=0) for name, x in self.troubles.items()}
        return last.replace(peak_torque=self.peak_torque.max(axis=0), troubles=troubles)


class Engine(Protocol):
    """A physics engine. Every array has a leading batch axis."""

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        """Take one physics step for each row of `targets` [B, S, J]."""


class Rays(NamedTuple):
    """A fixed pattern, in its sensor's frame."""

    origins: np.ndarray  # [3] m for all, or [N, 3]
    directions: np.ndarray  # [N, 3] unit vectors
    reach: float  # m
    meet_limbs: bool = True  # They never meet the base.


class Caster(Protocol):
    """A ray caster. Every array has a leading batch axis."""

    def __call__(
        self, rays: Rays, qpos: jax.Array, pose: jax.Array, is_due: jax.Array
    ) -> jax.Array:
        """Return [B, N] m to the nearest surface: 0 if none is in reach, or a robot is not due.

        `pose` [B, 7] is the sensor's place from the base and its quaternion, in the world's axes.
        """
