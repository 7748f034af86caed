"""An MLP's matrix products, by the kernel in matmul.cc where that can run, and otherwise by XLA.

They can be differentiated to any order, in either mode, and vmapped.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxrl_loco.networks.activations import elu, elu_slope
from jaxrl_loco.runtime.machine import has_accelerator
from jaxrl_loco.simd import library

_TILE_COLUMNS = 32


def matmul(left: jax.Array, right: jax.Array, transposed: bool = False) -> jax.Array:
    """`left @ right`, or `left.T @ right` if `transposed`."""
    return _matmul.bind(left, right, transposed=transposed)


@jax.custom_jvp
def dense_elu(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    """`elu(x @ kernel + bias)`, in one pass."""
    if not _fits(x, kernel, bias):
        return elu(x @ kernel + bias)
    return _call("matmul", len(x), x, kernel, bias)


@functools.partial(dense_elu.defjvp, symbolic_zeros=True)
def _dense_elu_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    x, kernel, _ = primals
    y = dense_elu(*primals)
    effects = (lambda dx: matmul(dx, kernel), lambda dkernel: matmul(x, dkernel), lambda db: db)
    changes = [
        effect(tangent)
        for effect, tangent in zip(effects, tangents, strict=True)
        if not isinstance(tangent, jax.custom_derivatives.SymbolicZero)
    ]
    return y, functools.reduce(jnp.add, changes) * elu_slope(y)


def _fits(*operands: jax.Array) -> bool:
    is_float32 = all(x.dtype == jnp.float32 and x.size for x in operands)
    is_tiled = operands[1].shape[1] % _TILE_COLUMNS == 0
    return is_float32 and is_tiled and not has_accelerator() and library.is_available()


def _call(handler: str, rows: int, *operands: jax.Array) -> Any:
    result = jax.ShapeDtypeStruct((rows, operands[1].shape[1]), jnp.float32)
    return jax.ffi.ffi_call(library.register(handler), result, vmap_method="sequential")(*operands)


def _by_xla(left: jax.Array, right: jax.Array, transposed: bool) -> jax.Array:
    return (left.T if transposed else left) @ right


def _multiply(left: jax.Array, right: jax.Array, transposed: bool) -> jax.Array:
    if not _fits(left, right):
        return _by_xla(left, right, transposed)
    handler = "transposed_matmul" if transposed else "matmul"
    return _call(handler, left.shape[transposed], left, right)


def _abstract(left: Any, right: Any, transposed: bool) -> Any:
    shape = (left.shape[transposed], right.shape[1])
    return left.update(shape=shape, dtype=jnp.result_type(left.dtype, right.dtype))


def _left_cotangent(cotangent: jax.Array, _: Any, right: jax.Array, transposed: bool) -> jax.Array:
    return matmul(right, cotangent.T) if transposed else matmul(cotangent, right.T)


def _right_cotangent(cotangent: jax.Array, left: jax.Array, _: Any, transposed: bool) -> jax.Array:
    return matmul(left, cotangent, not transposed)


def _batch(operands: Any, axes: Any, transposed: bool) -> tuple[jax.Array, int]:
    return jax.vmap(functools.partial(_by_xla, transposed=transposed), axes)(*operands), 0


_matmul = Primitive("matmul")
_matmul.def_impl(_multiply)
_matmul.def_abstract_eval(_abstract)
mlir.register_lowering(_matmul, mlir.lower_fun(_multiply, multiple_results=False))
ad.defbilinear(_matmul, _left_cotangent, _right_cotangent)
batching.primitive_batchers[_matmul] = _batch
