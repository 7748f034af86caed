"""Named pytrees of arrays, written whole or not at all. Only this module knows Orbax."""

import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.training import hosts

T = TypeVar("T")

_ONE_SAVE_AT_A_TIME = threading.Lock()  # Orbax confuses two at once, even to different folders.


class Checkpoints:
    """A folder with one checkpoint for each saved iteration."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._saving: Future[None] | None = None

    def iterations(self) -> list[int]:
        """Oldest first. Orbax gives a checkpoint its number only once it is complete."""
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())

    def has_part(self, part: str) -> bool:
        return any((self._path(iteration) / part).exists() for iteration in self.iterations())

    def save(self, iteration: int, parts: dict[str, Any], keep: int) -> None:
        """Every host must call this, with the same arrays. One of them writes."""
        arrays = {name: _by_path(jax.device_get(part)) for name, part in parts.items()}
        with _ONE_SAVE_AT_A_TIME:
            _orbax().save_checkpointables(self._path(iteration), arrays)
        if hosts.is_writer():
            for old in self.iterations()[:-keep]:
                shutil.rmtree(self._path(old))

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
        saving, self._saving = self._saving, None
        if saving:
            saving.result()

    def load(
        self,
        iteration: int,
        part: str,
        like: T,
        fit: Callable[[np.ndarray, tuple[int, ...]], np.ndarray] = np.reshape,
    ) -> T:
        """The arrays that `like` has places for. `fit` brings each to the shape of its place."""

        def restore(path: Any, place: Any) -> np.ndarray:
            if place.size == 0:
                return np.zeros(place.shape, place.dtype)
            return fit(np.asarray(stored[_name(path)]), place.shape)

        try:
            stored = _orbax().load(self._path(iteration), checkpointable_name=part)
            return jax.tree.map_with_path(restore, like)
        except (ImportError, MemoryError, PermissionError):
            raise  # These are no fault of the checkpoint's.
        except Exception as error:
            has_earlier = self.iterations()[0] < iteration
            raise InputError(
                f"The checkpoint {self._path(iteration)} is damaged, or does not match its run's "
                f"config ({type(error).__name__}). "
                + ("Move it away to use the one before." if has_earlier else "Restore the run.")
            ) from error

    def _path(self, iteration: int) -> Path:
        return self._folder / f"{iteration:08d}"


def _by_path(tree: Any) -> dict[str, np.ndarray]:
    """Leaves by name, so that the format outlives our classes. Orbax refuses empty arrays."""
    arrays = {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}
    return {name: array for name, array in arrays.items() if array.size}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=":")


def _orbax() -> Any:
    from orbax.checkpoint import v1  # Slow to import, and not needed until training is under way.

    return v1
