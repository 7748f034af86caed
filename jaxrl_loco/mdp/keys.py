"""The random keys that terms are given.

They are JAX keys whose generator is MurmurHash3's finaliser. Threefry, the default, is ten times
slower on a CPU and slow to compile, for a strength that noise does not need.
"""

import math
import zlib

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

# So that no two uses of one key hash the same counters.
_SPLIT, _FOLD = np.uint32(0x9E3779B9), np.uint32(0x7F4A7C15)


def robot_keys(key: jax.Array, count: int) -> jax.Array:
    """Split any kind of JAX key into one of these for each robot."""
    return jax.random.split(from_words(jax.random.key_data(key)[:2]), count)


def from_words(words: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(words, impl=_MURMUR)


def named(key: jax.Array, purpose: str) -> jax.Array:
    """Derive a stream by name, so that a new term leaves the others' numbers as they were."""
    return jax.random.fold_in(key, np.uint32(zlib.crc32(purpose.encode())))


def uniform(
    key: jax.Array, low: ArrayLike, high: ArrayLike, shape: tuple[int, ...] = ()
) -> jax.Array:
    """Draw between the bounds, which broadcast with `shape` and may come in either order."""
    shape = np.broadcast_shapes(np.shape(low), np.shape(high), shape)
    return jax.random.uniform(key, shape) * (high - low) + low  # type: ignore[operator]


def _hash(words: jax.Array, x: ArrayLike) -> jax.Array:
    for word in (words[0], words[1]):
        x = word ^ x
        x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
        x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
        x ^= x >> 16
    return jnp.asarray(x)


def _counters(shape: tuple[int, ...]) -> jax.Array:
    return jax.lax.iota(np.uint32, math.prod(shape)).reshape(shape)


def _bits(words: jax.Array, width: int, shape: tuple[int, ...]) -> jax.Array:
    if width == 64:
        return jax.lax.bitcast_convert_type(_hash(words, _counters((*shape, 2))), np.uint64)
    return _hash(words, _counters(shape)).astype(f"uint{width}")


_MURMUR = jax.extend.random.define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: jnp.full(2, seed, np.uint32),
    split=lambda words, shape: _hash(words ^ _SPLIT, _counters((*shape, 2))),
    fold_in=lambda words, data: _hash(words ^ _FOLD, jnp.stack([data, ~data])),
    random_bits=_bits,
    name="murmur",
    tag="mur",
)
