"""The built-in ways to fail."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.names import Names
from jaxrl_loco.physics.rotations import rotate


@built_in
def tipped(s: Situation, angle: float = 1.0) -> jax.Array:
    """The base leans by more than `angle` radians."""
    return -s.gravity[2] < jnp.cos(angle)


@built_in
def sunk(s: Situation, share: float = 0.5) -> jax.Array:
    """The base is below this share of its standing height."""
    return s.base_height < share * s.standing_height


@built_in
def in_pit(s: Situation, depth: float = 0.2) -> jax.Array:
    """A foot is this far below the floor's level, as in a gap."""
    soles = s.base_pos + rotate(s.base_quat, s.sole_points)
    return soles[:, 2].min() < -depth


@built_in
def touching(s: Situation, bodies: Names | None = None, above: float = 1.0) -> jax.Array:
    """One of these bodies, by default the base, bears over `above` N, other than on a foot."""
    forces = s.contact_force(s.body_names[0] if bodies is None else bodies, feet=False)
    return jnp.linalg.norm(forces, axis=-1).max() > above


@built_in
def tipped_from_clip(s: Situation, angle: float = 0.6) -> jax.Array:
    return (s.gravity * s.reference.gravity).sum() < jnp.cos(angle)


@built_in
def height_from_clip(s: Situation, distance: float = 0.25) -> jax.Array:
    """The base is this far above or below the clip's."""
    return jnp.abs(s.base_pos[2] - s.reference.base_pos[2]) > distance


@built_in
def limb_from_clip(s: Situation, distance: float = 0.35) -> jax.Array:
    """A tracked body is this far from where the clip has it, as seen from the base."""
    return jnp.linalg.norm(s.bodies.pos - s.reference.bodies.pos, axis=-1).max() > distance


@built_in
def drifted_from_clip(s: Situation, distance: float = 1.0) -> jax.Array:
    return jnp.linalg.norm(s.base_pos - s.reference.base_pos) > distance


@built_in
def dropped(s: Situation, distance: float = 0.04) -> jax.Array:
    """The ball is this far from its place on the fingertips."""
    return jnp.linalg.norm(s.ball.offset) > distance
