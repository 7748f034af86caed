"""Making a real camera's frames into the pictures that a controller was trained on."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from jaxrl_loco.errors import InputError

_FARTHEST = 100.0  # m. No depth camera sees so far, or as near as so many millimetres.


class Intrinsics(NamedTuple):
    """A pinhole camera's focal lengths and principal point, in pixels from the first's centre."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def of_view(cls, shape: tuple[int, int], fov: tuple[float, float]) -> Self:
        """Of a picture [rows, columns] that spans this width and height, rad."""
        rows, columns = shape
        fx, fy = np.divide((columns, rows), 2 * np.tan(np.divide(fov, 2))).tolist()
        return cls(fx, fy, (columns - 1) / 2, (rows - 1) / 2)


class TrainedCamera(NamedTuple):
    """An export's `camera`."""

    pos: tuple[float, float, float]
    pitch: float
    fov: tuple[float, float]
    shape: tuple[int, int]
    hz: float
    near: float = 0.0  # m
    far: float = math.inf

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> Self:
        pos, fov, shape = (tuple(facts[name]) for name in ("pos", "fov", "shape"))
        reach = {name: facts[name] for name in ("near", "far") if name in facts}
        return cls(pos, facts["pitch"], fov, shape, facts["hz"], **reach)

    def picture(self, frame: np.ndarray, intrinsics: Intrinsics | None) -> np.ndarray:
        """Crop and resample. Each pixel takes its nearest, since a mean would blur an edge."""
        if intrinsics is None and frame.shape != self.shape:
            raise InputError(
                f"depth has shape {frame.shape}, and the controller's is {self.shape}. Send the "
                "camera's intrinsics with it, for it to be resampled."
            )
        if intrinsics is not None:
            frame = frame[np.ix_(*self._nearest(frame.shape, intrinsics))]
        picture = np.where(np.isfinite(frame) & (frame > 0), frame, 0).astype(np.float32)
        if picture.any() and picture[picture > 0].min() > _FARTHEST:
            raise InputError(f"depth has no reading within {_FARTHEST:g} m. Send it in metres.")
        return picture

    def within_range(self, picture: np.ndarray) -> np.ndarray:
        """Drop the readings that the trained camera would not have had."""
        return picture * ((self.near <= picture) & (picture <= self.far))

    def _nearest(self, shape: tuple[int, ...], real: Intrinsics) -> list[np.ndarray]:
        if len(shape) != 2 or not (np.isfinite(real).all() and real.fx > 0 and real.fy > 0):
            raise InputError("depth needs rows and columns, and positive focal lengths.")
        own = Intrinsics.of_view(self.shape, self.fov)
        rows = np.rint(real.cy + real.fy / own.fy * (np.arange(self.shape[0]) - own.cy))
        columns = np.rint(real.cx + real.fx / own.fx * (np.arange(self.shape[1]) - own.cx))
        if min(rows[0], columns[0]) < 0 or rows[-1] >= shape[0] or columns[-1] >= shape[1]:
            sides = ((real.cx, shape[1], real.fx), (real.cy, shape[0], real.fy))
            seen = [2 * math.atan(min(c + 0.5, n - 0.5 - c) / f) for c, n, f in sides]
            raise InputError(
                f"The camera sees {_degrees(*seen)} about its axis, and the controller was trained "
                f"on {_degrees(*self.fov)}. Use a wider mode, or train with less task.camera.fov."
            )
        return [rows.astype(int), columns.astype(int)]


def _degrees(width: float, height: float) -> str:
    return f"{math.degrees(width):.0f} by {math.degrees(height):.0f} degrees"
