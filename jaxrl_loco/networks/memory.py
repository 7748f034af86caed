"""Stacked recurrent layers, whose whole memory is one vector that is zero as an episode starts."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

# [..., M]. For a feed-forward network, M is 0.
Memory = jax.Array

_VECTORS = {"gru": 1, "lstm": 2}  # that a layer remembers


def memory_size(cell: str, sizes: tuple[int, ...]) -> int:
    return _VECTORS[cell] * sum(sizes)


class Recurrent(nn.Module):
    cell: str
    sizes: tuple[int, ...]

    def __call__(self, memory: Memory, x: jax.Array, start: jax.Array) -> tuple[Memory, jax.Array]:
        """Over `x` [T, ..., F]. Returns the memory after each step, and the top layer's outputs."""
        scan = nn.scan(Recurrent.step, variable_broadcast="params", split_rngs={"params": False})
        return scan(self, memory, x, start)[1]

    @nn.compact
    def step(
        self, memory: Memory, x: jax.Array, start: jax.Array
    ) -> tuple[Memory, tuple[Memory, jax.Array]]:
        memory = jnp.where(start[..., None], 0, memory)
        ends = _VECTORS[self.cell] * np.cumsum(self.sizes)
        layers = jnp.split(memory, ends[:-1], axis=-1)
        for index, size in enumerate(self.sizes):
            name = f"layer_{index}"
            if self.cell == "gru":
                layers[index], x = nn.GRUCell(size, name=name)(layers[index], x)
            else:
                cell, hidden = jnp.split(layers[index], 2, axis=-1)
                both, x = nn.OptimizedLSTMCell(size, name=name)((cell, hidden), x)
                layers[index] = jnp.concatenate(both, axis=-1)
        memory = jnp.concatenate(layers, axis=-1)
        return memory, (memory, x)
