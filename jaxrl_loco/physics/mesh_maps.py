"""Reading a user's mesh as a height map. An `InputError` here goes on from the file's name."""

import io
from pathlib import Path

import numpy as np

from jaxrl_loco.errors import InputError, first_line
from jaxrl_loco.tables import read_bytes

SUFFIXES = (".obj", ".stl", ".ply")

_MOST_TRIANGLES = 100_000


def read_triangles(path: Path) -> np.ndarray:
    """Returns [T, 3, 3] m."""
    import trimesh  # Slow to import, and few grounds need it.

    content = io.BytesIO(read_bytes(path).removeprefix(b"\xef\xbb\xbf"))
    try:
        triangles = trimesh.load_mesh(content, path.suffix.lower()[1:], process=False).triangles
    except Exception as error:  # Its readers' errors have no narrower class in common.
        raise InputError(f"is damaged ({first_line(error)}). Save it again.") from None
    if not 0 < len(triangles) <= _MOST_TRIANGLES or not np.isfinite(triangles).all():
        raise InputError(
            f"has {len(triangles):,} triangles. Give 1 to {_MOST_TRIANGLES:,}, with finite corners."
        )
    return np.asarray(triangles)


def seen_from_above(triangles: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Returns the top surface's heights [x, y], at these places along each axis.

    Where the mesh has no surface, the ground is at its lowest corner, or at 0 if that is lower.
    """
    heights = np.full((len(places), len(places)), min(triangles[..., 2].min(), 0))
    for first, second, third in triangles:
        sides = np.column_stack([second - first, third - first])
        if abs(np.linalg.det(sides[:2])) < 1e-12:  # It is upright.
            continue
        corners = np.array([first, second, third])[:, :2]
        starts = np.searchsorted(places, corners.min(axis=0) - 1e-9)
        across, along = map(slice, starts, np.searchsorted(places, corners.max(axis=0) + 1e-9))
        offsets = np.stack(np.meshgrid(places[across], places[along], indexing="ij"), -1)
        shares = (offsets - first[:2]) @ np.linalg.inv(sides[:2]).T
        is_within = (shares.min(axis=-1) > -1e-9) & (shares.sum(axis=-1) < 1 + 1e-9)
        surface = np.where(is_within, first[2] + shares @ sides[2], -np.inf)
        heights[across, along] = np.maximum(heights[across, along], surface)
    return heights
