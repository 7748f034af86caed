"""Finding the engine's build for this CPU, and registering it with XLA."""

import ctypes
import functools
import importlib.util
from pathlib import Path

import jax
import numpy as np

from jaxrl_loco.physics.simd import build
from jaxrl_loco.physics.simd.support import Unsupported

_REBUILD = "Install jaxrl_loco again, or run python -m jaxrl_loco.physics.simd.build"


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
    raise Unsupported(f"it has not been built for this CPU from these sources. {_REBUILD}")


@functools.cache
def register(path: Path) -> str:
    """The name of the library's handler. It is the file's, so compiled programs can be cached."""
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise Unsupported(f"it could not be loaded ({error}). {_REBUILD}") from None
    name = f"jaxrl_loco {path.stem}"
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library.step), platform="cpu")
    return name
