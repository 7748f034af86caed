"""Named pytrees of arrays, written whole or not at all. Only this module knows Orbax."""

import functools
import itertools
import logging
import shutil
import sys
import threading
import traceback
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxrl_loco.errors import InputError, first_line, warn
from jaxrl_loco.paths import writing
from jaxrl_loco.runs.migrations import FORMAT_VERSION, migrate_checkpoint, require_known_format
from jaxrl_loco.runtime import hosts

T = TypeVar("T")

_ONE_SAVE_AT_A_TIME = threading.Lock()  # Orbax confuses two at once, even to different folders.
_CHECKSUM, _VERSION = "crc32", "format_version"  # beside the arrays of each part


def _exactly(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if array.shape != shape:
        raise ValueError
    return array


class _Damaged(Exception):
    pass


class Saved(NamedTuple):
    """One part of one checkpoint, read and found whole."""

    path: Path
    arrays: dict[str, np.ndarray]

    @property
    def iteration(self) -> int:
        return int(self.path.name)

    @property
    def checksum(self) -> int:
        return int(_checksum(self.arrays))

    def has(self, field: str) -> bool:
        return any(name.startswith(f"{field}:") for name in self.arrays)

    def restore(
        self,
        like: T,
        fit: Callable[[np.ndarray, tuple[int, ...]], np.ndarray] = _exactly,
        partly: bool = False,
    ) -> T:
        """Fill the places of `like`, whose shapes `fit` brings each array to.

        With `partly`, what the checkpoint lacks stays as it is in `like`.
        """

        def restore_one(path: Any, place: Any) -> np.ndarray:
            if place.size == 0:
                return np.zeros(place.shape, place.dtype)
            if partly and _name(path) not in self.arrays:
                return np.asarray(place)
            try:
                return fit(self.arrays[_name(path)], place.shape)
            except (KeyError, ValueError):
                raise InputError(
                    f"The checkpoint {self.path} has no {_name(path)} of shape {place.shape}, so "
                    "it is for another config. Give the one that it was trained with."
                ) from None

        return jax.tree.map_with_path(restore_one, like)


class Checkpoints:
    """A folder with one checkpoint for each saved iteration."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._saving: Future[None] | None = None

    def iterations(self) -> list[int]:
        """Oldest first. Orbax gives a checkpoint its number only once it is complete."""
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())

    def has_unfinished_save(self) -> bool:
        return any(self._folder.glob("*-tmp*"))

    def save(self, iteration: int, parts: dict[str, Any], keep: int) -> None:
        """Every host must call this, with the same arrays. One of them writes."""
        arrays = {name: _sealed(_by_path(jax.device_get(part))) for name, part in parts.items()}
        with writing(self._folder, also=ValueError):  # That is how TensorStore reports a full disk.
            with _ONE_SAVE_AT_A_TIME:
                _orbax().save_checkpointables(self._path(iteration), arrays)
            if hosts.is_writer():
                for old in self.iterations()[:-keep]:
                    self._rename(old, "old")  # So that a kill cannot leave half of one.
                for litter in (*self._folder.glob("*.old*"), *self._folder.glob("*-tmp*")):
                    shutil.rmtree(litter, ignore_errors=True)

    def start_saving(self, iteration: int, parts: dict[str, Any], keep: int) -> None:
        """`save`, on another thread. The arrays must not change meanwhile."""
        self.wait()
        if jax.process_count() > 1:  # Orbax's collectives must stay in order with the learner's.
            self.save(iteration, parts, keep)
            return
        thread = ThreadPoolExecutor(1, thread_name_prefix="checkpoint")
        self._saving = thread.submit(self.save, iteration, parts, keep)
        thread.shutdown(wait=False)

    def wait(self) -> None:
        """Let a started save finish, and raise what it raised."""
        saving = self._saving
        self._saving = None
        if saving:
            saving.result()

    def newest(self, part: str) -> Saved | None:
        """From the newest checkpoint that is not damaged, or None if there are none at all."""
        paths = [self._path(iteration) for iteration in reversed(self.iterations())]
        problem = None
        for path in paths:
            try:
                arrays = _read(path, part)
            except _Damaged as cause:
                problem = problem or f"The checkpoint {path} is damaged ({cause})"
                continue
            if problem:
                warn(f"{problem}. Using {path.name} instead.")
            return Saved(path, arrays)
        if problem:
            raise InputError(f"{problem}, with no sound one before it. Restore the run.")
        return None

    def at(self, iteration: int, part: str) -> Saved | None:
        """None if it is damaged, or gone: training removes old ones."""
        try:
            return Saved(self._path(iteration), _read(self._path(iteration), part))
        except _Damaged:
            return None

    def set_aside(self, after: int) -> None:
        """Keep any later checkpoints, but under names that leave their numbers free."""
        with writing(self._folder):
            for iteration in self.iterations():
                if iteration > after and hosts.is_writer():
                    self._rename(iteration, "damaged")

    def _rename(self, iteration: int, label: str) -> None:
        path = self._path(iteration)
        names = (path.with_suffix(f".{label}{number or ''}") for number in itertools.count())
        path.rename(next(name for name in names if not name.exists()))

    def _path(self, iteration: int) -> Path:
        return self._folder / f"{iteration:08d}"


def _read(path: Path, part: str) -> dict[str, np.ndarray]:
    try:
        stored = _orbax().load(path, checkpointable_name=part)
        arrays = {name: np.asarray(array) for name, array in stored.items()}
    except PermissionError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Ask for access.") from None
    except (ImportError, MemoryError):
        raise  # These are no fault of the checkpoint's.
    except Exception as error:
        raise _Damaged(first_line(error)) from error
    if arrays.pop(_CHECKSUM, None) != _checksum(arrays):
        raise _Damaged("it fails its checksum")
    if _VERSION not in arrays:
        raise _Damaged("it has no format version")
    require_known_format(version := int(arrays.pop(_VERSION)), path)
    return migrate_checkpoint(arrays, version)


def _sealed(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each has a version of its own, since a resume keeps checkpoints from before an upgrade."""
    arrays = arrays | {_VERSION: np.array(FORMAT_VERSION, np.int32)}
    return arrays | {_CHECKSUM: _checksum(arrays)}


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """TensorStore checks its index, and not the numbers themselves."""
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return np.array(checksum, np.uint32)


def _by_path(tree: Any) -> dict[str, np.ndarray]:
    """Leaves by name, so that the format outlives our classes. Orbax refuses empty arrays."""
    arrays = {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}
    return {name: array for name, array in arrays.items() if array.size}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=":")


@functools.cache
def _orbax() -> Any:
    from orbax.checkpoint import v1  # Slow to import, and not needed until training is under way.

    # It logs pages of tracebacks for a failure that it then raises, and that is reported once.
    logging.getLogger("absl").addFilter(lambda x: not (x.exc_info and "orbax" in x.pathname))
    sys.unraisablehook = functools.partial(_unless_late_write, sys.unraisablehook)
    return v1


def _unless_late_write(hook: Callable[[Any], object], report: Any) -> None:
    """Once a write fails, TensorStore reports each other that finds Orbax's loop closed."""
    callers = [frame.f_code.co_name for frame, _ in traceback.walk_tb(report.exc_traceback)]
    if callers != ["call_soon_threadsafe", "_check_closed"]:
        hook(report)
