"""The hidden layers' nonlinearities, by their names in `Networks`."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


@jax.custom_jvp
def elu(x: jax.Array) -> jax.Array:
    """Flax's ELU and its derivative branch on each element, which a CPU cannot vectorise."""
    return jnp.maximum(x, 0) + jnp.exp(jnp.minimum(x, 0)) - 1


def elu_slope(y: jax.Array) -> jax.Array:
    """The derivative of the ELU, from its output."""
    return jnp.minimum(y, 0) + 1


elu.defjvps(lambda tangent, y, x: tangent * elu_slope(y))

ACTIVATIONS: dict[str, Any] = {"elu": elu, "relu": nn.relu, "silu": nn.silu, "tanh": nn.tanh}
