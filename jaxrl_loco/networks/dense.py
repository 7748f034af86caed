"""A fully connected layer, laid out so that XLA computes its gradient quickly on a CPU."""

import flax.linen as nn
import jax
import jax.numpy as jnp

# A CPU's cache maps rows that are a multiple of this many floats apart onto a few of its sets.
_CONFLICTING_STRIDE = 32


class Dense(nn.Module):
    """Its parameters have the names and shapes of `flax.linen.Dense`'s.

    With `mixed_precision`, its product and that product's gradients take and give bfloat16, and
    accumulate in float32. Adding the bias brings the output back to float32.
    """

    size: int
    gain: float = 1.0
    mixed_precision: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        *batch, inputs = x.shape
        initialiser = nn.initializers.variance_scaling(self.gain**2, "fan_in", "uniform")
        kernel = self.param("kernel", initialiser, (inputs, self.size))
        bias = self.param("bias", nn.initializers.zeros, (self.size,))
        if inputs > self.size and inputs % _CONFLICTING_STRIDE == 0:
            # The kernel's gradient is then (dy^T x)^T, which strides through dy instead of x.
            kernel = jax.lax.optimization_barrier(kernel.T).T

        # With more than one batch axis, XLA would transpose the activations for that gradient.
        rows = jax.lax.collapse(x, 0, len(batch))
        if self.mixed_precision:
            rows, kernel = rows.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
        return (rows @ kernel + bias).reshape(*batch, self.size)
