"""All of a step's random numbers from one draw, because each draw is slow to compile and run."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike


class Uniform:
    """An array of independent values between `low` and `high`."""

    def __init__(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, shape: int | tuple[int, ...] = ()
    ) -> None:
        self.low, self.high, _ = np.broadcast_arrays(low, high, np.empty(shape))


def draw(key: jax.Array, ranges: Any, count: int) -> Any:
    """The pytree `ranges`, with `count` rows of values in place of each `Uniform`."""
    parts, structure = jax.tree.flatten(ranges)
    low = np.concatenate([part.low.ravel() for part in parts], dtype=np.float32)
    high = np.concatenate([part.high.ravel() for part in parts], dtype=np.float32)
    unit = jax.random.uniform(key, (count * len(low),))  # Flat, it compiles to one short loop.
    values = low + (high - low) * unit.reshape(count, -1)
    columns = jnp.split(
        values, np.cumsum([part.low.size for part in parts[:-1]], dtype=int), axis=1
    )
    shapes = [(count, *part.low.shape) for part in parts]
    return jax.tree.unflatten(structure, map(jnp.reshape, columns, shapes))
