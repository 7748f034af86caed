"""Finding the library's build for this CPU, and registering its handlers with XLA."""

import ctypes
import functools
import importlib.util
from pathlib import Path

import jax
import numpy as np

from jaxrl_loco.simd import build

_REBUILD = "Install jaxrl_loco again, or run python -m jaxrl_loco.simd.build"


def instruction_sets() -> list[str]:
    """Those that this CPU runs, from the widest."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    present = {*extensions["baseline"], *extensions.get("found", ())}
    return [x for x in build.INSTRUCTION_SETS.get(build.architecture(), ()) if x in present]


def find_library() -> Path:
    spec = importlib.util.find_spec(build.PACKAGE)
    folders = spec.submodule_search_locations if spec else None
    for name in map(build.library_name, instruction_sets()):
        for path in (Path(folder, name) for folder in folders or ()):
            if path.exists():
                return path
    raise ImportError(f"it has not been built for this CPU from these sources. {_REBUILD}")


def register(handler: str) -> str:
    """The handler's name for `jax.ffi.ffi_call`. Raises `ImportError` if there is no library."""
    return _register(find_library(), handler)


def is_available() -> bool:
    try:
        _load(find_library())
    except ImportError:
        return False
    return True


@functools.cache
def _load(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(f"it could not be loaded ({error}). {_REBUILD}") from None


@functools.cache
def _register(path: Path, handler: str) -> str:
    """The name has the file's in it, so that compiled programs can be cached."""
    name = f"jaxrl_loco {path.stem} {handler}"
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(_load(path)[handler]), platform="cpu")
    return name
