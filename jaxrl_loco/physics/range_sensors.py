"""Sensors that cast rays from the base: a depth camera, and a lidar."""

from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.rotations import from_vector, multiply, rotate
from jaxrl_loco.physics.state import Rays

_MOST_RAYS = 2**16

Array = TypeVar("Array", jax.Array, np.ndarray)


@settings
class RangeSensor:
    """What the two share. A reading is in metres, and 0 where there is none."""

    pos: tuple[float, float, float] = setting((0.0, 0.0, 0.0), "Position in the base frame, m.")
    pitch: float = setting(0.0, "Downwards, rad.", at_least=-3.15, at_most=3.15)
    near: float = setting(0.15, "Minimum range, m.", at_least=0)
    far: float = setting(6.0, "Maximum range, m.", above=0, at_most=1000)
    hz: float = setting(10.0, "Frame rate, Hz.", above=0)
    latency: float | tuple[float, float] = setting(
        (0.04, 0.08), "Latency or its range, s.", at_least=0, at_most=1
    )
    noise: float = setting(0.02, "Uniform, as a fraction of the reading.", at_least=0, at_most=1)
    holes: float = setting(0.05, "Fraction of readings dropped.", at_least=0, at_most=1)
    mounting_error: float = setting(
        0.025, "Maximum per-episode rotation about each axis, rad.", at_least=0, at_most=1
    )
    dead_share: float = setting(
        0.0, "Fraction of training with no readings.", at_least=0, at_most=1
    )
    dead_seconds: float | None = setting(
        None, "Mean length of an outage, s; None is a whole episode.", above=0
    )

    def directions(self) -> np.ndarray:
        """[..., 3] in the sensor's frame, whose x is forwards. A reading of 1 is one of these."""
        raise NotImplementedError

    def rays(self) -> Rays:
        directions = self.directions().reshape(-1, 3)
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        return Rays(np.zeros(3), directions / lengths, self.far * lengths.max())

    def pose(self, base_quat: jax.Array, error: jax.Array | float = 0.0) -> jax.Array:
        """[7]: its place from the base and its orientation, in the world's axes."""
        mounting = multiply(from_vector(jnp.zeros(3) + error), self._tilt())
        place = rotate(base_quat, jnp.array(self.pos))
        return jnp.concatenate([place, multiply(base_quat, mounting)])

    def points(self, readings: np.ndarray) -> np.ndarray:
        """[..., 3]: where readings lie in the base's frame, if it is mounted true."""
        return np.array(self.pos) + readings[..., None] * self.directions_in_base()

    def axes(self) -> np.ndarray:
        """[3, 3]: its own, a row each, in the base's frame."""
        cos, sin = np.cos(self.pitch), np.sin(self.pitch)
        return np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])

    def directions_in_base(self) -> np.ndarray:
        return (self.directions() @ self.axes()).astype(np.float32)

    def readings(self, distances: Array) -> Array:
        lengths = np.linalg.norm(self.directions(), axis=-1).astype(np.float32)
        readings = distances.reshape(lengths.shape) / lengths
        return readings * ((self.near <= readings) & (readings <= self.far))

    def spoil(self, readings: jax.Array, key: jax.Array) -> jax.Array:
        """One draw serves for both: its lowest share is the holes, and the rest the noise."""
        drawn = (jax.random.uniform(key, readings.shape) - self.holes) / max(1 - self.holes, 1e-9)
        return jnp.where(drawn < 0, 0, readings * (1 + self.noise * (2 * drawn - 1)))

    def check(self) -> None:
        if self.near >= self.far:
            raise InputError(f"near ({self.near:g}) must be less than far ({self.far:g}).")

    def _tilt(self) -> jax.Array:
        return jnp.array([np.cos(self.pitch / 2), 0, np.sin(self.pitch / 2), 0])


@settings
class DepthCamera(RangeSensor):
    """The signal `depth`: metres along the optical axis, from the top left."""

    shape: tuple[int, int] = setting((24, 32), "Rows and columns.", at_least=1)
    fov: tuple[float, float] = setting(
        (1.48, 0.96), "Horizontal and vertical FOV, rad.", above=0, at_most=3
    )

    def directions(self) -> np.ndarray:
        left, up = (
            np.tan(angle / 2) * (1 - (2 * np.arange(count) + 1) / count)
            for angle, count in zip(self.fov, self.shape[::-1], strict=True)
        )
        return np.stack(np.broadcast_arrays(1.0, left[None], up[:, None]), axis=-1)

    def facts(self) -> dict[str, object]:
        """An export's `camera`."""
        return {name: getattr(self, name) for name in ("pos", "pitch", "fov", "shape", "hz")}

    def check(self) -> None:
        super().check()
        _check_count(self.shape[0] * self.shape[1])


@settings
class Lidar(RangeSensor):
    """The signal `lidar`: metres along each ray."""

    azimuths: tuple[float, ...] = setting(
        tuple(np.linspace(np.pi, -np.pi, 73)[1::2].round(4).tolist()), "Leftwards from ahead, rad."
    )
    elevations: tuple[float, ...] = setting((0.0, -0.25, -0.5, -0.75), "Upwards, rad.")
    is_grid: bool = setting(
        True, "A row of all azimuths for each elevation. If not, the two are paired ray by ray."
    )

    def directions(self) -> np.ndarray:
        left, up = np.array(self.azimuths), np.array(self.elevations)
        if self.is_grid:
            left, up = np.meshgrid(left, up)
        return np.stack([np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)], -1)

    def check(self) -> None:
        super().check()
        across, down = len(self.azimuths), len(self.elevations)
        if not self.is_grid and across != down:
            raise InputError(
                f"it has {across} azimuths and {down} elevations. Give as many of each, or set "
                "is_grid=True."
            )
        _check_count(across * down if self.is_grid else across)


def _check_count(rays: int) -> None:
    if not 0 < rays <= _MOST_RAYS:
        raise InputError(f"that is {rays:,} rays. Give 1 to {_MOST_RAYS:,}.")
