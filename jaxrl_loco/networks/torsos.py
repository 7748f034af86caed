"""The layers between a network's normalised input and its output.

A torso maps `(memory, x, start)` to `(memory, y)`, where `start` flags an episode's first step.
A feed-forward torso has no memory.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

Memory = Any
NO_MEMORY: Memory = ()


@jax.custom_jvp
def _elu(x: jax.Array) -> jax.Array:
    """Flax's ELU and its derivative branch on each element, which a CPU cannot vectorise."""
    return jnp.maximum(x, 0) + jnp.exp(jnp.minimum(x, 0)) - 1


_elu.defjvps(lambda tangent, y, x: tangent * (jnp.minimum(y, 0) + 1))

_ACTIVATIONS: dict[str, Any] = {"elu": _elu, "relu": nn.relu, "silu": nn.silu, "tanh": nn.tanh}


class MLP(nn.Module):
    sizes: tuple[int, ...]
    activation: str
    outputs: int
    output_gain: float
    encoder: Callable[[], nn.Module] | None = None  # makes the user's own first layers

    @nn.compact
    def __call__(self, memory: Memory, x: jax.Array, start: jax.Array) -> tuple[Memory, jax.Array]:
        if self.encoder:
            x = self.encoder()(x)
        for index, size in enumerate(self.sizes):
            x = _ACTIVATIONS[self.activation](_dense(size, 1.0, f"hidden_{index}")(x))
        return memory, _dense(self.outputs, self.output_gain, "output")(x)


def _dense(size: int, gain: float, name: str) -> nn.Dense:
    initialiser = nn.initializers.variance_scaling(gain**2, "fan_in", "uniform")
    return nn.Dense(size, kernel_init=initialiser, name=name)
