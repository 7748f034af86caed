"""Running one function on every local device. No other module knows that this is `pmap`.

A *spread* pytree has the devices as the first axis of each leaf.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")

_AXIS = "devices"


def count() -> int:
    return jax.local_device_count()


def on_each(function: Callable[..., T]) -> Callable[..., T]:
    """Compile a function of one device's share into a function of spread pytrees."""
    return jax.pmap(function, axis_name=_AXIS)


def compile_ahead(function: Any, *shapes: Any) -> Callable[[], Callable[..., Any]]:
    """Trace an `on_each` function now. The result compiles it, and may be called on any thread."""
    sharding = _sharding()
    arguments = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes
    )
    return function.lower(*arguments).compile


def mean(tree: T) -> T:
    """Inside `on_each`: the average over devices."""
    return jax.lax.pmean(tree, _AXIS) if count() > 1 else tree


def own_key(key: jax.Array) -> jax.Array:
    """Inside `on_each`: a different random stream for each device."""
    return jax.random.fold_in(key, jax.lax.axis_index(_AXIS))


def place(tree: T) -> T:
    """Move a spread pytree from the host to the devices."""
    return jax.device_put(tree, _sharding())


def replicate(tree: T) -> T:
    return place(jax.tree.map(lambda x: np.broadcast_to(x, (count(), *np.shape(x))), tree))


def divide(tree: T) -> T:
    """Share out the first axis of each leaf."""
    return place(jax.tree.map(lambda x: x.reshape(count(), -1, *x.shape[1:]), tree))


def first(tree: T) -> T:
    """The first device's share, on the host."""
    return jax.tree.map(lambda x: x[0], jax.device_get(tree))


def respread(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Fit a spread array to another number of devices.

    If its shares change in size, that is along the axis of environments, which are dealt out anew.
    Otherwise it was the same on every device.
    """
    if array.shape == shape:
        return array
    if array.shape[1:] == shape[1:]:
        return np.broadcast_to(array[0], shape)
    axis = int(np.argmax(np.not_equal(array.shape[1:], shape[1:])))
    return np.stack(np.split(np.concatenate(array, axis), shape[0], axis))


def _sharding() -> jax.NamedSharding:
    return jax.NamedSharding(jax.sharding.Mesh(jax.local_devices(), (_AXIS,)), jax.P(_AXIS))
