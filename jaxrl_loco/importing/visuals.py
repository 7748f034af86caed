"""A maker's visual shapes, as meshes that are coarse enough to be kept in the scene's text."""

import dataclasses

import mujoco
import numpy as np

from jaxrl_loco.importing.copying import Copier
from jaxrl_loco.importing.shapes import surface
from jaxrl_loco.robots.parts import SHELL
from jaxrl_loco.robots.visuals import HIDDEN, VISUAL, colour_of

_MOST_FACES = 30_000  # for the whole robot
_FINEST = 1 / 200  # of its size
_UNPAINTED = (0.5, 0.5, 0.5, 1)  # MuJoCo's default


@dataclasses.dataclass(frozen=True)
class Visual:
    body: str
    vertices: np.ndarray  # [V, 3], in the body's frame
    faces: np.ndarray  # [F, 3]
    rgba: tuple[float, ...]


def find_visuals(copier: Copier) -> list[Visual]:
    """Returns every shape to draw, on those moving bodies that the scene's own cannot show."""
    model = copier.model
    shown = {body: _shown(copier, body) for body in copier.bodies}
    owners = {body: copier.owners[link.name] for body, link in copier.bodies.items()}
    is_plain = copier.is_solid & (model.geom_type != mujoco.mjtGeom.mjGEOM_MESH.value)
    redrawn = {owners[body] for body, geoms in shown.items() if not is_plain[geoms].all()}
    visuals = [_visual(copier, x) for b in shown if owners[b] in redrawn for x in shown[b]]
    cell = _FINEST * np.ptp(copier.data.xipos[list(copier.bodies)], axis=0).max() + 1e-4
    while (faces := sum(len(visual.faces) for visual in visuals)) > _MOST_FACES:
        visuals = [_coarsen(visual, cell) for visual in visuals]
        cell *= np.clip(np.sqrt(faces / _MOST_FACES) / 2, 1.2, 2)
    return [visual for visual in visuals if _has_volume(visual) and visual.rgba[3]]


def add_visuals(spec: mujoco.MjSpec, visuals: list[Visual]) -> None:
    for index, visual in enumerate(visuals):
        mesh = spec.add_mesh(name=f"{VISUAL}{index}", userface=visual.faces.ravel())
        mesh.uservert = visual.vertices.round(4).ravel()
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        geom = spec.body(visual.body).add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)
        geom.rgba = visual.rgba
        geom.contype = geom.conaffinity = 0
    for body in {visual.body for visual in visuals}:
        for geom in spec.body(body).geoms:
            geom.group = 0 if geom.meshname.startswith(VISUAL) else HIDDEN


def _shown(copier: Copier, body: int) -> list[int]:
    """A link shows its visual shapes. Without a visual mesh, it shows its collision shapes too."""
    model = copier.model
    is_own = model.geom_bodyid == body
    is_mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value
    is_visible = (model.geom_group < HIDDEN) & (model.geom_rgba[:, 3] > 0)
    solid, visual = is_own & copier.is_solid, is_own & ~copier.is_solid & (is_mesh | is_visible)
    if (visual & is_mesh).any():
        solid &= is_visible & ~is_mesh
    shapes = np.column_stack([model.geom_type, model.geom_size, model.geom_pos, model.geom_quat])
    is_twin = (shapes[:, None] == shapes[solid & ~is_mesh]).all(axis=-1).any(axis=-1)
    return np.flatnonzero(solid | (visual & ~is_twin)).tolist()


def _visual(copier: Copier, geom: int) -> Visual:
    model = copier.model
    data = copier.data
    vertices, faces = surface(model, geom)
    in_world = data.geom_xpos[geom] + vertices @ data.geom_xmat[geom].reshape(3, 3).T

    owner = copier.owners[copier.bodies[model.geom_bodyid[geom]].name]
    holder = next(index for index, body in copier.bodies.items() if body.name == owner)
    rgba = tuple(colour_of(model, geom).tolist())
    return Visual(
        owner, copier.place(holder, in_world), faces, SHELL if rgba == _UNPAINTED else rgba
    )


def _coarsen(visual: Visual, cell: float) -> Visual:
    """Vertex clustering: those in one cell of a grid become their mean."""
    cells = _one_number(np.floor(visual.vertices / cell).astype(np.int64) + 2**19)
    _, cluster, counts = np.unique(cells, return_inverse=True, return_counts=True)
    sums = [np.bincount(cluster, coordinate) for coordinate in visual.vertices.T]
    faces = cluster[visual.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    first = np.unique(_one_number(np.sort(faces)), return_index=True)[1]
    vertices = np.transpose(sums) / counts[:, None]
    return dataclasses.replace(visual, vertices=vertices, faces=faces[first])


def _one_number(rows: np.ndarray) -> np.ndarray:
    """For each row of three, since NumPy finds unique rows slowly."""
    return rows @ np.array([2**42, 2**21, 1])


def _has_volume(visual: Visual) -> bool:
    """MuJoCo refuses a mesh that is a speck or a sheet."""
    if len(visual.faces) < 4 or len(visual.vertices) < 4:
        return False
    return bool(np.linalg.eigvalsh(np.cov(visual.vertices.T))[0] > 1e-8)
