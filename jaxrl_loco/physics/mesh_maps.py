"""Reading a user's mesh as a height map. An `InputError` here goes on from the file's name."""

import io
import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxrl_loco.errors import InputError, first_line
from jaxrl_loco.tables import read_bytes

SUFFIXES = (".obj", ".stl", ".ply")

_MOST_TRIANGLES = 100_000
_LEAST_AREA = 1e-3  # m^2


def read_triangles(path: Path) -> np.ndarray:
    """Returns [T, 3, 3] m."""
    content, kind = read_bytes(path), path.suffix.lower()[1:]
    triangles = _from_obj(content) if kind == "obj" else _from_trimesh(content, kind)
    if not 0 < len(triangles) <= _MOST_TRIANGLES or not np.isfinite(triangles).all():
        raise InputError(
            f"has {len(triangles):,} triangles. Give 1 to {_MOST_TRIANGLES:,}, with finite corners."
        )
    return triangles


def seen_from_above(triangles: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Returns the top surface's heights [x, y], at these places along each axis.

    Where the mesh has no surface, the ground is at its lowest corner, or at 0 if that is lower.
    """
    heights = np.full((len(places), len(places)), min(triangles[..., 2].min(), 0.0))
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


def _from_trimesh(content: bytes, kind: str) -> np.ndarray:
    import trimesh  # Slow to import, and few grounds need it.

    file = io.BytesIO(content.removeprefix(b"\xef\xbb\xbf"))
    try:
        return np.asarray(trimesh.load_mesh(file, kind, process=False).triangles)
    except Exception as error:  # Its readers' errors have no narrower class in common.
        raise InputError(f"is damaged ({first_line(error)}). Save it again.") from None


def _from_obj(content: bytes) -> np.ndarray:
    """trimesh would skip lines with tabs or indents, and misplace faces with relative indices."""
    text = content.decode(json.detect_encoding(content), "replace")
    vertices: list[tuple[float, float, float]] = []
    triangles = []
    for line in re.sub(r"#[^\r\n]*|\\\r?\n", " ", text).splitlines():
        kind, *words = line.lower().split() or [""]
        try:
            if kind == "v":
                x, y, z = (float(word.replace(",", ".")) for word in words[:3])
                vertices.append((x, y, z))
            elif kind == "f":
                indices = (int(word.partition("/")[0]) for word in words)
                first, *others = (vertices[index - (index > 0)] for index in indices)
                fan = [(first, *edge) for edge in itertools.pairwise(others)]
                _require_no_overlap(fan)
                triangles += fan
        except InputError:
            raise
        except (ValueError, IndexError):
            raise InputError(f"is damaged, at {line.strip()[:40]!r}. Save it again.") from None
    return np.array(triangles).reshape(-1, 3, 3)


def _require_no_overlap(fan: Sequence[tuple]) -> None:
    """Seen from above, a concave face's fan of triangles can fold over, and fill its notch."""
    areas = [((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2 for a, b, c in fan]
    if min(areas, default=0) < -_LEAST_AREA and max(areas) > _LEAST_AREA:
        raise InputError("has a concave face. Save it with its faces triangulated.")
