"""Rough ground's settings: square tiles, a row for each level and a column for each kind.

A robot starts on the platform in a tile's middle, so a pit leads up and a pyramid leads down.
"""

import dataclasses
import io
from pathlib import Path
from typing import Literal, Self

import numpy as np

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.paths import expand_home
from jaxrl_loco.physics import mesh_maps
from jaxrl_loco.physics.height_maps import MOST_POINTS, read_height_map

Kind = Literal[
    "stairs_up", "stairs_down", "slope_up", "slope_down", "bumps", "gaps", "map", "course",
    "kerbs", "staircase", "ramps", "blocks", "platforms", "hurdles", "stones", "flat",
]  # fmt: skip

PLATFORM = 0.6  # m from a tile's middle that are flat
RIM = 0.3  # m, likewise from its edge
MARGIN = 5.0  # m around all the tiles

_MOST_CELLS = 10**7
_LONGEST_COURSE = 20.0  # m from its origin


@settings
class Terrain:
    """Sizes are those of the top level. Each level below has an even share of them."""

    kinds: tuple[Kind, ...] = setting(
        ("stairs_up", "stairs_down", "slope_up", "slope_down", "bumps"),
        "Terrain types, one per environment. Repeat one to weight it.",
        positional=True,
    )
    levels: int = setting(6, "Curriculum levels.", at_least=1, at_most=100)
    step_height: float = setting(0.1, "Stair, kerb or block height, m.", at_least=0, at_most=1)
    step_depth: float = setting(0.3, "Tread depth, m.", at_least=0.05)
    slope: float = setting(0.33, "rad.", at_least=0, at_most=1)
    bump_height: float = setting(0.08, "Peak to peak, m.", at_least=0, at_most=1)
    gap_width: float = setting(
        0.25, "Gap width, m; stones are half as far apart.", at_least=0, at_most=1
    )
    platform_height: float = setting(0.3, "Platform or hurdle height, m.", at_least=0, at_most=2)
    height_map: str | None = setting(
        None,
        "For `map` and `course`: a CSV or NPY grid in m, a grey PNG, or an OBJ, STL or PLY mesh.",
    )
    map_height: float = setting(0.2, "Height of white in a PNG, m.", at_least=0, at_most=100)
    stored_map: str = setting("", "Set by the run: its copy of the map.")
    tile_size: float = setting(6.0, "A tile's width, m.", at_least=2, at_most=100)
    cell_size: float = setting(
        0.05, "Grid resolution, m. A riser leans by one cell.", at_least=0.005, at_most=1
    )
    seed: int = setting(0, "Seed for bumps and blocks.", at_least=0, at_most=2**32 - 1)

    @property
    def crossing(self) -> float:
        """How far from a tile's middle, along x or y, its rough part ends."""
        return self.tile_size / 2 - RIM

    @property
    def cells(self) -> int:
        """Along a tile's side."""
        return 2 * round(self.tile_size / self.cell_size / 2)

    def loaded(self) -> Self:
        """The stored map's first line names its source, so that a change reads it again."""
        is_mesh = _is_mesh(self.height_map)
        source = ascii((self.height_map, self.tile_size if is_mesh else self.map_height))
        if self.height_map is None or self.stored_map.startswith(f"# {source}\n"):
            return self
        try:
            path = expand_home(self.height_map)
            heights = self._of_mesh(path) if is_mesh else read_height_map(path, self.map_height)
            if (rise := np.ptp(heights)) > self.tile_size / 2:
                raise InputError(
                    f"rises by {rise:g} m across a tile of {self.tile_size:g} m. Give metres, with "
                    "no value that marks missing data, or a larger task.terrain.tile_size."
                )
        except InputError as error:
            raise InputError(f"task.terrain.height_map: {self.height_map} {error}") from None
        np.savetxt(text := io.StringIO(), heights, "%.4g", ",", header=source)
        return dataclasses.replace(self, stored_map=text.getvalue())

    def _of_mesh(self, path: Path) -> np.ndarray:
        """A mesh keeps its own scale, with its origin in the tile's middle."""
        triangles = mesh_maps.read_triangles(path)
        if (reach := np.abs(triangles[..., :2]).max()) > self.tile_size / 2 + 1e-6:
            raise InputError(
                f"reaches {reach:g} m from its origin, and a tile only {self.tile_size / 2:g}. "
                "Save it in metres with z up, or give a larger task.terrain.tile_size."
            )
        count = min(self.cells, MOST_POINTS)
        places = (np.arange(count) / count - 0.5) * self.tile_size
        return mesh_maps.seen_from_above(triangles, places).T[::-1]

    def heights(self) -> np.ndarray:
        """Of its map, with the rows from the top of the page."""
        return np.loadtxt(io.StringIO(self.loaded().stored_map), delimiter=",", ndmin=2)

    def check(self) -> None:
        if {"map", "course"}.isdisjoint(self.kinds) != (self.height_map is None):
            raise InputError(
                "height_map goes with the kind 'map' or 'course'. Give both, or neither."
            )
        if not self.kinds:
            raise InputError("kinds is empty. Name one, or set the terrain to None.")
        extent = np.array([self.levels, len(self.kinds)]) * self.tile_size + 2 * MARGIN
        if (cells := np.prod(extent / self.cell_size)) > _MOST_CELLS:
            raise InputError(
                f"that is {cells:.2g} cells, and the limit is 1e7. Use a larger cell_size."
            )


def course_of(file: str) -> Terrain:
    """Make one tile of a user's ground. A mesh's ends just past its far end along x."""
    size = Terrain().tile_size
    if _is_mesh(file):
        try:
            reach = np.abs(mesh_maps.read_triangles(expand_home(file))[..., :2]).max()
        except InputError as error:
            raise InputError(f"The course {file} {error}") from None
        if reach > _LONGEST_COURSE:
            raise InputError(
                f"The course {file} reaches {reach:g} m from its origin, and the limit is "
                f"{_LONGEST_COURSE:g}. Save it in metres."
            )
        size = 2 * (max(float(reach), 1.0) + RIM)
    cell_size = size / min(MOST_POINTS, 2 * round(size / 0.04))
    return Terrain(
        ("course",), levels=1, height_map=file, tile_size=size, cell_size=cell_size
    ).loaded()


def _is_mesh(file: str | None) -> bool:
    return file is not None and file.lower().endswith(mesh_maps.SUFFIXES)
