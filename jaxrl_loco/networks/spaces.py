"""What a network must know of its inputs and outputs: their sizes, and their mirror images."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import jax
import numpy as np

# Named groups of observations, each [..., size].
Observation = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True)
class Mirror:
    """Swaps left and right in a vector: element i becomes `signs[i] * x[sources[i]]`."""

    sources: np.ndarray
    signs: np.ndarray

    def __call__(self, x: jax.Array) -> jax.Array:
        return x[..., self.sources] * self.signs.astype(np.float32)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0] + [len(part.sources) for part in parts[:-1]])
        sources = [start + part.sources for start, part in zip(starts, parts, strict=True)]
        return cls(np.concatenate(sources), np.concatenate([part.signs for part in parts]))


@dataclasses.dataclass(frozen=True)
class Space:
    """A vector of floats."""

    size: int
    mirror: Mirror | None = None

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The whole has a mirror image only if every part has."""
        mirrors = [part.mirror for part in parts if part.mirror]
        mirror = Mirror.concatenate(mirrors) if len(mirrors) == len(parts) else None
        return cls(sum(part.size for part in parts), mirror)
