"""A compiled MuJoCo model as the plain MJCF that Motrix reads.

Every element is named by its kind and its MuJoCo id, as in `geom3`.
"""

import itertools
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError
from jaxrl_loco.robots.visuals import mesh_arrays

_GEOM = mujoco.mjtGeom
_JOINT = mujoco.mjtJoint

# How many of a geom's sizes MJCF takes.
_SIZES = {"plane": 3, "sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3}
_OF_GEOM = (
    "pos", "quat", "contype", "conaffinity", "condim", "priority", "friction", "solref",
    "solimp", "margin", "gap",
)  # fmt: skip


def to_mjcf(model: mujoco.MjModel) -> Element:
    """Without sensors."""
    _refuse_unsupported(model)
    root = Element("mujoco")
    add(root, "compiler", angle="radian")
    option = model.opt
    add(
        root,
        "option",
        timestep=option.timestep,
        gravity=option.gravity,
        iterations=option.iterations,
    )
    _add_assets(add(root, "asset"), model)

    bodies = [add(root, "worldbody")]
    for body in range(1, model.nbody):
        bodies.append(_add_body(bodies[model.body_parentid[body]], model, body))
    for joint in range(model.njnt):
        _add_joint(bodies[model.jnt_bodyid[joint]], model, joint)
    for geom in range(model.ngeom):
        _add_geom(bodies[model.geom_bodyid[geom]], model, geom)

    contact = add(root, "contact")
    for first, second in itertools.combinations(range(1, model.nbody), 2):
        if _is_filtered(model, first, second):
            add(contact, "exclude", body1=f"body{first}", body2=f"body{second}")
    _add_motors(add(root, "actuator"), model)
    return root


def add(parent: Element, tag: str, **attributes: ArrayLike) -> Element:
    texts = {name: " ".join(map(str, np.ravel(x).tolist())) for name, x in attributes.items()}
    return SubElement(parent, tag, texts)


def colliding_pairs(model: mujoco.MjModel) -> Iterator[tuple[int, int]]:
    """The geoms that may touch, by MuJoCo's rules."""
    contype = model.geom_contype
    conaffinity = model.geom_conaffinity
    for first, second in itertools.combinations(range(model.ngeom), 2):
        is_matched = contype[first] & conaffinity[second] or contype[second] & conaffinity[first]
        if is_matched and not _is_filtered(model, *model.geom_bodyid[[first, second]]):
            yield first, second


def _is_filtered(model: mujoco.MjModel, first: int, second: int) -> bool:
    """Bodies never collide if they move as one, hang from one another, or are excluded."""
    welds = model.body_weldid[[first, second]]
    parents = model.body_weldid[model.body_parentid[welds]]
    are_jointed = welds.all() and (welds == parents[::-1]).any()
    is_excluded = (int(first) << 16) + second in model.exclude_signature
    return bool(welds[0] == welds[1] or are_jointed or is_excluded)


def _refuse_unsupported(model: mujoco.MjModel) -> None:
    found = {
        "equality constraints": model.neq,
        "tendons": model.ntendon,
        "contact pairs": model.npair,
        "flexes": model.nflex,
        "plugins": model.nplugin,
        "ball joints": (model.jnt_type == _JOINT.mjJNT_BALL.value).any(),
        "adhesive or moving surfaces": model.geom_adhesion.any() or model.geom_surfacevel.any(),
        "gravity compensation": model.body_gravcomp.any(),
        "fluid forces": model.opt.density or model.opt.viscosity,
        "nonlinear springs or dampers": (
            model.jnt_stiffnesspoly.any() or model.dof_dampingpoly.any()
        ),
    }
    for feature in filter(found.get, found):
        raise InputError(
            f"The scene has {feature}, which the motrix back end does not simulate. Take that out "
            "of the scene, or use the native back end."
        )


def _add_assets(assets: Element, model: mujoco.MjModel) -> None:
    for field in map(model.hfield, range(model.nhfield)):
        heights = np.float64(field.data[::-1]).round(6)  # MJCF lists rows from the top down.
        shape = {"nrow": field.nrow, "ncol": field.ncol, "size": field.size}
        add(assets, "hfield", name=f"hfield{field.id}", elevation=heights, **shape)
    for mesh in range(model.nmesh):
        vertices, faces = mesh_arrays(model, mesh)
        add(assets, "mesh", name=f"mesh{mesh}", vertex=vertices, face=faces)


def _add_body(parent: Element, model: mujoco.MjModel, index: int) -> Element:
    body = model.body(index)
    element = add(parent, "body", name=f"body{index}", pos=body.pos, quat=body.quat)
    add(
        element,
        "inertial",
        pos=body.ipos,
        quat=body.iquat,
        mass=body.mass,
        diaginertia=body.inertia,
    )
    return element


def _add_joint(body: Element, model: mujoco.MjModel, index: int) -> None:
    joint = model.joint(index)
    if joint.type == _JOINT.mjJNT_FREE.value:
        add(body, "freejoint")
        return
    limits = {"range": joint.range} if joint.limited else {}
    add(
        body,
        "joint",
        name=f"joint{index}",
        type="hinge" if joint.type == _JOINT.mjJNT_HINGE.value else "slide",
        pos=joint.pos,
        axis=joint.axis,
        ref=joint.qpos0,
        stiffness=joint.stiffness,
        springref=joint.qpos_spring,
        damping=joint.damping,
        armature=joint.armature,
        frictionloss=joint.frictionloss,
        margin=joint.margin,
        solreflimit=model.jnt_solref[index],
        solimplimit=model.jnt_solimp[index],
        **limits,
    )


def _add_geom(body: Element, model: mujoco.MjModel, index: int) -> None:
    shape = _GEOM(model.geom_type[index]).name.removeprefix("mjGEOM_").lower()
    attributes = {name: getattr(model, f"geom_{name}")[index] for name in _OF_GEOM}
    if shape in _SIZES:
        attributes["size"] = model.geom_size[index, : _SIZES[shape]]
    else:
        attributes[shape] = f"{shape}{model.geom_dataid[index]}"
    add(body, "geom", name=f"geom{index}", type=shape, **attributes)


def _add_motors(motors: Element, model: mujoco.MjModel) -> None:
    """Gains come with each step. Motrix's `position` motor would still damp once saturated."""
    for motor in map(model.actuator, range(model.nu)):
        limits = {"forcerange": motor.forcerange} if motor.forcelimited else {}
        add(
            motors,
            "general",
            name=f"motor{motor.id}",
            joint=f"joint{motor.trnid[0]}",
            biastype="affine",
            gainprm=motor.gainprm[0],
            biasprm=motor.biasprm[:3],
            **limits,
        )
