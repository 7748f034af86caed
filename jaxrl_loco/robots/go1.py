"""The Unitree Go1, without meshes: a trunk, and one leg reflected into four.

Masses, inertias, lengths and limits are Unitree's, by way of MuJoCo Menagerie (see NOTICE).
"""

import itertools
from typing import Any, NamedTuple

import mujoco
import numpy as np

from jaxrl_loco.robots.robot import Robot

# Each leg's reflection of the front-left one, along x and along y.
_LEGS = {"FR": (1, -1), "FL": (1, 1), "RR": (-1, -1), "RL": (-1, 1)}

_GEOM = mujoco.mjtGeom
_SHELL, _MOTOR, _RUBBER = (0.72, 0.74, 0.78, 1), (0.25, 0.26, 0.29, 1), (0.08, 0.08, 0.08, 1)


class _Inertial(NamedTuple):
    mass: float
    centre: tuple[float, float, float]
    moments: tuple[float, float, float]  # xx, yy, zz
    products: tuple[float, float, float]  # xy, xz, yz


_TRUNK = _Inertial(
    5.204, (0.0223, 0.002, -0.0005), (0.016813, 0.06301, 0.071655), (-2.297e-4, -2.946e-4, -4.19e-5)
)
_HIP = _Inertial(
    0.68,
    (-0.004917, -0.007626, -8.865e-5),
    (3.9938e-4, 7.3342e-4, 4.6842e-4),
    (-1.459e-5, 1.246e-6, 1.575e-6),
)
_THIGH = _Inertial(
    1.009,
    (-0.003047, -0.019315, -0.0305),
    (4.5988e-3, 4.6892e-3, 8.1745e-4),
    (6.137e-5, -2.2753e-4, 6.1081e-4),
)
_CALF = _Inertial(
    0.195862,
    (0.004299, 0.000977, -0.146197),
    (1.4845e-3, 1.4976e-3, 3.6068e-5),
    (-6.186e-7, -1.772e-5, -3.566e-6),
)
_LINK_LENGTH = 0.213


def go1() -> Robot:
    """The Go1's settings, for a trot."""
    return Robot(
        model="go1",
        joint_names=tuple(
            f"{leg}_{part}_joint" for leg in _LEGS for part in ("hip", "thigh", "calf")
        ),
        home=(0.0, 0.9, -1.8) * 2 + (0.0, 1.0, -1.8) * 2,
        kp=35.0,
        kd=1.0,
        feet=tuple(f"foot_{leg}" for leg in _LEGS),
        gait_offsets=(0.0, 0.5, 0.5, 0.0),
        joint_feet=(0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3),
        lift=(0.0, 0.28, -0.56) * 4,
        mirror_joints=(3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8),
        mirror_signs=(-1.0, 1.0, 1.0) * 4,
    )


def go1_spec() -> mujoco.MjSpec:
    """The robot alone: no floor, motors or sensors."""
    spec = mujoco.MjSpec()
    spec.modelname = "go1"
    spec.compiler.degree = False
    spec.default.joint.armature = 0.01
    spec.default.joint.frictionloss = 0.2

    trunk = _add_body(spec.worldbody, "trunk", (0, 0, 0.445), _TRUNK)
    trunk.add_freejoint()
    trunk.add_geom(type=_GEOM.mjGEOM_BOX, size=(0.13, 0.095, 0.057), rgba=_SHELL)
    trunk.add_geom(type=_GEOM.mjGEOM_BOX, size=(0.23, 0.04, 0.045), rgba=_MOTOR)
    trunk.add_geom(type=_GEOM.mjGEOM_BOX, size=(0.02, 0.06, 0.055), pos=(0.25, 0, 0), rgba=_SHELL)
    for leg, (front, left) in _LEGS.items():
        _add_leg(trunk, leg, front, left)
    return spec


def _add_leg(trunk: Any, leg: str, front: int, left: int) -> None:
    hip = _add_body(trunk, f"{leg}_hip", (0.1881 * front, 0.04675 * left, 0), _HIP, front, left)
    _add_hinge(hip, (1, 0, 0), (-0.863, 0.863), torque=23.7)
    motor_ends = (0, 0.025 * left, 0, 0, 0.065 * left, 0)
    hip.add_geom(type=_GEOM.mjGEOM_CYLINDER, size=(0.046, 0, 0), fromto=motor_ends, rgba=_MOTOR)

    knee = (0, 0, -_LINK_LENGTH)
    thigh = _add_body(hip, f"{leg}_thigh", (0, 0.08 * left, 0), _THIGH, 1, left)
    _add_hinge(thigh, (0, 1, 0), (-0.686, 4.501), torque=23.7)
    _add_bone(thigh, [(0, 0, 0), (-0.02, 0, -0.16), (0, 0, -0.2)], 0.015, _SHELL)

    # The same calf is fitted on both sides, so it is not reflected.
    calf = _add_body(thigh, f"{leg}_calf", knee, _CALF)
    _add_hinge(calf, (0, 1, 0), (-2.818, -0.888), torque=35.55)
    _add_bone(calf, [(0, 0, 0), (0.02, 0, -0.13), (0, 0, -0.2)], 0.01, _MOTOR)
    foot = calf.add_geom(name=f"foot_{leg}", size=(0.023, 0, 0), pos=knee, rgba=_RUBBER)
    foot.friction = (0.8, 0.02, 0.01)
    foot.condim = 6
    foot.solimp[:3] = (0.015, 1.0, 0.023)  # Rubber: it stiffens as it is pressed.


def _add_body(
    parent: Any, name: str, position: tuple[float, ...], inertial: _Inertial, x: int = 1, y: int = 1
) -> Any:
    """A body whose mass is reflected along x and along y where those are -1."""
    body = parent.add_body(name=name, pos=position, mass=inertial.mass, explicitinertial=True)
    body.ipos = np.multiply(inertial.centre, (x, y, 1))
    body.fullinertia = (*inertial.moments, *np.multiply(inertial.products, (x * y, x, y)))
    return body


def _add_hinge(
    body: Any, axis: tuple[int, ...], limits: tuple[float, float], torque: float
) -> None:
    body.add_joint(
        name=f"{body.name}_joint", axis=axis, range=limits, actfrcrange=(-torque, torque)
    )


def _add_bone(
    body: Any, points: list[tuple[float, ...]], radius: float, colour: tuple[float, ...]
) -> None:
    for start, end in itertools.pairwise(points):
        body.add_geom(
            type=_GEOM.mjGEOM_CAPSULE, size=(radius, 0, 0), fromto=(*start, *end), rgba=colour
        )
