"""The named arrays in an NPZ, NPY, JSON or pickle file."""

import io
import json
import re
import zipfile

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.names import words
from jaxrl_loco.motion.files.pickles import COMPRESSED, from_lists, read_pickle, single_motion
from jaxrl_loco.tables import LARGEST_FILE

_KINDS = {b"PK\x03\x04": "NPZ", b"\x93NUMPY": "NPY", b"\x80": "pickle"}
_KINDS |= dict.fromkeys(COMPRESSED, "pickle")
_SUFFIXES = {".npz": "NPZ", ".npy": "NPY", ".pkl": "pickle", ".pickle": "pickle"}
_JSON = re.compile(r"\s*(\{\s*\"|\[\s*\[)")


class NamedArrays:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.all = {name: x for name, x in arrays.items() if x.size and not _is_none(x)}

    def find(self, pattern: str) -> str:
        """The first name that fits, in lower case and without separators; or an empty one."""
        return next((x for x in self.all if re.fullmatch(pattern, "".join(words(x)))), "")

    def numbers(self, name: str, *shape: int | None) -> np.ndarray:
        """None in the shape is any size."""
        array = self.all[name]
        sizes = zip(shape, array.shape, strict=False)
        fits = array.ndim == len(shape) and all(x in (None, size) for x, size in sizes)
        if not fits or array.dtype.kind not in "iuf":
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            raise InputError(
                f"has `{name}` as {array.dtype.name} of shape {array.shape}. Give numbers of shape "
                f"({wanted}), with a row a frame."
            )
        return array.astype(float)

    def names(self, pattern: str) -> list[str]:
        if not (name := self.find(pattern)):
            return []
        if self.all[name].dtype.kind not in "SU":
            raise InputError(f"has no text in `{name}`. Give a list of names there.")
        items = self.all[name].ravel().tolist()
        return [x.decode(errors="replace") if isinstance(x, bytes) else x for x in items]

    def number(self, name: str) -> float:
        try:
            return float(self.all[name].ravel()[0].item())
        except (AttributeError, TypeError, ValueError):
            raise InputError(f"has no number in `{name}`. Give one there.") from None


def archive_kind(content: bytes, suffix: str) -> str | None:
    if _JSON.match(content[:1000].decode(json.detect_encoding(content), "replace")):
        return "JSON"
    kinds = (kind for start, kind in _KINDS.items() if content.startswith(start))
    return next(kinds, _SUFFIXES.get(suffix.lower()))


def read_archive(content: bytes, kind: str) -> NamedArrays:
    reader = {"NPZ": _read_npz, "NPY": _read_npy, "JSON": _read_json, "pickle": read_pickle}[kind]
    try:
        found = reader(content)
    except InputError:
        raise
    except Exception as error:  # Damage shows as any of a dozen kinds.
        raise InputError(
            f"is no {kind} file of plain arrays ({str(error)[:100]}). Give a CSV file, or save "
            "`root_pos`, `root_rot`, `dof_pos` and `fps` with numpy.savez."
        ) from None
    return NamedArrays(found if isinstance(found, dict) else {"rows": found})


def _read_json(content: bytes) -> np.ndarray | dict[str, np.ndarray]:
    value = single_motion(json.loads(content))
    if not isinstance(value, dict):
        return from_lists(value)
    return {name: from_lists(x) for name, x in value.items()}


def _read_npz(content: bytes) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > LARGEST_FILE:
            raise InputError("holds over 50 MB. Cut out the stretch that you want.")
        for name in archive.namelist():
            if not name.endswith(".npy"):
                raise ValueError(f"it holds {name}")
            found = _read_npy(archive.read(name))
            arrays |= found if isinstance(found, dict) else {name.removesuffix(".npy"): found}
    return arrays


def _read_npy(content: bytes) -> np.ndarray | dict[str, np.ndarray]:
    """NumPy pickles an array of objects, as lists of names often are."""
    file = io.BytesIO(content)
    if np.lib.format.read_magic(file) == (1, 0):
        _, _, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.hasobject:
            return read_pickle(file.read())
    return np.load(io.BytesIO(content), allow_pickle=False)


def _is_none(array: np.ndarray) -> bool:
    return array.size == 1 and array.dtype.hasobject and array.item() is None
