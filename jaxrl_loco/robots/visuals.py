"""A model's meshes and colours. Only the viewers load an imported robot's visual meshes."""

import mujoco
import numpy as np

VISUAL = "visual_"  # The names of such meshes begin with this.
HIDDEN = 3  # MuJoCo's viewer hides the geoms of this group and above, until they are asked for.


def mesh_arrays(model: mujoco.MjModel, mesh: int) -> tuple[np.ndarray, np.ndarray]:
    """Vertices [V, 3] and faces [F, 3]."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return vertices, model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]


def colour_of(model: mujoco.MjModel, geom: int) -> np.ndarray:
    material = model.geom_matid[geom]
    return model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]


def strip_visuals(spec: mujoco.MjSpec) -> None:
    geoms = [geom for geom in spec.geoms if geom.meshname.startswith(VISUAL)]
    for element in (*geoms, *(mesh for mesh in spec.meshes if mesh.name.startswith(VISUAL))):
        spec.delete(element)


def show_visuals(spec: mujoco.MjSpec, model: str) -> None:
    """Put those of `Robot.model` in a spec, and hide the other shapes of the links with them."""
    if f'"{VISUAL}' not in model:
        return
    whole = mujoco.MjSpec.from_string(model)
    visuals = [geom for geom in whole.geoms if geom.meshname.startswith(VISUAL)]
    visuals = [geom for geom in visuals if spec.body(geom.parent.name)]
    for geom in [geom for visual in visuals for geom in spec.body(visual.parent.name).geoms]:
        geom.rgba[3] = 0
    for geom in visuals:
        mesh = whole.mesh(geom.meshname)
        spec.add_mesh(
            name=mesh.name, uservert=mesh.uservert, userface=mesh.userface, inertia=mesh.inertia
        )
        spec.body(geom.parent.name).add_geom(
            type=geom.type, meshname=mesh.name, pos=geom.pos, quat=geom.quat, rgba=geom.rgba,
            contype=0, conaffinity=0, density=0,
        )  # fmt: skip
