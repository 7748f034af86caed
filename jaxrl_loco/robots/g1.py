"""The Unitree G1 with 29 joints, without meshes.

Masses, inertias, lengths and limits are Unitree's, by way of MuJoCo Menagerie (see NOTICE).
The ankles' and the waist's torques are those of Unitree's URDF.
"""

from typing import Any, NamedTuple

import mujoco

from jaxrl_loco.robots.parts import (
    MOTOR,
    RUBBER,
    SHELL,
    Inertial,
    Link,
    add_bone,
    add_box,
    add_link,
    new_robot,
)
from jaxrl_loco.robots.robot import Robot

_PELVIS = Inertial(3.813, (0, 0, -0.07605), (0.01055, 9.309e-3, 7.918e-3), (0, 2.1e-6, 0))
_LEG = {
    "hip_pitch": Link(
        (0, 0.06445, -0.1027), "y", (-2.5307, 2.8798), 88,
        Inertial(1.35, (2.74e-3, 0.04779, -0.02606),
        (1.811e-3, 1.419e-3, 1.281e-3), (3.68e-5, -3.44e-5, 1.71e-4)),
    ),
    "hip_roll": Link(
        (0, 0.052, -0.03046), "x", (-0.5236, 2.9671), 139,
        Inertial(1.52, (0.02981, -1.04e-3, -0.08793),
        (2.377e-3, 2.412e-3, 1.66e-3), (-3.8e-6, -3.91e-4, 1.84e-5)),
        turn=(0.99618, 0, -0.08734, 0),
    ),
    "hip_yaw": Link(
        (0.025, 0, -0.12412), "z", (-2.7576, 2.7576), 88,
        Inertial(1.702, (-0.05771, -0.01098, -0.1508),
        (5.777e-3, 7.612e-3, 3.149e-3), (-5.41e-4, -2.39e-3, -7.07e-4)),
    ),
    "knee": Link(
        (-0.07827, 2.15e-3, -0.17734), "y", (-0.087267, 2.8798), 139,
        Inertial(1.932, (5.46e-3, 3.96e-3, -0.1207),
        (0.01133, 0.01128, 1.517e-3), (4.82e-5, -4.49e-5, -7.15e-4)),
        turn=(0.99618, 0, 0.08734, 0),
    ),
    "ankle_pitch": Link(
        (0, -9e-5, -0.30001), "y", (-0.87267, 0.5236), 35,
        Inertial(0.074, (-7.27e-3, 0, 0.01114),
        (8.4e-6, 1.89e-5, 1.26e-5), (0, -2.9e-6, 0)),
    ),
    "ankle_roll": Link(
        (0, 0, -0.01756), "x", (-0.2618, 0.2618), 35,
        Inertial(0.608, (0.02651, 0, -0.01642),
        (2.231e-4, 1.616e-3, 1.667e-3), (2e-7, 8.91e-5, -1e-7)),
    ),
}  # fmt: skip
_WAIST = {
    "waist_yaw": Link(
        (0, 0, 0), "z", (-2.618, 2.618), 88,
        Inertial(0.214, (3.49e-3, 2.3e-4, 0.01803),
        (1.067e-4, 1.042e-4, 1.625e-4), (2.7e-6, -7.63e-6, -2.01e-7)),
    ),
    "waist_roll": Link(
        (-3.96e-3, 0, 0.044), "x", (-0.52, 0.52), 35,
        Inertial(0.086, (0, 2e-5, 0),
        (7.079e-6, 6.339e-6, 8.245e-6), (0, 0, 0)),
    ),
    "waist_pitch": Link(
        (0, 0, 0), "y", (-0.52, 0.52), 35,
        Inertial(7.818, (2.03e-3, 3.4e-4, 0.1846),
        (0.1217, 0.1098, 0.02752), (3.11e-5, -3.74e-3, -1.55e-5)),
    ),
}  # fmt: skip
_ARM = {
    "shoulder_pitch": Link(
        (3.96e-3, 0.10022, 0.24778), "y", (-3.0892, 2.6704), 25,
        Inertial(0.718, (0, 0.03589, -0.01163),
        (4.291e-4, 4.53e-4, 4.23e-4), (-9.2e-6, 6.4e-6, 2.26e-5)),
        turn=(0.99026, 0.1392, 1e-5, -1e-4),
    ),
    "shoulder_roll": Link(
        (0, 0.038, -0.01383), "x", (-1.5882, 2.2515), 25,
        Inertial(0.643, (-2.3e-4, 7.27e-3, -0.06324),
        (6.177e-4, 6.912e-4, 3.894e-4), (-1e-6, 8.7e-6, -5.3e-6)),
        turn=(0.99027, -0.13917, 0, 0),
    ),
    "shoulder_yaw": Link(
        (0, 6.24e-3, -0.1032), "z", (-2.618, 2.618), 25,
        Inertial(0.734, (0.01077, -2.95e-3, -0.07201),
        (9.988e-4, 1.06e-3, 4.354e-4), (7.9e-6, 1.41e-4, -2.86e-5)),
    ),
    "elbow": Link(
        (0.01578, 0, -0.08052), "y", (-1.0472, 2.0944), 25,
        Inertial(0.6, (0.06496, 4.45e-3, -0.01006),
        (2.891e-4, 4.152e-4, 4.197e-4), (6.53e-5, 1.72e-5, -5.6e-6)),
    ),
    "wrist_roll": Link(
        (0.1, 1.89e-3, -0.01), "x", (-1.9722, 1.9722), 25,
        Inertial(0.085445, (0.01714, 5.4e-4, 0),
        (4.822e-5, 3.723e-5, 5.482e-5), (-4.25e-6, 0, 0)),
    ),
    "wrist_pitch": Link(
        (0.038, 0, 0), "y", (-1.6144, 1.6144), 5,
        Inertial(0.48405, (0.023, -1.12e-3, -1.12e-3),
        (1.658e-4, 4.295e-4, 4.295e-4), (-1.23e-5, 1.23e-5, 8.14e-7)),
    ),
    "wrist_yaw": Link(
        (0.046, 0, 0), "z", (-1.6144, 1.6144), 5,
        Inertial(0.25458, (0.07082, 1.9e-4, 1.62e-3),
        (1.504e-4, 6.431e-4, 5.601e-4), (3.76e-5, -2.95e-6, 3.78e-6)),
    ),
}  # fmt: skip
_SOLE = [(-0.052, 0.013), (-0.052, -0.013), (0.122, 0.022), (0.122, -0.022)]  # its corners' x and y
_SIDES = {"left": 1, "right": -1}

