"""An elevation map that a controller builds from its depth camera, and carries under its feet.

The map is a few strips of cells that run forwards, side by side. Wherever a ray has passed over
a cell, the ground there is no higher than the ray, so a cell's height is that of the lowest ray
over it. A hole or a limb in the picture only takes a ray away, and a gap shows as its shadow.

The cells stay fixed to the ground as leg odometry moves the robot over them, so edges stay sharp.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxrl_loco.mdp import estimation
from jaxrl_loco.mdp.views import Senses
from jaxrl_loco.physics.range_sensors import DepthCamera

_FAR = 100.0  # m
_RELIEF = 0.5  # m above or below the feet, to which heights are clipped
_VELOCITY_SMOOTHING = np.array([0.8, 0.8, 0.0], np.float32)  # Height must follow each stride.
_FRAME_TRUST = 0.6  # a new frame's share in the cells that it sees
_SIGHT_SECONDS = 0.3
_FORGETTING = 0.05  # of the map's relief on each step, once frames have stopped
_AGREEMENT = 0.08  # m
_WALL = 20.0  # the slope past a ray's end. With a jump there, rounding could change the map.
_STANCE_LAG = 0.35  # at which a trotting robot's odometry neither climbs nor sinks


class Grid(NamedTuple):
    behind: float  # m from the base
    ahead: float
    cell: float
    strips: int

    def places(self) -> np.ndarray:
        """[cells], m ahead of the base."""
        return np.arange(-self.behind, self.ahead + self.cell / 2, self.cell, dtype=np.float32)


class ElevationMap(NamedTuple):
    heights: jax.Array  # [strips, cells] m, from the level at which `rise` is zero
    passed: jax.Array  # [] m that the base has gone since the cells last moved
    rise: jax.Array  # [] m, of the base
    velocity: jax.Array  # [3] m/s, level frame
    gravity: jax.Array  # [3], filtered
    past: jax.Array  # [steps, 4]: gravity's x and y, and the step forwards and up; newest first
    soles: jax.Array  # [P, 3], for leg odometry
    checksum: jax.Array  # [] of the last frame
    sight: jax.Array  # [] 1 on a new frame, and then fading

    @classmethod
    def of(cls, state: jax.Array, s: Senses, grid: Grid) -> Self:
        """Unpack a term's state, which is one zero at the start."""
        assert s.camera
        steps = round(float(np.mean(s.camera.latency)) / s.control_dt) + 1
        heights = (grid.strips, len(grid.places()))
        shapes = (heights, (), (), (3,), (3,), (steps, 4), s.sole_points.shape, (), ())
        flat, unflatten = ravel_pytree(cls(*map(jnp.zeros, shapes)))
        return unflatten(flat + state)

    def moved(self, s: Senses, grid: Grid) -> Self:
        """Follow the base for one control step. Ground that comes into the map is taken as flat."""
        is_first = ~self.soles.any()
        gravity = estimation.filtered_gravity(s, self.gravity)
        velocity, soles = estimation.leg_velocity(
            s.replace(gravity=gravity), self.soles, lag=_STANCE_LAG
        )
        velocity = estimation.levelled(velocity, gravity)
        velocity += _VELOCITY_SMOOTHING * (self.velocity - velocity)
        forward, _, up = s.control_dt * velocity
        now = jnp.stack([gravity[0], gravity[1], forward, up])
        past = jnp.where(is_first, now, jnp.concatenate([now[None], self.past[:-1]]))

        rise = self.rise + up
        underfoot = rise - (soles * gravity).sum(axis=-1).max()
        forgetting = jnp.where(is_first, 1, _FORGETTING * jnp.maximum(1 - 2 * self.sight, 0))
        heights = self.heights + forgetting * (underfoot - self.heights)
        passed = self.passed + forward
        shift = jnp.clip(jnp.floor(passed / grid.cell), -1, 1)
        padded = jnp.pad(heights, ((0, 0), (1, 1))) + underfoot * _ends(heights.shape[1] + 2)
        heights = jnp.where(shift > 0, padded[:, 2:], jnp.where(shift < 0, padded[:, :-2], heights))
        passed = jnp.clip(passed - shift * grid.cell, 0, grid.cell)
        return self._replace(
            heights=heights, passed=passed, rise=rise, velocity=velocity, gravity=gravity,
            past=past, soles=soles,
        )  # fmt: skip

    def seeing(self, s: Senses, grid: Grid) -> Self:
        """Take in the picture, if it is new, from where the base was when it was taken."""
        assert s.camera
        depth = s.sensor("depth")
        checksum = (jnp.floor(4096 * depth) % 256).sum()  # Whole numbers add alike in any order.
        # The first frame is from before the map began, so where it was taken is not known.
        is_new = (checksum != self.checksum) & (depth.max() > 0) & (self.checksum > 0)
        camera, ends = _lowest_rays(s.camera, depth, grid.strips, self.past[-1, :2])
        forward, up = self.past[:-1, 2:].sum(axis=0)

        away = grid.places() - self.passed + forward - camera[0]
        reach, drop = ends[..., :1], ends[..., 1:]  # [rows, strips, 1]
        slope = drop / jnp.maximum(reach, 1e-3)
        lowest = _least(jnp.maximum(slope * away, drop + _WALL * (away - reach)))
        nearest = jnp.where(reach > 0, reach, _FAR).min(axis=0)
        within = jnp.minimum(away - nearest + grid.cell, reach.max(axis=0) - away)
        seen = is_new * jnp.clip(2 * within / grid.cell, 0, 1)
        change = self.rise - up + camera[2] + lowest - self.heights

        # Where the frame and the map nearly agree, what differs is the odometry's drift.
        agreement = seen * jnp.maximum(1 - jnp.abs(change) / _AGREEMENT, 0)
        drift = (agreement * change).sum() / (agreement.sum() + 1)
        heights = self.heights + seen * _FRAME_TRUST * (change - drift)
        sight = jnp.where(is_new, 1, self.sight * (1 - s.control_dt / _SIGHT_SECONDS))
        return self._replace(
            heights=heights, rise=self.rise - drift, checksum=checksum, sight=sight
        )

    def under_base(self, grid: Grid) -> jax.Array:
        """[cells - 1, strips]: heights at fixed places from the base, above its lowest sole."""
        between = self.heights[:, :-1] + self.passed / grid.cell * jnp.diff(self.heights)
        underfoot = self.rise - (self.soles * self.gravity).sum(axis=-1).max()
        return jnp.clip(between - underfoot, -_RELIEF, _RELIEF).T


