"""Running physics on a batch of worlds, whether it is written for one or for a batch."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
from chex import ArrayTree

from jaxrl_loco.runtime.machine import has_accelerator

# Worlds simulated at once on a CPU. JAX 0.10 spreads a larger batch of factorisations over its
# thread pool and waits inside that pool, so two at a time deadlock a machine with two cores.
_CPU_GROUP = 32

Result = TypeVar("Result")


def map_worlds(function: Callable[[Any], Any], worlds: Any) -> Any:
    if has_accelerator():
        return jax.vmap(function)(worlds)
    return jax.lax.map(function, worlds, batch_size=_CPU_GROUP)


def vmappable(batched: Callable[..., Result]) -> Callable[..., Result]:
    """Under `vmap`, give the function the robots of all the batches as one batch."""

    @jax.custom_batching.custom_vmap
    def call(*inputs: ArrayTree) -> Result:
        return batched(*inputs)

    @call.def_vmap
    def call_batches(
        count: int, is_batched: Sequence[ArrayTree], *inputs: ArrayTree
    ) -> tuple[Result, Result]:
        def join(x: jax.Array, has_axis: bool) -> jax.Array:
            return jax.lax.collapse(x if has_axis else jax.lax.broadcast(x, [count]), 0, 2)

        output = call(*jax.tree.map(join, inputs, tuple(is_batched)))
        output = jax.tree.map(lambda x: x.reshape(count, len(x) // count, *x.shape[1:]), output)
        return output, jax.tree.map(lambda _: True, output)

    return call
