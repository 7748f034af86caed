"""Running one function on every device. No other module knows that this is `pmap`.

A *spread* pytree has this host's devices as the first axis of each leaf.
"""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxrl_loco.errors import InputError, first_line
from jaxrl_loco.paths import expand_home
from jaxrl_loco.runtime.machine import usable_cores

T = TypeVar("T")

_AXIS = "devices"
_FUSION_EMITTERS = "xla_cpu_use_fusion_emitters"


def choose(platform: str) -> None:
    """Use only this kind of device. It must be called before JAX has used any."""
    # JAX fails on any listed platform that is absent, and its "gpu" lists every maker's. With no
    # list it prefers whichever GPU it has a plugin for, and `require` checks that it found one.
    jax.config.update("jax_platforms", {"gpu": "", "tpu": "tpu,cpu"}.get(platform, "cpu"))


def fit_thread_pool() -> None:
    """XLA counts cores by affinity alone. It must be called before JAX has used any device."""
    os.environ.setdefault("PJRT_NPROC", str(usable_cores()))
    # SOAP's eigendecompositions are small, and BLAS's threads would spin on XLA's cores after each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def cache_compilations() -> None:
    """Keep compiled programs in the user's cache folder, unless JAX has been given another."""
    if jax.process_count() > 1:
        # Only the first host fills the cache, and on JAX 0.12 its cached collectives have been
        # seen to hang against another host's newly compiled ones.
        jax.config.update("jax_enable_compilation_cache", False)
    elif jax.config.values["jax_compilation_cache_dir"] is None:
        folder = expand_home(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "jaxrl_loco"
        with contextlib.suppress(OSError):  # A read-only home costs only time.
            folder.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.3)


def omit_source_lines() -> None:
    """From the programs that XLA is given. Only profilers read them, and they slow lowering."""
    if "JAX_TRACEBACK_IN_LOCATIONS_LIMIT" not in os.environ:
        jax.config.update("jax_traceback_in_locations_limit", 0)


def require(platform: str) -> None:
    """Without a GPU, JAX would fall back to the CPU in silence."""
    cause = ""
    try:
        if jax.default_backend() == platform:
            return
    except RuntimeError as error:
        cause = f" ({first_line(error)})"
    builds = " (CUDA for NVIDIA, ROCm for AMD)" if platform == "gpu" else ""
    raise InputError(
        f"JAX finds no {platform.upper()}{cause}. Install its build for one{builds}, or use "
        "--device=cpu."
    )


def count() -> int:
    """Over all hosts."""
    return jax.device_count()


def on_each(function: Callable[..., T], donate: tuple[int, ...] = ()) -> Callable[..., T]:
    """Compile a function of one device's share into a function of spread pytrees.

    The arguments numbered in `donate` give their memory to the results, and cannot be used again.
    """
    return jax.pmap(function, axis_name=_AXIS, donate_argnums=donate)


def forget_programs() -> None:
    """pmap's cache would keep every function that it has seen, and its compiled programs."""
    jax.clear_caches()


class _OnHosts(NamedTuple):
    """Stands in for a compiled pmap, which cannot take each host's own arrays."""

    function: Any
    shapes: tuple[Any, ...]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def memory_analysis(self) -> Any:
        """Across hosts, a pmap is lowered only for real arrays."""
        zeros = place(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), self.shapes))
        return self.function.lower(*zeros).compile().memory_analysis()


def compile_ahead(function: Any, *shapes: Any, runs_once: bool = False) -> Callable[[], Any]:
    """Trace an `on_each` function now. The result compiles it, and may be called on any thread."""
    if jax.process_count() > 1:
        return lambda: _OnHosts(function, shapes)
    options = compiler_options(runs_once)
    if not runs_once:  # Training repays the slower emitters, which vectorise more of its loops.
        options.pop(_FUSION_EMITTERS, None)
    return functools.partial(function.lower(*_placed(shapes)).compile, options)


def result_shapes(function: Any, *shapes: Any) -> Any:
    """Of an `on_each` function. `compile_ahead` can use the same trace."""
    return jax.eval_shape(function, *(shapes if jax.process_count() > 1 else _placed(shapes)))


def mean(tree: T) -> T:
    """Inside `on_each`: the average over devices."""
    return jax.lax.pmean(tree, _AXIS) if count() > 1 else tree


def own_key(key: jax.Array) -> jax.Array:
    """Inside `on_each`: a different random stream for each device."""
    return jax.random.fold_in(key, jax.lax.axis_index(_AXIS))


def place(tree: T) -> T:
    """Move a spread pytree from the host to the devices."""
    # A CPU device would share the host's memory, which then could not be donated.
    return jax.device_put(tree, _sharding(), may_alias=False)


def replicate(tree: T) -> T:
    return place(
        jax.tree.map(lambda x: np.broadcast_to(x, (jax.local_device_count(), *np.shape(x))), tree)
    )


def divide(tree: T) -> T:
    """Share out the first axis of each leaf, over all hosts."""
    return place(jax.tree.map(lambda x: _local(x.reshape(count(), -1, *x.shape[1:])), tree))


def first(tree: T) -> T:
    """The first device's share, on the host."""
    return jax.tree.map(lambda x: x[0], jax.device_get(tree))


def respread(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """This host's part, of this shape, of an array that was spread over any number of devices.

    If its shares change in size, that is along the axis of environments, which are dealt out anew.
    Otherwise it was the same on every device.
    """
    devices = shape[0] * jax.process_count()
    if array.shape[1:] != shape[1:]:
        axis = int(np.argmax(np.not_equal(array.shape[1:], shape[1:])))
        array = np.stack(np.split(np.concatenate(array, axis), devices, axis))
    elif len(array) != devices:
        array = np.broadcast_to(array[0], (devices, *shape[1:]))
    return _local(array).reshape(shape)


def compiler_options(runs_once: bool = False) -> dict[str, Any]:
    """Choose XLA's options on a CPU, but for any that `XLA_FLAGS` sets."""
    if jax.default_backend() != "cpu":
        return {}
    options = {
        # These halve the time to compile, and leave the loops vectorised.
        "xla_backend_optimization_level": 0 if runs_once else 1,
        "xla_llvm_disable_expensive_passes": True,
        # Eigen multiplies small matrices sooner than YNNPACK does.
        "xla_cpu_experimental_ynn_fusion_type": "",
        "xla_cpu_prefer_vector_width": 512,  # where the CPU has it
    }
    if jax.__version_info__ < (0, 11):
        options[_FUSION_EMITTERS] = False
    flags = os.environ.get("XLA_FLAGS", "")
    return {name: x for name, x in options.items() if name not in flags}


def _placed(shapes: T) -> T:
    sharding = _sharding()
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes)


def _local(array: np.ndarray) -> np.ndarray:
    return np.split(array, jax.process_count())[jax.process_index()]


def _sharding() -> jax.NamedSharding:
    return jax.NamedSharding(jax.sharding.Mesh(jax.local_devices(), (_AXIS,)), jax.P(_AXIS))
