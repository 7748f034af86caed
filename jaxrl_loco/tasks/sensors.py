"""The built-in sensors: each gives the true value of a signal."""

import jax

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.rotations import inverse, rotate


@built_in
def reading(s: Situation, name: str) -> jax.Array:
    """Any field of the situation, such as `base_vel`."""
    return getattr(s, name)


@built_in
def object_pos(s: Situation, name: str) -> jax.Array:
    """Where a loose object is, in the base's frame."""
    return rotate(inverse(s.base_quat), s.objects[name].pos - s.base_pos)
