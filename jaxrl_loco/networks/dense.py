"""A fully connected layer, with a choice of how its product is computed."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxrl_loco.networks.activations import ACTIVATIONS
from jaxrl_loco.networks.matmul import dense_elu, matmul

# `plain` is ordinary JAX, which can be exported. `quick` is float32 too, by a kernel of our own on
# a CPU. With `bfloat16`, the product and its gradients take and give that type, and accumulate in
# float32; adding the bias brings the output back to float32.
Arithmetic = Literal["plain", "quick", "bfloat16"]


class Dense(nn.Module):
    """Its parameters have the names and shapes of `flax.linen.Dense`'s."""

    size: int
    gain: float = 1.0
    activation: str | None = None
    arithmetic: Arithmetic = "plain"

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        *batch, inputs = x.shape
        initialiser = nn.initializers.variance_scaling(self.gain**2, "fan_in", "uniform")
        kernel = self.param("kernel", initialiser, (inputs, self.size))
        bias = self.param("bias", nn.initializers.zeros, (self.size,))
        # With more than one batch axis, XLA would transpose the activations for the gradient.
        rows = jax.lax.collapse(x, 0, len(batch))
        return self._transform(rows, kernel, bias).reshape(*batch, self.size)

    def _transform(self, rows: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
        if self.arithmetic == "quick" and self.activation == "elu":
            return dense_elu(rows, kernel, bias)
        if self.arithmetic == "bfloat16":
            rows, kernel = rows.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
        y = (matmul(rows, kernel) if self.arithmetic == "quick" else rows @ kernel) + bias
        return ACTIVATIONS[self.activation](y) if self.activation else y