# Capsules: two ends, a radius and a colour.
_BONES = {
    "hip_roll": ((0.02, 0, 0), (0.02, 0, -0.08), 0.05, MOTOR),
    "hip_yaw": ((0, 0, -0.03), (-0.06, 0, -0.16), 0.052, SHELL),
    "knee": ((0.005, 0, -0.01), (0.005, 0, -0.15), 0.043, SHELL),
    "ankle_pitch": ((0, 0, 0.02), (0.005, 0, 0.14), 0.028, MOTOR),
    "waist_yaw": ((0, 0, 0), (0, 0, 0.08), 0.05, MOTOR),
    "waist_pitch": ((0, -0.035, 0.22), (0, 0.035, 0.22), 0.075, SHELL),
    "shoulder_roll": ((0, 0, 0), (0, 0, -0.06), 0.038, MOTOR),
    "shoulder_yaw": ((0, 0, 0.02), (0.01, 0, -0.07), 0.033, SHELL),
    "elbow": ((0, 0, -0.01), (0.09, 0, -0.01), 0.031, SHELL),
    "wrist_pitch": ((-0.01, 0, 0), (0.05, 0, 0), 0.027, SHELL),
    "wrist_yaw": ((0.06, 0, 0), (0.13, 0, 0), 0.026, RUBBER),
}


