"""Calling one of the engine's handlers from a program on any device."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.physics.engines.simd.support import Unsupported
from jaxrl_loco.runtime.machine import has_accelerator
from jaxrl_loco.simd import library


class Handler:
    def __init__(self, name: str) -> None:
        try:
            self._target = library.register(name)
        except ImportError as error:
            raise Unsupported(str(error)) from None

    def __call__(
        self,
        tables: Sequence[np.ndarray],
        arrays: Sequence[jax.Array],
        results: Sequence[jax.ShapeDtypeStruct],
    ) -> list[jax.Array]:
        """The tables are constants, and the arrays have a row for each robot."""
        rows = [jnp.asarray(x, jnp.float32).reshape(len(x), -1) for x in arrays]

        def on_cpu(rows: list[jax.Array]) -> list[jax.Array]:
            return list(jax.ffi.ffi_call(self._target, results)(*tables, *rows))

        if not has_accelerator():
            return on_cpu(rows)
        # An accelerator's program calls back to the host, which runs the same call on its CPU.
        compiled = jax.jit(on_cpu)
        cpu = jax.local_devices(backend="cpu")[0]
        return jax.pure_callback(lambda rows: compiled(jax.device_put(rows, cpu)), results, rows)
