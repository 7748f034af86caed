"""A model's meshes and height fields as triangles, for viewers other than MuJoCo's."""

from typing import Any

import mujoco
import numpy as np

from jaxrl_loco.robots.visuals import mesh_arrays


def mesh_of(model: mujoco.MjModel, geom: int) -> tuple[np.ndarray, np.ndarray]:
    """Vertices [V, 3] in the geom's frame, and faces [F, 3]."""
    if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_HFIELD.value:
        return _terrain_mesh(model.hfield(model.geom_dataid[geom]))
    return mesh_arrays(model, model.geom_dataid[geom])


def _terrain_mesh(field: Any) -> tuple[np.ndarray, np.ndarray]:
    """Its rough part, thinned to the 65,536 vertices that Brax's viewer can index."""
    half_x, half_y, top, _ = field.size
    ys, xs = (
        np.linspace(-half, half, n)
        for half, n in zip((half_y, half_x), field.data.shape, strict=True)
    )
    rough = np.argwhere(field.data != field.data[0, 0])
    rows, columns = (
        np.r_[0, np.linspace(low - 1, high + 1, 200).round().astype(int), -1]
        for low, high in zip(rough.min(axis=0), rough.max(axis=0), strict=True)
    )
    grid = [*np.meshgrid(xs[columns], ys[rows]), top * field.data[np.ix_(rows, columns)]]
    width = len(columns)
    corners = np.arange(width * width).reshape(width, width)[:-1, :-1].reshape(-1, 1)
    faces = (corners + np.array([0, 1, width + 1, 0, width + 1, width])).reshape(-1, 3)
    return np.stack(grid, axis=-1).reshape(-1, 3).round(3), faces