class _Joint(NamedTuple):
    """On the left, or in the middle."""

    kp: float
    kd: float
    home: float = 0.0
    lift: float = 0.0


# The upper body is stiff, since a walking policy leaves it to hold itself up.
_JOINTS = {
    "hip_pitch": _Joint(100, 3, home=-0.25, lift=-0.3),
    "hip_roll": _Joint(100, 3),
    "hip_yaw": _Joint(100, 3),
    "knee": _Joint(150, 4, home=0.5, lift=0.6),
    "ankle_pitch": _Joint(40, 2, home=-0.25, lift=-0.3),
    "ankle_roll": _Joint(40, 2),
    **dict.fromkeys(_WAIST, _Joint(400, 10)),
    **dict.fromkeys(_ARM, _Joint(20, 1)),
    "shoulder_pitch": _Joint(100, 3, home=0.2),
    "shoulder_roll": _Joint(100, 3, home=0.25),
    "shoulder_yaw": _Joint(50, 2),
    "elbow": _Joint(50, 2, home=0.9),
}


def g1() -> Robot:
    """The G1's settings, for a walk in which the policy drives the legs alone."""
    places = [(side, part) for side in _SIDES for part in _LEG] + [("", part) for part in _WAIST]
    places += [(side, part) for side in _SIDES for part in _ARM]
    names = tuple(f"{side}_{part}_joint".lstrip("_") for side, part in places)
    joints = [_JOINTS[part] for _, part in places]
    twin = {"left": "right", "right": "left", "": ""}
    signs = [1.0 if (_LEG | _WAIST | _ARM)[part].axis == "y" else -1.0 for _, part in places]
    flips = [sign if side == "right" else 1 for (side, _), sign in zip(places, signs, strict=True)]
    return Robot(
        model="g1",
        joint_names=names,
        driven=names[:12],
        home=tuple(flip * joint.home + 0.0 for flip, joint in zip(flips, joints, strict=True)),
        kp=tuple(joint.kp for joint in joints),
        kd=tuple(joint.kd for joint in joints),
        feet=("foot_left", "foot_right"),
        gait_offsets=(0.0, 0.5),
        joint_feet=tuple(int(side == "right") for side, _ in places),
        lift=tuple(joint.lift for joint in joints),
        mirror_joints=tuple(places.index((twin[side], part)) for side, part in places),
        mirror_signs=tuple(signs),
    )


def g1_spec() -> mujoco.MjSpec:
    spec, pelvis = new_robot("g1", "pelvis", _PELVIS, joint_friction=0.3)
    add_bone(pelvis, [(0, -0.03, -0.07), (0, 0.03, -0.07)], 0.065, MOTOR)
    for side, left in _SIDES.items():
        foot = _add_limb(pelvis, _LEG, f"{side}_", left)
        add_box(foot, (0.097, 0.033, 0.012), (0.036, 0, -0.012), RUBBER)
        for index, (x, y) in enumerate(_SOLE):
            foot.add_geom(
                name=f"foot_{side}_{index}", size=(0.01, 0, 0), pos=(x, y, -0.025), rgba=RUBBER
            )
    torso = _add_limb(pelvis, _WAIST, "", 1)
    add_bone(torso, [(0.005, 0, 0.1), (0.005, 0, 0.2)], 0.08, SHELL)
    add_bone(torso, [(0.005, 0, 0.37), (0.01, 0, 0.42)], 0.06, MOTOR)
    for side, left in _SIDES.items():
        _add_limb(torso, _ARM, f"{side}_", left)
    return spec


def _add_limb(body: Any, links: dict[str, Link], prefix: str, left: int) -> Any:
    """Returns its last body."""
    for part, link in links.items():
        body = add_link(body, prefix + part, link.on_side(left))
        body.name = "torso_link" if part == "waist_pitch" else f"{prefix}{part}_link"
        if part in _BONES:
            start, end, radius, colour = _BONES[part]
            add_bone(body, [start, end], radius, colour)
    return body
