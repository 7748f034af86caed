"""One tile of each kind of ground, at a share of the top level's sizes: its relief, and its boxes.

Boxes have sharp edges. If no kind has a relief they stand on a plane, which is far quicker.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxrl_loco.physics.terrain import PLATFORM, Kind, Terrain

ON_THE_FLOOR = ("kerbs", "staircase", "ramps", "blocks", "flat")  # the kinds with no relief

_BUMP_SPACING = 0.2  # m
_KERB_WIDTH = 0.8  # m, and as far apart
_GAP_SPACING = 1.0  # m
_GAP_DEPTH = 0.5  # m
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


def cells_across(terrain: Terrain) -> int:
    return 2 * round(terrain.tile_size / terrain.cell_size / 2)


def relief(terrain: Terrain, kind: Kind, share: float, rng: np.random.Generator) -> np.ndarray:
    """Heights [x, y]."""
    cells = cells_across(terrain)
    if kind in ON_THE_FLOOR:
        return np.zeros((cells, cells))
    along = terrain.cell_size * np.abs(np.arange(cells) - cells / 2)
    radius = np.maximum.outer(along, along)
    inward = terrain.crossing - np.clip(radius, PLATFORM, terrain.crossing)
    is_rough = (radius > PLATFORM) & (inward > 0)
    if kind == "bumps":
        knots = rng.uniform(-0.5, 0.5, [round(terrain.tile_size / _BUMP_SPACING)] * 2)
        return share * terrain.bump_height * _stretched(knots, cells) * is_rough
    if kind == "gaps":
        is_gap = (radius - PLATFORM) % _GAP_SPACING < share * terrain.gap_width
        return -_GAP_DEPTH * (is_gap & is_rough)
    if kind == "map":
        heights = _stretched(terrain.heights()[::-1].T, cells)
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
    if kind == "blocks":
        for _ in range(round(_BLOCK_DENSITY * (2 * reach) ** 2)):
            half = rng.uniform(*_BLOCK_SIDES, 2) / 2
            middle = rng.uniform(half - reach, reach - half)
            if (np.abs(middle) - half).max() > PLATFORM:
                x, y = zip(middle - half, middle + half, strict=True)
                yield Box(x, y, rise * rng.uniform(0.3, 1))


def _ring(near: float, far: float, reach: float, top: float, gradient: float = 0) -> Iterator[Box]:
    """Four bands that cross, so that every way out is over one. The gradient is outwards."""
    for band, outwards in (((near, far), gradient), ((-far, -near), -gradient)):
        yield Box(band, (-reach, reach), top, (outwards, 0))
        yield Box((-reach, reach), band, top, (0, outwards))


def _stretched(grid: np.ndarray, cells: int) -> np.ndarray:
    from scipy import ndimage  # Slow to import, and flat ground has no use for it.

    return ndimage.zoom(grid, cells / np.array(grid.shape), order=1)
