"""Forward kinematics for all the frames of a clip at once, since a library has millions."""

from typing import NamedTuple

import mujoco
import numpy as np

from jaxrl_loco.physics.scene import FREE_BODY

_GEOM = mujoco.mjtGeom


class Placed(NamedTuple):
    """A body in each of T frames."""

    pos: np.ndarray  # [T, 3]
    axes: np.ndarray  # [T, 3, 3], from its frame to the world's

    def at(self, point: np.ndarray) -> np.ndarray:
        return self.pos + _times(self.axes, point)


def place_bodies(
    model: mujoco.MjModel, home: mujoco.MjData, base: Placed, travel: dict[int, np.ndarray]
) -> dict[int, Placed]:
    """Move joints from where `home` has them, each by its `travel` [T]. The rest stay there."""
    placed = {FREE_BODY: base}
    for body in range(FREE_BODY + 1, model.nbody):
        parent = model.body_parentid[body]
        if parent not in placed:
            continue
        own, parents = home.xmat[body].reshape(3, 3), home.xmat[parent].reshape(3, 3)
        pos = placed[parent].at((home.xpos[body] - home.xpos[parent]) @ parents)
        axes = _times(placed[parent].axes, parents.T @ own)
        for joint in sorted(travel.keys() & np.flatnonzero(model.jnt_bodyid == body).tolist()):
            axis, anchor = home.xaxis[joint] @ own, (home.xanchor[joint] - home.xpos[body]) @ own
            if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE:
                pos = pos + travel[joint][:, None] * _times(axes, axis)
                continue
            crossing, angle = np.cross(np.eye(3), axis), travel[joint][:, None, None]
            turn = np.sin(angle) * _times(axes, crossing)
            turn += (1 - np.cos(angle)) * _times(axes, crossing @ crossing)
            pos, axes = pos - _times(turn, anchor), axes + turn
        placed[body] = Placed(pos, axes)
    return placed


def underside(model: mujoco.MjModel, placed: dict[int, Placed], geom: int) -> np.ndarray:
    """Returns [T]: the height of a geom's lowest point, or of a mesh's bounding box's."""
    body = placed[model.geom_bodyid[geom]]
    mujoco.mju_quat2Mat(turn := np.empty(9), model.geom_quat[geom])
    centre = body.pos[:, 2] + body.axes[:, 2] @ model.geom_pos[geom]
    up = body.axes[:, 2] @ turn.reshape(3, 3)
    size = model.geom_size[geom]
    match _GEOM(model.geom_type[geom]):
        case _GEOM.mjGEOM_SPHERE:
            return centre - size[0]
        case _GEOM.mjGEOM_CAPSULE:
            return centre - size[0] - size[1] * np.abs(up[:, 2])
        case _GEOM.mjGEOM_CYLINDER:
            return centre - size[0] * np.hypot(up[:, 0], up[:, 1]) - size[1] * np.abs(up[:, 2])
        case _GEOM.mjGEOM_ELLIPSOID:
            return centre - np.linalg.norm(size * up, axis=1)
    return centre + up @ model.geom_aabb[geom, :3] - np.abs(up) @ model.geom_aabb[geom, 3:]


def _times(axes: np.ndarray, constant: np.ndarray) -> np.ndarray:
    """One matrix product, which is many times quicker than a batch of small ones."""
    return (axes.reshape(-1, 3) @ constant).reshape(len(axes), 3, *constant.shape[1:])
