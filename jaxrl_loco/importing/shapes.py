"""Shapes as clouds of points, which is all that finding a sole needs."""

import itertools

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from jaxrl_loco.robots.visuals import mesh_arrays

_GEOM = mujoco.mjtGeom
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_GRID = np.array(
    [d for d in itertools.product((-2, -1, 0, 1, 2), repeat=3) if np.gcd.reduce(d) == 1]
)
_DIRECTIONS = _GRID / np.linalg.norm(_GRID, axis=1, keepdims=True)


def outline(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """At most about a hundred points of a geom's hull, in its own frame."""
    kind = _GEOM(model.geom_type[geom])
    size = model.geom_size[geom]
    if kind == _GEOM.mjGEOM_MESH:
        vertices, _ = mesh_arrays(model, model.geom_dataid[geom])
        return vertices[np.unique((vertices @ _DIRECTIONS.T).argmax(axis=0))]
    if kind == _GEOM.mjGEOM_BOX:
        return size * _CORNERS
    if kind == _GEOM.mjGEOM_ELLIPSOID:
        return size * _DIRECTIONS
    if kind == _GEOM.mjGEOM_SPHERE:
        return size[0] * _DIRECTIONS
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    end = size[0] * (ring if kind == _GEOM.mjGEOM_CYLINDER else _DIRECTIONS)
    return np.vstack([end + np.array([0, 0, side * size[1]]) for side in (-1, 1)])


def surface(model: mujoco.MjModel, geom: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a geom's vertices in its own frame, and its triangles, which face outwards."""
    if model.geom_type[geom] == _GEOM.mjGEOM_MESH.value:
        return mesh_arrays(model, model.geom_dataid[geom])
    points = outline(model, geom)
    faces = ConvexHull(points, qhull_options="QJ").simplices
    is_inward = np.linalg.det(points[faces]) < 0
    return points, np.where(is_inward[:, None], faces[:, ::-1], faces)


def points_of(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> np.ndarray:
    """Of a body's solid geoms, in the world's frame, [N, 3]."""
    geoms = np.flatnonzero((model.geom_bodyid == body) & (model.geom_contype > 0)).tolist()
    clouds = [
        data.geom_xpos[g] + outline(model, g) @ data.geom_xmat[g].reshape(3, 3).T for g in geoms
    ]
    return np.vstack([np.empty((0, 3)), *clouds])


def quat_of(matrix: np.ndarray) -> np.ndarray:
    quat = np.empty(4)
    mujoco.mju_mat2Quat(quat, matrix.ravel())
    return quat


def matrix_of(quat: np.ndarray) -> np.ndarray:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quat / np.linalg.norm(quat))
    return matrix.reshape(3, 3)


def guess_box(mass: float, moments: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The half sizes of an upright, uniform box with this mass and these moments about x, y and z.

    Makers pad a light link's inertia, which then tells nothing. If its centre of mass is ahead of
    its joint and below, it is given a foot's proportions.
    """
    sizes = np.sqrt(np.maximum(1.5 * (moments.sum() - 2 * moments) / mass, 1e-6))
    offset = np.linalg.norm(centre)
    if sizes.min() > offset and centre[0] > -0.5 * centre[2] > 0:
        return offset * np.array([1.8, 0.4, 0.35])
    return sizes
