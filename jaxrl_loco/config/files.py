"""Finding a config file, by path or by bundled name, and running it."""

import sys
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.paths import PathLike, decode, expand_home

_LARGEST_FILE = 10**6  # bytes


def bundled_configs() -> dict[str, Path]:
    """The configs that ship with the package: inside it in a wheel, beside it in a checkout."""
    here = Path(__file__).parent
    folder = here / "bundled" if (here / "bundled").is_dir() else here.parents[1] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def find_config(name_or_path: PathLike) -> Path:
    path = expand_home(name_or_path)
    if path.is_file():
        return path
    bundled = bundled_configs()
    name = path.name.lower().removesuffix(".py")
    if name in bundled and path.parent in (Path(), Path("configs")):
        return bundled[name]
    raise InputError(
        f"There is no config {str(name_or_path)!r}. Give the path of a Python file, or the name "
        f"of a bundled config. {suggest(name, bundled)}"
    )


def read_get_config(path: Path) -> Callable[..., Any]:
    """Run the file, and return its `get_config` function. It can import the files beside it."""
    module = types.ModuleType(f"jaxrl_loco_config_{path.stem}")
    module.__file__, folder = str(path), str(path.absolute().parent)
    sys.modules[module.__name__] = module  # Dataclasses look their module up by name.
    sys.path.append(folder)
    try:
        with blaming(path):
            exec(compile(_read_source(path), str(path), "exec"), vars(module))
    finally:
        sys.path.remove(folder)
    get_config = getattr(module, "get_config", None)
    if not callable(get_config):
        raise InputError(f"{path} defines no get_config(). Add one that returns a Config.")
    return get_config


def _read_source(path: Path) -> str:
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError("A config is a Python file of at most 1 MB. Check the path.")
    return decode(path.read_bytes())


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report whatever a config file's code raises as bad input, at its line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{place}: {kind}{error}") from error
