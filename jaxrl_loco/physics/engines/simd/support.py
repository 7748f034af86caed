"""What the vector engine cannot simulate. It refuses such a model whole, and drops no part."""

from collections.abc import Iterator

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError

_GEOM = mujoco.mjtGeom
_JOINT = mujoco.mjtJoint
_DISABLE = mujoco.mjtDisableBit

_LIMITS = {"njnt": (64, "joints"), "nbody": (256, "bodies")}  # as in cpp/model.h
_MOST_GEOMS = 256

# Parts of a model, by the field that is not zero if it has any.
_PARTS = {
    "neq": "a closed linkage or another equality constraint",
    "ntendon": "a tendon",
    "nflex": "a deformable body",
    "nmocap": "a mocap body",
    "nplugin": "a plugin",
    "npair": "an explicit contact pair",
    "na": "a motor with a state",
    "body_gravcomp": "gravity compensation",
    "jnt_stiffnesspoly": "a nonlinear spring",
    "jnt_springyield": "a spring that yields",
    "dof_dampingpoly": "a nonlinear damper",
    "geom_gap": "a geom with a gap",
    "geom_adhesion": "an adhesive geom",
    "geom_surfacevel": "a moving surface",
    "actuator_ctrllimited": "a motor with a control range",
    "actuator_delay": "a motor with a delay",
    "actuator_damping": "damping on a motor",
    "actuator_dampingpoly": "damping on a motor",
    "actuator_armature": "armature on a motor",
}
_OPTIONS = ("density", "viscosity", "noslip_iterations", "fricmix", "solmix", "disableactuator")
_HARMLESS_DISABLED = (
    _DISABLE.mjDSBL_WARMSTART | _DISABLE.mjDSBL_ISLAND | _DISABLE.mjDSBL_AUTORESET
    | _DISABLE.mjDSBL_EULERDAMP | _DISABLE.mjDSBL_MIDPHASE | _DISABLE.mjDSBL_NATIVECCD
    | _DISABLE.mjDSBL_MULTICCD | _DISABLE.mjDSBL_CLAMPCTRL
)  # fmt: skip
_HARMLESS_ENABLED = int(mujoco.mjtEnableBit.mjENBL_ENERGY)

_ROUND = (_GEOM.mjGEOM_SPHERE, _GEOM.mjGEOM_CAPSULE)
_ON_UNEVEN_GROUND = (*_ROUND, _GEOM.mjGEOM_BOX)
_ON_A_FLOOR = (*_ON_UNEVEN_GROUND, _GEOM.mjGEOM_CYLINDER, _GEOM.mjGEOM_ELLIPSOID)


class Unsupported(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The vector engine cannot run: {reason}. With physics.backend=auto or native, MuJoCo "
            "simulates instead."
        )
        self.reason = reason


def check_model(model: mujoco.MjModel) -> None:
    """All but the contacts."""
    if part := next(_unsupported_parts(model), None):
        raise Unsupported(f"the model has {part}")


def _unsupported_parts(model: mujoco.MjModel) -> Iterator[str]:
    yield from (part for field, part in _PARTS.items() if np.any(getattr(model, field)))
    yield from (f"the option {name}" for name in _OPTIONS if getattr(model.opt, name))
    if model.opt.disableflags & ~_HARMLESS_DISABLED or model.opt.enableflags & ~_HARMLESS_ENABLED:
        yield "an option flag that changes its physics"
    for field, (most, things) in _LIMITS.items():
        if getattr(model, field) > most:
            yield f"over {most} {things}"
    if np.count_nonzero(model.geom_bodyid) > _MOST_GEOMS:
        yield f"over {_MOST_GEOMS} geoms on the robot"

    if model.jnt_type[0] != _JOINT.mjJNT_FREE or (model.body_rootid[1:] != 1).any():
        yield "a body besides one free robot"
    if (model.jnt_type == _JOINT.mjJNT_BALL.value).any():
        yield "a ball joint"
    of_base = (model.dof_armature, model.dof_damping, model.dof_frictionloss)
    if model.jnt_stiffness[0] or np.any([values[:6] for values in of_base]):
        yield "a spring, damping, friction or armature on its free joint"
    if (model.jnt_limited & (2 * model.jnt_margin > np.ptp(model.jnt_range, axis=1))).any():
        yield "a joint whose two limits' margins overlap"
    if (model.actuator_gear[:, 0] != 1).any():
        yield "a geared motor"


def check_ground(model: mujoco.MjModel, ground: list[int]) -> None:
    """At most one level plane and one level height field, and any boxes."""
    kinds = [_GEOM(model.geom_type[geom]) for geom in ground]
    for geom, kind in zip(ground, kinds, strict=True):
        if kind == _GEOM.mjGEOM_BOX:
            continue
        if kind not in (_GEOM.mjGEOM_PLANE, _GEOM.mjGEOM_HFIELD):
            raise Unsupported(f"the scenery has a {_name(kind)}, and only boxes can be scenery")
        if kinds.count(kind) > 1 or abs(model.geom_quat[geom, 0]) != 1:
            raise Unsupported(f"the scenery has a second or a turned {_name(kind)}")


def check_on_ground(model: mujoco.MjModel, geom: int, is_uneven: bool) -> None:
    kind = _GEOM(model.geom_type[geom])
    if kind not in (_ON_UNEVEN_GROUND if is_uneven else _ON_A_FLOOR):
        fix = " unless physics.round_shapes is set" if kind in _ON_A_FLOOR else ""
        raise Unsupported(f"{_describe(model, geom)} cannot touch this ground{fix}")


def check_on_limbs(model: mujoco.MjModel, geom: int) -> None:
    if _GEOM(model.geom_type[geom]) not in _ROUND:
        raise Unsupported(f"{_describe(model, geom)} cannot touch other limbs")


def check_visible(model: mujoco.MjModel, limbs: list[int]) -> None:
    """Rays meet the solid ground, and these geoms."""
    is_solid = (model.geom_contype | model.geom_conaffinity) != 0
    if ((model.geom_bodyid == 0) & (is_solid != (model.geom_rgba[:, 3] > 0))).any():
        raise Unsupported("some scenery is invisible, or is not solid")
    for geom in limbs:
        if _GEOM(model.geom_type[geom]) not in _ON_UNEVEN_GROUND:
            raise Unsupported(f"rays cannot meet {_describe(model, geom)}")


def _describe(model: mujoco.MjModel, geom: int) -> str:
    body = model.body(model.geom_bodyid[geom]).name
    return f"the {_name(_GEOM(model.geom_type[geom]))} on {body!r}"


def _name(kind: mujoco.mjtGeom) -> str:
    return kind.name.removeprefix("mjGEOM_").lower()
