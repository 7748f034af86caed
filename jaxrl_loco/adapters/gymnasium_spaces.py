"""Between Gymnasium's nested spaces and our groups of observations and flat actions."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxrl_loco.adapters.outside import as_groups
from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.networks.spaces import Space

_MOST_CHANNELS = 4  # of a picture


class Observations:
    """Each leaf of a Dict or Tuple is a group. Discrete values become one-hot vectors."""

    def __init__(self, space: Any, name: str = "observation") -> None:
        def key_of(path: tuple[Any, ...]) -> str:
            is_named = path and isinstance(path[0], str)
            return "_".join(map(str, path if is_named else (name, *path)))

        self._leaves = as_groups((key_of(path), (path, leaf)) for path, leaf in _leaves(space))
        blank = {group: _encode(x, x.sample()[None]) for group, (_, x) in self._leaves.items()}
        self.spaces = {group: Space.of_batch(x) for group, x in blank.items()}

    def of_batch(self, batch: Any) -> dict[str, np.ndarray]:
        return {k: _encode(leaf, _at(batch, path)) for k, (path, leaf) in self._leaves.items()}

    def of_each(self, singles: list[Any]) -> dict[str, np.ndarray]:
        return {
            group: _encode(leaf, [_at(single, path) for single in singles])
            for group, (path, leaf) in self._leaves.items()
        }


class Actions:
    """Every Box's floats in order, and then an index from zero for every discrete value."""

    def __init__(self, space: Any) -> None:
        self._space = space
        leaves = [leaf for _, leaf in _leaves(space)]
        boxes = [leaf for leaf in leaves if not _options(leaf)]
        low, high = ([x for b in boxes for x in getattr(b, end).flat] for end in ("low", "high"))
        self.bounds = np.array(low), np.array(high)
        self.space = Space(len(low), choices=tuple(n for leaf in leaves for n in _options(leaf)))

    def to_batch(self, flat: np.ndarray) -> Any:
        floats, indices = (list(part.T) for part in np.split(flat, [self.space.size], axis=1))

        def build(space: Any) -> Any:
            if _kind(space) == "Dict":
                return {key: build(part) for key, part in space.items()}
            if _kind(space) == "Tuple":
                return tuple(map(build, space))
            source = indices if _options(space) else floats
            columns = [source.pop(0) for _ in range(int(np.prod(space.shape)))]
            values = np.stack(columns, axis=1).reshape(-1, *space.shape)
            return (values + getattr(space, "start", 0)).astype(space.dtype)

        return build(self._space)


def _kind(space: Any) -> str:
    spaces = import_extra("gymnasium.spaces", "gymnasium")
    for kind in ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple"):
        if isinstance(space, getattr(spaces, kind)):
            return kind
    raise InputError(
        f"The environment has a {type(space).__name__} space, which has no fixed size. Wrap it "
        "into Box, Discrete, MultiDiscrete, MultiBinary, Dict and Tuple spaces."
    )


def _leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if _kind(space) not in ("Dict", "Tuple"):
        yield path, space
        return
    for key, part in space.items() if _kind(space) == "Dict" else enumerate(space):
        yield from _leaves(part, (*path, key))


def _at(nest: Any, path: tuple[Any, ...]) -> Any:
    return functools.reduce(operator.getitem, path, nest)


def _options(leaf: Any) -> list[int]:
    """How many values each element can take. A Box has no such counts."""
    if _kind(leaf) == "Box":
        return []
    if _kind(leaf) == "MultiBinary":
        return [2] * int(np.prod(leaf.shape))
    return np.ravel(leaf.n if _kind(leaf) == "Discrete" else leaf.nvec).tolist()


def _encode(leaf: Any, values: Any) -> np.ndarray:
    x = np.array(values)  # A copy, since an environment may write to its buffer again.
    if _kind(leaf) in ("Discrete", "MultiDiscrete"):
        columns = zip((x - leaf.start).reshape(len(x), -1).T, _options(leaf), strict=True)
        return np.hstack([column[:, None] == np.arange(n) for column, n in columns], dtype="f")
    if x.ndim == 3 and x.dtype == np.uint8:
        x = x[..., None]
    if x.ndim == 5:  # Frames that the environment has stacked become channels.
        x = np.concatenate(x.swapaxes(0, 1), axis=-1)
    elif x.ndim != 4:
        return x.reshape(len(x), -1).astype(np.float32)
    elif x.shape[1] < min(x.shape[2:]) and x.shape[3] > _MOST_CHANNELS:  # Channels come first.
        x = np.moveaxis(x, 1, -1)
    return x if x.dtype == np.uint8 else x.astype(np.float32)
