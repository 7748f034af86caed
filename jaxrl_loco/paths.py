"""Paths and files as users give them."""

import codecs
import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from jaxrl_loco.errors import InputError, TrainingError, first_line

PathLike = str | os.PathLike[str]


def expand_home(path: PathLike) -> Path:
    """A shell leaves the tilde in `--flag=~/x`. Unlike pathlib's, this way never raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def decode(content: bytes) -> str:
    """UTF-8, or what Windows tools often write: a byte-order mark, UTF-16, and Windows-1252."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def read_arrays(path: Path, largest: int) -> dict[str, np.ndarray] | None:
    """Those of an .npz file, with nothing unpickled; or None if it unpacks to more bytes."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > largest:
            return None
    with np.load(path, allow_pickle=False) as file:
        return {name: np.asarray(x) for name, x in file.items()}


def writable(path: PathLike, suffixes: Sequence[str] = ()) -> Path:
    """Where to write a file, in a folder that now exists. Nothing there has been replaced yet."""
    target = expand_home(path)
    if target.is_dir() or (suffixes and target.suffix.lower() not in suffixes):
        endings = " or ".join(suffixes) or "its type"
        raise InputError(f"Cannot write to {str(target)!r}. Name a file that ends in {endings}.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {target.parent} ({error.strerror}). Choose another."
        ) from None
    return target


@contextmanager
def writing(path: Path, also: type[Exception] = OSError) -> Iterator[None]:
    """Around a write to a run that is training."""
    try:
        yield
    except (OSError, also) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise TrainingError(
            f"Cannot write {path} ({cause}). Earlier checkpoints are intact. Make room on the "
            "disk, or make it writable, and go on with --resume."
        ) from error
