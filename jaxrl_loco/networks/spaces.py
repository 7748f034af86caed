"""What a network must know of its inputs and outputs: their sizes, and their mirror images."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import jax
import numpy as np

Array = TypeVar("Array", jax.Array, np.ndarray)

# Named groups of observations, each [..., size], or [..., height, width, size] for an image.
Observation = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True)
class Mirror:
    """Swaps left and right in a vector: element i becomes `signs[i] * x[sources[i]]`."""

    sources: np.ndarray
    signs: np.ndarray

    def __call__(self, x: Array) -> Array:
        return x[..., self.sources] * self.signs.astype(np.float32)

    @classmethod
    def of_signs(cls, signs: Sequence[int]) -> Self:
        """Each element stays in its place."""
        return cls(np.arange(len(signs)), np.array(signs))

    def of_rows(self, twins: np.ndarray) -> "Mirror":
        """Return the mirror of a flattened table of such vectors, whose rows swap with `twins`."""
        sources = len(self.sources) * twins[:, None] + self.sources
        return Mirror(sources.ravel(), np.tile(self.signs, len(twins)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0] + [len(part.sources) for part in parts[:-1]])
        sources = [start + part.sources for start, part in zip(starts, parts, strict=True)]
        return cls(np.concatenate(sources), np.concatenate([part.signs for part in parts]))


@dataclasses.dataclass(frozen=True)
class Space:
    """A vector of floats, unless a field says otherwise."""

    size: int
    mirror: Mirror | None = None  # An image's is of its channels, as its columns are reversed.
    privileged: bool = False  # an observation that only training has
    image: tuple[int, ...] = ()  # an observation's height and width; `size` counts its channels
    is_bytes: bool = False  # the image is uint8
    choices: tuple[int, ...] = ()  # an action's floats are followed by an index below each of these
    mask: str | None = (
        None  # the observation group that is 1 for each index that an action may have
    )
    frames: int = 1  # how many steps an observation shows at once, newest first
    labels: tuple[str, ...] = ()  # for messages: where each number of an observation comes from

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.image, self.size + len(self.choices))

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return (*self.image, self.size // self.frames)

    @property
    def dtype(self) -> type:
        return np.uint8 if self.is_bytes else np.float32

    @classmethod
    def of_batch(cls, x: Any) -> Self:
        """Of the observations [B, ...]."""
        return cls(x.shape[-1], image=x.shape[1:-1], is_bytes=x.dtype == np.uint8)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Of vectors. The whole has a mirror image only if every part has."""
        mirrors = [part.mirror for part in parts if part.mirror]
        mirror = Mirror.concatenate(mirrors) if 0 < len(mirrors) == len(parts) else None
        labels = tuple(label for part in parts for label in part.labels)
        return cls(sum(part.size for part in parts), mirror, labels=labels)
