"""Running physics that is written in JAX on a batch of worlds."""

from collections.abc import Callable
from typing import Any

import jax

from jaxrl_loco.runtime.machine import has_accelerator

# Worlds simulated at once on a CPU. JAX 0.10 spreads a larger batch of factorisations over its
# thread pool and waits inside that pool, so two at a time deadlock a machine with two cores.
_CPU_GROUP = 32


def map_worlds(function: Callable[[Any], Any], worlds: Any) -> Any:
    if has_accelerator():
        return jax.vmap(function)(worlds)
    return jax.lax.map(function, worlds, batch_size=_CPU_GROUP)
