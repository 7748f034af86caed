"""The built-in ways to fall."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.tasks.views import Situation


@built_in
def tipped(s: Situation, angle: float = 1.0) -> jax.Array:
    """The base leans by more than `angle` radians."""
    return -s.gravity[2] < jnp.cos(angle)


@built_in
def sunk(s: Situation, share: float = 0.5) -> jax.Array:
    """The base is below this share of its standing height."""
    return s.base_height < share * s.standing_height
