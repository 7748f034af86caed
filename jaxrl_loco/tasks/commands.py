"""The built-in ways to turn a command part's draw into its signal."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.rotations import heading, inverse, rotate


@built_in
def as_drawn(s: Situation, drawn: jax.Array) -> jax.Array:
    return drawn


@built_in
def one_hot(s: Situation, drawn: jax.Array, choices: int = 2) -> jax.Array:
    """One of several modes, such as gaits. Draw from 0 to `choices`."""
    return jax.nn.one_hot(jnp.floor(drawn[0]).astype(int), choices)


@built_in
def one_of(s: Situation, drawn: jax.Array, rows: tuple[float, ...], size: int = 1) -> jax.Array:
    """A row of a table, which is written out flat. Draw from 0 to the number of rows."""
    table = jnp.reshape(jnp.array(rows), (-1, int(size)))
    return table[jnp.minimum(drawn[0].astype(int), len(table) - 1)]


@built_in
def heading_error(s: Situation, drawn: jax.Array) -> jax.Array:
    """The turn to a drawn heading, from -pi to pi."""
    return (drawn - s.heading + jnp.pi) % (2 * jnp.pi) - jnp.pi


@built_in
def seen_from_base(s: Situation, drawn: jax.Array) -> jax.Array:
    """How far ahead and to the left a drawn place (x, y) of the world is, m."""
    offset = jnp.append(drawn - s.base_pos[:2], 0)
    return rotate(inverse(heading(s.base_quat)), offset)[:2]
