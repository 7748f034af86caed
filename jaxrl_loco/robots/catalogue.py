"""A robot's model alone: no floor, motors or sensors."""

from collections.abc import Sequence

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.robots.allegro import allegro_spec
from jaxrl_loco.robots.g1 import g1_spec
from jaxrl_loco.robots.go1 import go1_spec
from jaxrl_loco.robots.go2 import go2_spec
from jaxrl_loco.robots.visuals import strip_visuals

_MODELS = {"go1": go1_spec, "go2": go2_spec, "g1": g1_spec, "allegro": allegro_spec}
_UNLIMITED = (-1e9, 1e9)
_IMPORT = "python -m jaxrl_loco.import_robot makes one from a URDF or MJCF file."


def robot_spec(model: str) -> mujoco.MjSpec:
    """A new spec whose first body is the base, from a built-in name or a scene's text."""
    if model in _MODELS:
        return _MODELS[model]()
    if "<" not in model:
        raise InputError(f"robot.model cannot be {model!r}. {suggest(model, _MODELS)} {_IMPORT}")
    try:
        spec = mujoco.MjSpec.from_string(model)
        for element in (*spec.keys, *spec.sensors, *spec.actuators, *spec.worldbody.geoms):
            spec.delete(element)
        strip_visuals(spec)
        compiled = spec.copy().compile()
    except ValueError as error:
        raise InputError(
            f"robot.model is no whole scene ({' '.join(str(error).split())}). {_IMPORT}"
        ) from None
    free_bodies = compiled.jnt_bodyid[compiled.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value]
    if 1 not in free_bodies:
        raise InputError(f"robot.model must be a scene whose first body is free. {_IMPORT}")
    return spec


def joint_limits(model: str, joints: Sequence[str]) -> np.ndarray:
    """[J, 2] rad."""
    compiled = robot_spec(model).compile()
    ids = [compiled.joint(name).id for name in joints]
    return limits_of(compiled.jnt_range[ids], compiled.jnt_limited[ids])


def limits_of(ranges: np.ndarray, is_limited: np.ndarray) -> np.ndarray:
    """From a model's arrays, in which what is unlimited has a range of nothing."""
    return np.where(is_limited[:, None], ranges, _UNLIMITED).astype(np.float32)


def joint_frames(model: mujoco.MjModel, names: Sequence[str]) -> dict[str, dict[str, object]]:
    """Return each joint's parent joint, axis and position, in the base's frame at zero angles."""
    data = mujoco.MjData(model)
    for name in names:
        data.joint(name).qpos = 0
    mujoco.mj_kinematics(model, data)
    base = data.body(1)
    to_base = base.xmat.reshape(3, 3).T

    def parent(name: str) -> str | None:
        dof = model.dof_parentid[model.joint(name).dofadr[0]]
        if dof < 0 or model.dof_bodyid[dof] == base.id:
            return None
        return model.joint(model.dof_jntid[dof]).name

    return {
        name: {
            "parent": parent(name),
            "axis": (to_base @ data.joint(name).xaxis).round(4).tolist(),
            "position": (to_base @ (data.joint(name).xanchor - base.xpos)).round(4).tolist(),
        }
        for name in names
    }