def _lowest_rays(
    camera: DepthCamera, depth: jax.Array, strips: int, tilt: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return the camera's place, and [rows, strips, 2]: how far ahead and up its rays end.

    Each row of a strip of the picture is pooled into one ray, by the mean of its readings.
    """
    rows, columns = depth.shape
    pooled = depth.reshape(rows, strips, columns // strips)
    mean = pooled.sum(axis=-1) / jnp.maximum((pooled > 0).sum(axis=-1), 1)
    directions = camera.directions_in_base().reshape(rows, strips, -1, 3).mean(axis=2)
    gravity = jnp.append(tilt, -jnp.sqrt(jnp.maximum(1 - jnp.square(tilt).sum(), 0)))
    to_level = estimation.levelled(jnp.eye(3), gravity)
    ends = (directions[..., None] * to_level[:, ::2]).sum(axis=-2) * mean[..., None]
    return estimation.levelled(jnp.array(camera.pos), gravity), ends


def _least(rows: jax.Array) -> jax.Array:
    """`rows.min(axis=0)`, by halves. XLA vectorises these on a CPU, and not its own reduction."""
    while len(rows) > 1:
        half = (len(rows) + 1) // 2
        rows = jnp.minimum(rows[:half], rows[-half:])
    return rows[0]


def _ends(size: int) -> np.ndarray:
    return np.isin(np.arange(size), (0, size - 1)).astype(np.float32)
