"""The data in a pickle, with nothing imported or called that the pickle names.

Each of NumPy's constructors is only noted, and arrays are then made from the notes' bytes.
"""

import io
import math
import pickle
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.names import listed
from jaxrl_loco.tables import LARGEST_FILE

_MODULES = ("numpy", "_codecs", "builtins", "__builtin__")
_CONSTRUCTORS = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar", "encode", "bytes")
COMPRESSED = (b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b")  # as joblib's `compress` writes
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS
_STEPS: dict[int, Any] = pickle._Unpickler.dispatch  # by opcode


class _Note:
    def __init__(self, constructor: str, arguments: tuple[Any, ...]) -> None:
        self.constructor = constructor
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: object) -> None:
        self.state = state


class _JoblibArray:
    """joblib pickles an array's description, and writes its bytes straight after that."""

    shape: tuple[int, ...]
    order: Any
    dtype: _Note
    array: np.ndarray

    def read(self, file: io.BytesIO) -> None:
        dtype = _to_dtype(self.dtype)
        if dtype.hasobject:
            self.array = _to_array(_NoteTaker(file).load())
            return
        if vars(self).get("numpy_array_alignment_bytes"):
            file.read(file.read(1)[0])
        content = file.read(math.prod(map(int, self.shape)) * dtype.itemsize)
        self.array = np.frombuffer(content, dtype).reshape(self.shape, order=self.order)


class _NoteTaker(pickle._Unpickler):
    """The unpickler in C cannot stop for joblib's bytes, and trusts the sizes that it reads."""

    stack: list[Any]

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, encoding="latin1")
        self._file = file

    def find_class(self, module: str, name: str) -> Callable[..., object]:
        if module.endswith("joblib.numpy_pickle") and name == "NumpyArrayWrapper":
            return _JoblibArray
        if module.partition(".")[0] not in _MODULES or name not in _CONSTRUCTORS:
            raise ValueError(f"it would run {module}.{name}")
        return lambda *arguments: _Note(name, arguments)

    def _build(self) -> None:
        if not isinstance(self.stack[-2], _Note | _JoblibArray):
            raise ValueError("it is damaged")
        _STEPS[pickle.BUILD[0]](self)
        if isinstance(self.stack[-1], _JoblibArray):
            self.stack[-1].read(self._file)

    # A bytearray would be allocated before its bytes are found to be missing.
    dispatch: ClassVar[dict[int, Any]] = _STEPS | {
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: _STEPS[pickle.BINBYTES8[0]],
    }


def read_pickle(content: bytes) -> np.ndarray | dict[str, np.ndarray]:
    """An array, or a dict of them. Raises whatever a damaged pickle does."""
    if content.startswith(COMPRESSED):
        content = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(content, LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise InputError("holds over 50 MB. Cut out the stretch that you want.")
    try:
        value = single_motion(_unwrapped(_NoteTaker(io.BytesIO(content)).load()))
    except KeyError:  # That is how an unknown opcode shows.
        raise ValueError("it is damaged, or compressed with neither zlib nor gzip") from None
    if not isinstance(value, dict):
        return _to_array(value)
    return {name: _to_array(x) for name, x in value.items() if isinstance(name, str)}


def single_motion(value: Any) -> Any:
    """Some writers put each motion under its name."""
    if not (isinstance(value, dict) and value and all(isinstance(x, dict) for x in value.values())):
        return value
    if len(value) > 1:
        raise InputError(
            f"holds {len(value)} motions ({listed(list(map(str, value)))}). Save the one that you "
            "want in a file of its own."
        )
    return next(iter(value.values()))


def _unwrapped(value: Any) -> Any:
    """numpy.save puts a dict in an array."""
    if isinstance(value, _Note) and value.state and value.state[1] == ():
        content = value.state[4]
        return content[0] if isinstance(content, list) else value
    return value


def _to_array(value: Any) -> np.ndarray:
    if isinstance(value, _JoblibArray):
        return value.array
    if not isinstance(value, _Note):
        return from_lists(value)
    if value.constructor == "scalar":
        return _from_buffer(value.arguments[1], value.arguments[0]).reshape(())
    if value.constructor == "_frombuffer":
        content, dtype, shape, order = value.arguments[:4]
        return _from_buffer(content, dtype).reshape(shape, order=order)
    _, shape, dtype, is_fortran, content = value.state
    if isinstance(content, list):
        return from_lists(content).reshape(shape)
    return _from_buffer(content, dtype).reshape(shape, order="F" if is_fortran else "C")


def _from_buffer(content: Any, dtype: _Note) -> np.ndarray:
    if isinstance(content, _Note):  # Protocol 2 writes bytes as text.
        content = content.arguments[0] if content.arguments else ""
    if isinstance(content, str):
        content = content.encode("latin1")
    return np.frombuffer(content, _to_dtype(dtype))


def _to_dtype(note: _Note) -> np.dtype:
    return np.dtype(note.state[1] + note.arguments[0])


def from_lists(value: object) -> np.ndarray:
    """A few bytes can repeat one list into billions of numbers."""
    size = 1
    depth = 0
    inner = value
    while isinstance(inner, list | tuple) and inner:
        size *= len(inner)
        depth += 1
        inner = inner[0]
        if size > LARGEST_FILE // 8 or depth > 3:
            raise ValueError("its lists are too large")
    return np.asarray(value)
