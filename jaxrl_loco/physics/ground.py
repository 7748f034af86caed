"""The ground: a plane or a height field, with any boxes on it, and its height at any point."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.physics.terrain import MARGIN, Terrain
from jaxrl_loco.physics.tiles import (
    OF_BOXES,
    PIT_DEPTH,
    WITH_PITS,
    Box,
    boxes,
    relief,
)

_EDGE = 1.0  # m: further than a foot is from its base
_OPEN_GROUND = 60.0  # m from the tiles: further than a robot runs in an episode
_MJX_CONTACTS = 16  # It would otherwise solve for every pair of a foot and a box.
_FOOTING = 0.5  # m under the floor, where boxes begin
_PAVED = 2 * _OPEN_GROUND  # m around the tiles, when the floor is a pit's
_BUCKET = 2  # cells along a side


class FlatGround:
    def height(self, xy: jax.Array) -> jax.Array:
        """At points [..., 2]."""
        return jnp.zeros(xy.shape[:-1])

    def is_at_edge(self, xy: jax.Array) -> jax.Array:
        return jnp.array(False)

    def add_to(self, spec: mujoco.MjSpec) -> None:
        spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))


class RoughGround:
    def __init__(self, terrain: Terrain) -> None:
        self._terrain = terrain = terrain.loaded()
        self._cells = terrain.cells
        rng = np.random.default_rng(terrain.seed)
        tiles = [
            [relief(terrain, kind, (level + 1) / terrain.levels, rng) for kind in terrain.kinds]
            for level in range(terrain.levels)
        ]
        margin = round(MARGIN / terrain.cell_size)
        self._relief = np.pad(np.block(tiles), (margin, margin + 1)).astype(np.float32)  # [x, y]
        self._half_size = terrain.cell_size * (np.array(self._relief.shape) - 1) / 2
        self._is_plane = set(terrain.kinds) <= set(OF_BOXES)
        self._floor = -PIT_DEPTH * any(kind in WITH_PITS for kind in terrain.kinds)
        self._is_flat = np.array(terrain.kinds) == "flat"
        self._boxes = [*self._placed_boxes(), *self._paving()]
        self._box_index = _BoxIndex(self._boxes, self._half_size, _BUCKET * terrain.cell_size)

    def middle(self, level: jax.Array, kind: jax.Array) -> jax.Array:
        """Of a tile, [2]."""
        middle = self._tile_middle(jnp.stack([level, kind]))
        if self._is_plane and self._is_flat.any():
            aside = np.array([0, self._half_size[1] + _OPEN_GROUND])
            return jnp.where(jnp.asarray(self._is_flat)[kind], aside, middle)
        return middle

    def height(self, xy: jax.Array) -> jax.Array:
        """Look up what a ray would find, since MJX cannot cast one at a height field."""
        height = jnp.full(xy.shape[:-1], self._floor) if self._is_plane else self._relief_height(xy)
        return jnp.maximum(height, self._box_index.top(xy)) if self._boxes else height

    def is_at_edge(self, xy: jax.Array) -> jax.Array:
        """Of the whole field, past which there is nothing to stand on."""
        return (jnp.abs(xy) > self._half_size - _EDGE).any() & (not self._is_plane)

    def add_to(self, spec: mujoco.MjSpec) -> None:
        if self._is_plane:
            FlatGround().add_to(spec)
            spec.geom("floor").pos[2] = self._floor
        else:
            self._add_height_field(spec)
        for box in self._boxes:
            _add_box(spec, box, self._floor - _FOOTING)
        if self._boxes:
            spec.add_numeric(name="max_contact_points", data=[_MJX_CONTACTS], size=1)

    def _relief_height(self, xy: jax.Array) -> jax.Array:
        """MuJoCo splits each cell into two triangles, along the diagonal on which x = y."""
        last = np.array(self._relief.shape) - 1
        place = jnp.clip((xy + self._half_size) / self._terrain.cell_size, 0, last)
        corner = jnp.minimum(place.astype(int), last - 1)
        (i, j), (u, v) = jnp.unstack(corner, axis=-1), jnp.unstack(place - corner, axis=-1)
        relief = jnp.asarray(self._relief)
        near, side, far = relief[i, j], relief[i + (u > v), j + (u <= v)], relief[i + 1, j + 1]
        return near + jnp.maximum(u, v) * (side - near) + jnp.minimum(u, v) * (far - side)

    def _add_height_field(self, spec: mujoco.MjSpec) -> None:
        columns, rows = self._relief.shape
        lowest = self._relief.min()
        size = (*self._half_size, max(np.ptp(self._relief), 1e-3), 0.5)
        spec.add_hfield(
            name="floor", size=size, nrow=rows, ncol=columns, userdata=self._relief.T.ravel()
        )
        spec.worldbody.add_geom(
            name="floor", type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="floor", pos=(0, 0, lowest)
        )

    def _tile_middle(self, place: Any) -> Any:
        """From its level and its kind's index."""
        counts = np.array([self._terrain.levels, len(self._terrain.kinds)])
        return (place - (counts - 1) / 2) * (self._cells * self._terrain.cell_size)

    def _placed_boxes(self) -> Iterator[Box]:
        terrain = self._terrain
        rng = np.random.default_rng([terrain.seed, 1])
        for level, kind in np.ndindex(terrain.levels, len(terrain.kinds)):
            middle = self._tile_middle(np.array([level, kind]))
            for box in boxes(terrain, terrain.kinds[kind], (level + 1) / terrain.levels, rng):
                x, y = map(tuple, (middle + box.corners).T)
                yield box._replace(x=x, y=y)

    def _paving(self) -> Iterator[Box]:
        """With the plane at the bottom of the pits, slabs make the floor everywhere else."""
        if not (self._is_plane and self._floor):
            return
        width = self._cells * self._terrain.cell_size
        x, y = (width * np.array([self._terrain.levels, len(self._terrain.kinds)]) / 2).tolist()
        has_pits = np.isin(self._terrain.kinds, WITH_PITS)
        pits = -y + width * (np.flatnonzero(has_pits)[:, None] + np.array([0, 1]))
        for near, far in np.r_[-y - _PAVED, pits.ravel(), y + _PAVED].reshape(-1, 2).tolist():
            if far - near > 1e-6:
                yield Box((-x, x), (near, far), 0.0)
        for side in ((-x - _PAVED, -x), (x, x + _PAVED)):
            yield Box(side, (-y - _PAVED, y + _PAVED), 0.0)


