"""A robot in the meshes of another model of it, such as MuJoCo Menagerie's."""

from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError, first_line
from jaxrl_loco.robots.visuals import colour_of
from jaxrl_loco.viewing.meshes import mesh_of

_FREE = mujoco.mjtJoint.mjJNT_FREE
_MOST_FILES = 50


def wear_meshes(spec: mujoco.MjSpec, source: Path) -> None:
    """Links are matched by their joints' names, and those that get a mesh hide their own shapes."""
    ours = spec.copy().compile()
    theirs = _find_model(source, set(_hinges(ours)))
    our_data, their_data = map(_at_origin, (ours, theirs))
    is_mesh = theirs.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value
    only_shown = is_mesh & (theirs.geom_contype == 0) & (theirs.geom_conaffinity == 0)
    links = {
        geom: _same_link(theirs, theirs.geom_bodyid[geom], ours)
        for geom in np.flatnonzero(only_shown if only_shown.any() else is_mesh).tolist()
    }
    bodies = spec.bodies
    for link in set(links.values()):
        for own in bodies[link].geoms:
            own.rgba[3] = 0
    for geom, link in links.items():
        vertices, faces = mesh_of(theirs, geom)
        in_world = (
            their_data.geom_xpos[geom] + vertices @ their_data.geom_xmat[geom].reshape(3, 3).T
        )
        in_link = (in_world - our_data.xpos[link]) @ our_data.xmat[link].reshape(3, 3)
        mesh = spec.add_mesh(name=f"skin_{geom}", uservert=in_link.ravel(), userface=faces.ravel())
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        bodies[link].add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, rgba=colour_of(theirs, geom),
            contype=0, conaffinity=0, density=0,
        )  # fmt: skip


def _find_model(source: Path, joints: set[str]) -> mujoco.MjModel:
    files = sorted(source.glob("*.xml"))[:_MOST_FILES] if source.is_dir() else [source]
    problem = "it has no MJCF file with meshes and this robot's joints"
    for file in files:
        try:
            model = mujoco.MjModel.from_xml_path(str(file))
        except ValueError as error:
            problem = first_line(error)
            continue
        if model.nmesh and joints <= set(_hinges(model)):
            return model
    raise InputError(
        f"Cannot take meshes from {source} ({problem}). Name the robot's own folder, such as "
        "mujoco_menagerie/unitree_go2."
    )


def _hinges(model: mujoco.MjModel) -> Iterator[str]:
    return (model.joint(x).name for x in np.flatnonzero(model.jnt_type != _FREE.value))


def _at_origin(model: mujoco.MjModel) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos = 0  # MuJoCo takes a quaternion of zeros for no rotation.
    mujoco.mj_kinematics(model, data)
    return data


def _same_link(theirs: mujoco.MjModel, body: int, ours: mujoco.MjModel) -> int:
    """Ours that moves with their body. A link with no joint of ours goes with its parent."""
    known = set(_hinges(ours))
    while body:
        name = theirs.joint(theirs.body_jntadr[body]).name if theirs.body_jntnum[body] else ""
        if name in known:
            return int(ours.joint(name).bodyid[0])
        body = theirs.body_parentid[body]
    return int(ours.body_rootid[ours.jnt_bodyid[-1]])
