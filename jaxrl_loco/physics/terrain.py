"""Rough ground's settings: square tiles, a row for each level and a column for each kind.

A robot starts on the platform in a tile's middle, so a pit leads up and a pyramid leads down.
"""

import dataclasses
import io
from typing import Literal, Self

import numpy as np

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.paths import expand_home
from jaxrl_loco.physics.height_maps import read_height_map

Kind = Literal[
    "stairs_up", "stairs_down", "slope_up", "slope_down", "bumps", "gaps", "map",
    "kerbs", "staircase", "ramps", "blocks", "flat",
]  # fmt: skip

PLATFORM = 0.6  # m from a tile's middle that are flat
RIM = 0.3  # m, likewise from its edge
MARGIN = 5.0  # m around all the tiles

_MOST_CELLS = 10**7


@settings
class Terrain:
    """Sizes are those of the top level. Each level below has an even share of them."""

    kinds: tuple[Kind, ...] = setting(
        ("stairs_up", "stairs_down", "slope_up", "slope_down", "bumps"),
        "Each robot keeps to one. Repeat a kind to give it more robots.",
        positional=True,
    )
    levels: int = setting(6, "Steps of the curriculum.", at_least=1, at_most=100)
    step_height: float = setting(0.1, "Of a stair, a kerb or a block, m.", at_least=0, at_most=1)
    step_depth: float = setting(0.3, "m.", at_least=0.05)
    slope: float = setting(0.33, "rad.", at_least=0, at_most=1)
    bump_height: float = setting(0.08, "From lowest to highest, m.", at_least=0, at_most=1)
    gap_width: float = setting(0.25, "m.", at_least=0, at_most=1)
    height_map: str | None = setting(
        None, "For the kind `map`: a CSV or NPY grid of heights in m, or a greyscale PNG."
    )
    map_height: float = setting(0.2, "Of a PNG's white, m.", at_least=0, at_most=100)
    stored_map: str = setting("", "A run fills this in, so that it no longer needs the file.")
    tile_size: float = setting(6.0, "A tile's width, m.", at_least=2, at_most=100)
    cell_size: float = setting(
        0.05, "The grid, m. A riser leans by one cell.", at_least=0.005, at_most=1
    )
    seed: int = setting(0, "The source of the bumps and blocks.", at_least=0, at_most=2**32 - 1)

    @property
    def crossing(self) -> float:
        """How far from a tile's middle, along x or y, its rough part ends."""
        return self.tile_size / 2 - RIM

    def loaded(self) -> Self:
        """The stored map's first line names its source, so that a change reads it again."""
        source = ascii((self.height_map, self.map_height))
        if self.height_map is None or self.stored_map.startswith(f"# {source}\n"):
            return self
        try:
            heights = read_height_map(expand_home(self.height_map), self.map_height)
            if (rise := np.ptp(heights)) > self.tile_size / 2:
                raise InputError(
                    f"rises by {rise:g} m across a tile of {self.tile_size:g} m. Give metres, with "
                    "no value that marks missing data, or a larger task.terrain.tile_size."
                )
        except InputError as error:
            raise InputError(f"task.terrain.height_map: {self.height_map} {error}") from None
        np.savetxt(text := io.StringIO(), heights, "%.4g", ",", header=source)
        return dataclasses.replace(self, stored_map=text.getvalue())

    def heights(self) -> np.ndarray:
        """Of its map, with the rows from the top of the page."""
        return np.loadtxt(io.StringIO(self.loaded().stored_map), delimiter=",", ndmin=2)

    def check(self) -> None:
        if ("map" in self.kinds) != (self.height_map is not None):
            raise InputError("height_map goes with the kind 'map'. Give both, or neither.")
        if not self.kinds:
            raise InputError("kinds is empty. Name one, or set the terrain to None.")
        extent = np.array([self.levels, len(self.kinds)]) * self.tile_size + 2 * MARGIN
        if (cells := np.prod(extent / self.cell_size)) > _MOST_CELLS:
            raise InputError(
                f"that is {cells:.2g} cells, and the limit is 1e7. Use a larger cell_size."
            )