def _add_box(spec: mujoco.MjSpec, box: Box, bottom: float) -> None:
    """A sloping box is tilted, so its sides lean under its neighbour or into the floor."""
    up = np.append(np.negative(box.gradient), 1) / np.hypot(np.hypot(*box.gradient), 1)
    mujoco.mju_quatZ2Vec(quat := np.empty(4), up)
    half_top = np.hypot(1, box.gradient) * np.ptp(box.corners, axis=0) / 2
    half_depth = (box.peak - bottom) / 2
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=np.append(box.corners.mean(axis=0), box.top) - half_depth * up,
        quat=quat,
        size=np.append(half_top, half_depth),
    )


class _BoxIndex:
    """A grid of square buckets, each listing the few boxes that can be seen in it from above."""

    def __init__(self, boxes: list[Box], half_size: np.ndarray, width: float) -> None:
        self._half_size = half_size
        self._width = width
        # Box 0 is empty, and pads the lists. The rest go from the highest down.
        ordered = sorted(boxes, key=lambda box: -box.peak)
        rows = [[*x.corners.ravel(), x.top, *x.gradient] for x in ordered]
        self._boxes = np.array([[1, 1, 0, 0, 0, 0, 0], *rows], np.float32)
        self._any_slope = self._boxes[:, 5:].any()

        is_covered = np.zeros((2 * half_size // width).astype(int) + 1, bool)
        counts = np.zeros(is_covered.shape, int)
        layers = []
        for number, box in enumerate(ordered, start=1):
            low, high = np.maximum((box.corners + half_size) / width, 0)
            first = np.floor(np.maximum(low - 1e-3, 0)).astype(int)
            touched = tuple(map(slice, first, np.ceil(high + 1e-3).astype(int)))
            i, j = (np.argwhere(~is_covered[touched]) + first).T
            layers.append((i, j, counts[i, j], number))
            counts[i, j] += 1
            within = map(slice, np.ceil(low + 1e-3).astype(int), (high - 1e-3).astype(int))
            is_covered[tuple(within)] |= not any(box.gradient)
        self._lists = np.zeros((*counts.shape, counts.max()), np.int32)
        for i, j, slot, number in layers:
            self._lists[i, j, slot] = number

    def top(self, xy: jax.Array) -> jax.Array:
        """Returns the top of the highest box at points [..., 2], or -inf where there is none."""
        last = np.array(self._lists.shape[:2]) - 1
        bucket = jnp.clip((xy + self._half_size) / self._width, 0, last).astype(int)
        near = jnp.asarray(self._boxes)[jnp.asarray(self._lists)[bucket[..., 0], bucket[..., 1]]]
        is_inside = (near[..., :2] <= xy[..., None, :]) & (xy[..., None, :] <= near[..., 2:4])
        tops = near[..., 4]
        if self._any_slope:
            offsets = xy[..., None, :] - (near[..., :2] + near[..., 2:4]) / 2
            tops += (near[..., 5:] * offsets).sum(axis=-1)
        return jnp.where(is_inside.all(axis=-1), tops, -jnp.inf).max(axis=-1)
