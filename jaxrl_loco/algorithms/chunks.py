"""Running networks on a batch of sequences [T, N, ...] in chunks that stay in a CPU's cache.

A whole minibatch's activations would go out to memory and back between one layer and the next. An
accelerator wants the opposite, and gets the batch in one piece.
"""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import optax

from jaxrl_loco.core.learner import Metrics
from jaxrl_loco.networks.normaliser import Real

Params = TypeVar("Params")
Sequences = TypeVar("Sequences")
Result = TypeVar("Result")

# It does not follow the number of cores, so that a run has the same bits on any number.
_ROWS = 256


def chunk_width(steps: int, sequences: int) -> int:
    """The number of sequences in a chunk, which divides `sequences`."""
    if jax.default_backend() != "cpu":
        return sequences
    widths = range(max(_ROWS // steps, 1), sequences)
    return next((width for width in widths if sequences % width == 0), sequences)


def map_chunks(function: Callable[[Sequences], Result], batch: Sequences) -> Result:
    """`function(batch)`, for a function that treats each sequence alone and gives [T, N, ...]."""
    count, chunk = _cut(batch)
    results = jax.lax.map(lambda index: function(chunk(index)), jnp.arange(count))
    return jax.tree.map(lambda x: jax.lax.collapse(x.swapaxes(0, 1), 1, 3), results)


def accumulate_gradient(
    loss: Callable[[Params, Sequences, jax.Array], tuple[jax.Array, Metrics]],
    params: Params,
    batch: Sequences,
    real: Real,
    key: jax.Array,
) -> tuple[Params, Metrics]:
    """The gradient and metrics of `loss(params, batch, key)`, all means over the `real` steps."""
    count, chunk = _cut(batch)
    differentiate = jax.grad(loss, has_aux=True)
    if count == 1:
        return differentiate(params, batch, key)

    shares = jnp.full(count, 1 / count)
    if real is not None:
        shares = real.sum(axis=0).reshape(count, -1).sum(axis=1) / jnp.maximum(real.sum(), 1)
    keys = jax.random.split(key, count)

    def add(total: Params, index: jax.Array) -> tuple[Params, Metrics]:
        gradient, metrics = differentiate(params, chunk(index), keys[index])
        return optax.tree.add_scale(total, shares[index], gradient), metrics

    gradient, metrics = jax.lax.scan(add, optax.tree.zeros_like(params), jnp.arange(count))
    return gradient, jax.tree.map(lambda x: jnp.tensordot(shares, x, 1), metrics)


def _cut(batch: Sequences) -> tuple[int, Callable[[jax.Array], Sequences]]:
    """The number of chunks, and a function from an index to that chunk."""
    steps, sequences = jax.tree.leaves(batch)[0].shape[:2]
    width = chunk_width(steps, sequences)

    def chunk(index: jax.Array) -> Sequences:
        return jax.tree.map(
            lambda x: jax.lax.dynamic_slice_in_dim(x, index * width, width, axis=1), batch
        )

    return sequences // width, chunk
