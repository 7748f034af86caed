"""One tile of each kind of ground, at a share of the top level's sizes: its relief, and its boxes.

Boxes have sharp edges. If no kind has a relief they stand on a plane, which is far quicker.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxrl_loco.physics.terrain import PLATFORM, Kind, Terrain

WITH_PITS = ("gaps", "stones")
# The kinds that are boxes alone.
OF_BOXES = ("kerbs", "staircase", "ramps", "blocks", "platforms", "hurdles", "flat", *WITH_PITS)
PIT_DEPTH = 1.0  # m

_BUMP_SPACING = 0.2  # m
_KERB_WIDTH = 0.8  # m, and as far apart
_PLATFORM_WIDTH = 1.4  # m
_HURDLE_WIDTH = 0.1  # m
_RUN_UP = 1.3  # m before each platform, hurdle or gap, where the tile has room
_STONE_WIDTH = 0.5  # m, at least
_BLOCK_SIDES = (0.3, 0.8)  # m
_BLOCK_DENSITY = 0.8  # a square metre


class Box(NamedTuple):
    x: tuple[float, float]  # from and to, m from the tile's middle
    y: tuple[float, float]
    top: float  # m, at its middle
    gradient: tuple[float, float] = (0.0, 0.0)  # of its top, along x or along y

    @property
    def corners(self) -> np.ndarray:
        """[2, 2]: its low and its high corner, seen from above."""
        return np.transpose([self.x, self.y])

    @property
    def peak(self) -> float:
        return self.top + np.abs(self.gradient) @ np.ptp(self.corners, axis=0) / 2


def relief(terrain: Terrain, kind: Kind, share: float, rng: np.random.Generator) -> np.ndarray:
    """Heights [x, y]."""
    cells = terrain.cells
    if kind in OF_BOXES:
        return np.pad(np.full((cells - 3, cells - 3), -PIT_DEPTH * (kind in WITH_PITS)), (2, 1))
    along = terrain.cell_size * np.abs(np.arange(cells) - cells / 2)
    radius = np.maximum.outer(along, along)
    inward = terrain.crossing - np.clip(radius, PLATFORM, terrain.crossing)
    is_rough = (radius > PLATFORM) & (inward > 0)
    if kind == "bumps":
        knots = rng.uniform(-0.5, 0.5, [round(terrain.tile_size / _BUMP_SPACING)] * 2)
        return share * terrain.bump_height * _stretched(knots, cells) * is_rough
    if kind in ("map", "course"):
        heights = _stretched(terrain.heights()[::-1].T, cells)
        if kind == "course":  # Nothing is levelled for it to start on.
            return share * heights
        return share * np.where(radius > PLATFORM, heights, heights[radius <= PLATFORM].mean())
    if kind.startswith("stairs"):
        pyramid = share * terrain.step_height * np.ceil(inward / terrain.step_depth - 1e-6)
    else:
        pyramid = np.tan(share * terrain.slope) * inward
    return -pyramid if kind.endswith("up") else pyramid


def boxes(terrain: Terrain, kind: Kind, share: float, rng: np.random.Generator) -> Iterator[Box]:
    reach = terrain.crossing
    rise = share * terrain.step_height
    if kind == "kerbs":
        for near in np.arange(PLATFORM, reach - 1e-6, 2 * _KERB_WIDTH):
            yield from _ring(near, min(near + _KERB_WIDTH, reach), reach, rise)
    if kind == "staircase":  # Up from the middle, and down again to the rim.
        for step in range(int((reach - PLATFORM) / terrain.step_depth + 1 + 1e-6) // 2):
            inset = step * terrain.step_depth
            yield from _ring(PLATFORM + inset, reach - inset, reach - inset, (step + 1) * rise)
    if kind == "ramps":  # Likewise.
        ridge, gradient = (PLATFORM + reach) / 2, np.tan(share * terrain.slope)
        top = gradient * (ridge - PLATFORM) / 2
        yield from _ring(PLATFORM, ridge, reach, top, gradient)
        yield from _ring(ridge, reach, reach, top, -gradient)
    if kind in ("platforms", "hurdles"):
        width = _PLATFORM_WIDTH if kind == "platforms" else _HURDLE_WIDTH
        for near, far in _obstacles(width, reach):
            yield from _ring(near, far, far, share * terrain.platform_height)
    if kind in WITH_PITS:
        yield from _islands(terrain, kind, share * terrain.gap_width)
    if kind == "blocks":
        for _ in range(round(_BLOCK_DENSITY * (2 * reach) ** 2)):
            half = rng.uniform(*_BLOCK_SIDES, 2) / 2
            middle = rng.uniform(half - reach, reach - half)
            if (np.abs(middle) - half).max() > PLATFORM:
                x, y = zip(middle - half, middle + half, strict=True)
                yield Box(x, y, rise * rng.uniform(0.3, 1))


def _obstacles(width: float, reach: float) -> list[tuple[float, float]]:
    """Return where each begins and ends, from the tile's middle. There is at least one."""
    count = max(int(reach / (_RUN_UP + width)), 1)
    first = max(min(_RUN_UP, reach - width), PLATFORM)
    nears = first + (_RUN_UP + width) * np.arange(count)
    return [(near, min(near + width, reach)) for near in nears.tolist()]


def _islands(terrain: Terrain, kind: Kind, gap: float) -> Iterator[Box]:
    """What is left of a tile's floor, between square moats or a grid of trenches."""
    half = terrain.cells * terrain.cell_size / 2
    if kind == "gaps":
        inner, *edges = *itertools.chain(*_obstacles(gap, terrain.crossing)), half
        yield Box((-inner, inner), (-inner, inner), 0.0)
        for near, far in zip(edges[::2], edges[1::2], strict=True):
            yield from _ring(near, far, far, 0.0)
        return
    yield Box((-PLATFORM, PLATFORM), (-PLATFORM, PLATFORM), 0.0)
    yield from _ring(terrain.crossing, half, half, 0.0)
    count = max(int(2 * terrain.crossing / (_STONE_WIDTH + gap / 2)), 1)
    edges = np.linspace(-terrain.crossing, terrain.crossing, count + 1).tolist()
    stones = [(near + gap / 4, far - gap / 4) for near, far in itertools.pairwise(edges)]
    for x, y in itertools.product(stones, stones):
        if np.abs([x, y]).max() > PLATFORM:
            yield Box(x, y, 0.0)


def _ring(near: float, far: float, reach: float, top: float, gradient: float = 0) -> Iterator[Box]:
    """Four bands that cross, so that every way out is over one. The gradient is outwards."""
    for band, outwards in (((near, far), gradient), ((-far, -near), -gradient)):
        yield Box(band, (-reach, reach), top, (outwards, 0))
        yield Box((-reach, reach), band, top, (0, outwards))


def _stretched(grid: np.ndarray, cells: int) -> np.ndarray:
    from scipy import ndimage  # Slow to import, and flat ground has no use for it.

    return ndimage.zoom(grid, cells / np.array(grid.shape), order=1)
