"""A MuJoCo model in the browser: its shapes once, and then its bodies' poses."""

from collections import defaultdict
from typing import Any

import mujoco
import numpy as np
import trimesh

from jaxrl_loco.robots.visuals import colour_of
from jaxrl_loco.viewing.meshes import mesh_of
from jaxrl_loco.viewing.stage import viewing_distance

_GEOM = mujoco.mjtGeom
_GROUND = (150, 165, 185)
_CONTACT = (230, 60, 40)
_SCAN = (250, 190, 30)
_MOST_LINES = 200
_EYE = np.array([0.55, -0.78, 0.3])


class LiveScene:
    """The camera follows by staying still while the world moves, so it never lags or jumps."""

    def __init__(self, server: Any, model: mujoco.MjModel) -> None:
        self._server = server
        self._model = model
        self._data = mujoco.MjData(model)
        scene = server.scene
        self._world = scene.add_frame("/world", show_axes=False)
        self._bodies = {
            body: scene.add_frame(f"/world/{body}", show_axes=False) for body in range(model.nbody)
        }
        for index, ((body, rgba), mesh) in enumerate(_merged_shapes(model).items()):
            scene.add_mesh_simple(
                f"/world/{body}/{index}",
                mesh.vertices,
                mesh.faces,
                color=rgba[:3] if body else _GROUND,
                opacity=rgba[3] if rgba[3] < 1 else None,
                flat_shading=True,
            )
        if (model.geom_type == _GEOM.mjGEOM_PLANE.value).any():
            scene.add_grid("/world/floor", infinite_grid=True, fade_distance=25, shadow_opacity=0.3)

        distance = viewing_distance(model)
        self._markers = {
            name: scene.add_point_cloud(
                f"/world/{name}",
                np.zeros((0, 3)),
                colour,
                point_size=0.012 * distance,
                point_shape="circle",
                precision="float32",
            )
            for name, colour in (("contacts", _CONTACT), ("scan", _SCAN))
        }
        self._rays = scene.add_line_segments(
            "/world/rays", np.zeros((0, 2, 3)), _SCAN, thickness=0.001
        )
        server.initial_camera.position = 1.1 * distance * _EYE
        server.initial_camera.look_at = (0, 0, 0)

    def show(
        self,
        qpos: np.ndarray,
        follow: bool = True,
        contacts: bool = True,
        scan: Any = (),
        rays: Any = (),
    ) -> None:
        """`scan` is points [S, 3] of the world, and `rays` is pairs of them."""
        data = self._data
        data.qpos = np.nan_to_num(qpos)
        mujoco.mj_kinematics(self._model, data)
        if contacts:
            mujoco.mj_collision(self._model, data)
        with self._server.atomic():
            if follow:
                height = self._world.position[2]  # It is smoothed, or the ground would bob.
                self._world.position = (
                    *-data.xpos[1, :2],
                    height - 0.1 * (data.xpos[1, 2] + height),
                )
            for body, frame in self._bodies.items():
                frame.position = data.xpos[body]
                frame.wxyz = data.xquat[body]
            self._markers["contacts"].points = np.float32(data.contact.pos[: contacts * data.ncon])
            rays = np.reshape(np.float32(rays), (-1, 2, 3))
            self._markers["scan"].points = np.vstack(
                [np.reshape(np.float32(scan), (-1, 3)), rays[:, 1]]
            )
            self._rays.points = rays[:: 1 + len(rays) // _MOST_LINES]

    def remove(self) -> None:
        self._world.remove()


def _merged_shapes(model: mujoco.MjModel) -> dict[tuple[int, tuple[float, ...]], Any]:
    """One mesh for each body and colour, in the body's frame."""
    groups = defaultdict(list)
    for geom in np.flatnonzero(model.geom_type != _GEOM.mjGEOM_PLANE.value).tolist():
        rgba = tuple(colour_of(model, geom).tolist())
        if rgba[3]:
            pose = trimesh.transformations.quaternion_matrix(model.geom_quat[geom])
            pose[:3, 3] = model.geom_pos[geom]
            shape = _shape(model, geom).apply_transform(pose)
            groups[int(model.geom_bodyid[geom]), rgba].append(shape)
    return {key: trimesh.util.concatenate(shapes) for key, shapes in groups.items()}


def _shape(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh:
    size = model.geom_size[geom]
    match _GEOM(model.geom_type[geom]):
        case _GEOM.mjGEOM_SPHERE:
            return trimesh.creation.icosphere(2, size[0])
        case _GEOM.mjGEOM_ELLIPSOID:
            return trimesh.creation.icosphere(2).apply_scale(size)
        case _GEOM.mjGEOM_CAPSULE:
            return trimesh.creation.capsule(2 * size[1], size[0], count=(12, 16))
        case _GEOM.mjGEOM_CYLINDER:
            return trimesh.creation.cylinder(size[0], 2 * size[1])
        case _GEOM.mjGEOM_BOX:
            return trimesh.creation.box(2 * size)
    return trimesh.Trimesh(*mesh_of(model, geom), process=False)
