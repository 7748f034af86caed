"""Check that a controller was trained on the real robot's kinematic tree and IMU frame.

Joint names and limits do not show this. A model can have the right ones and yet hang from another
link, turn a joint the other way, or swap left and right.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.unitree.models import Model, advice_for_g1

_SAME_ANGLE = 0.05  # rad
_SAME_PLACE = 0.03  # m. Unitree's files for the G1's revisions differ by up to 0.01.

Vector = tuple[float, float, float]
_X, _Y, _Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)

# Each joint's axis and its offset from the joint before it, in the base's frame with all joints at
# zero. They are those of the left side in Unitree's URDFs, whose IMUs have the base's axes.
Chain = dict[str, tuple[Vector, Vector]]
_G1_LEG: Chain = {
    "hip_pitch": (_Y, (0, 0.064, -0.103)),
    "hip_roll": ((0.985, 0, 0.174), (0, 0.052, -0.03)),
    "hip_yaw": ((-0.174, 0, 0.985), (0.046, 0, -0.118)),
    "knee": (_Y, (-0.046, 0.002, -0.188)),
    "ankle_pitch": (_Y, (0, 0, -0.3)),
    "ankle_roll": (_X, (0, 0, -0.018)),
}
_G1_WAIST: Chain = {
    "waist_yaw": (_Z, (0, 0, 0)),
    "waist_roll": (_X, (-0.004, 0, 0.044)),
    "waist_pitch": (_Y, (0, 0, 0)),
}
_G1_ARM: Chain = {
    "shoulder_pitch": ((0, 0.961, 0.276), (0.004, 0.1, 0.248)),
    "shoulder_roll": (_X, (0, 0.04, -0.003)),
    "shoulder_yaw": (_Z, (0, 0.006, -0.103)),
    "elbow": (_Y, (0.016, 0, -0.081)),
    "wrist_roll": (_X, (0.1, 0.002, -0.01)),
    "wrist_pitch": (_Y, (0.038, 0, 0)),
    "wrist_yaw": (_Z, (0.046, 0, 0)),
}


class JointFrame(TypedDict):
    """A joint in the base's frame, with all joints at zero."""

    parent: str | None  # the next joint towards the base
    axis: list[float]
    position: list[float]  # m


Frames = Mapping[str, JointFrame]


def real_frames(model: Model) -> Frames:
    """Return the frames of the joints that this robot has."""
    frames: dict[str, JointFrame] = {}
    for chain in _chains(model):
        parent, position = None, np.zeros(3)
        for part, (axis, offset) in chain.items():
            position += offset
            if (name := f"{part}_joint") in model.joint_limits:
                frames[name] = JointFrame(parent=parent, axis=[*axis], position=position.tolist())
                parent = name
    return frames


def require_kinematics(trained: Frames, imu_quat: Sequence[float], model: Model) -> None:
    """Refuse a controller whose model differs from the robot, naming the first difference."""
    imu_angle = 2 * np.arctan2(np.linalg.norm(imu_quat[1:]), abs(imu_quat[0]))
    if imu_angle > _SAME_ANGLE:
        raise InputError(
            f"This controller was trained with its IMU turned by {np.degrees(imu_angle):.0f} "
            f"degrees, and a {model.name}'s has the axes of its {_base(model)}. Train with "
            "robot.imu_quat set to None."
        )
    if difference := next(_differences(trained, model), None):
        advice = "Train on the built-in go2, or on Unitree's URDF."
        if model.is_humanoid:
            advice = advice_for_g1(model.mode_machine)
        raise InputError(f"This controller is for another robot: {difference}. {advice}")


def _differences(trained: Frames, model: Model) -> Iterator[str]:
    """The tree comes first, since a wrong base also changes axes and positions."""
    real = real_frames(model)
    for name, frame in real.items():
        if (parent := trained[name]["parent"]) != frame["parent"]:
            yield (
                f"its {name} hangs from {parent or 'the base'}, and a {model.name}'s from "
                f"{frame['parent'] or 'the base'}. The base must be the {_base(model)}, which "
                "carries the IMU"
            )
    for name, frame in real.items():
        if np.linalg.norm(np.subtract(trained[name]["axis"], frame["axis"])) > _SAME_ANGLE:
            yield (
                f"its {name} turns about {_written(trained[name]['axis'])}, and a {model.name}'s "
                f"about {_written(frame['axis'])}"
            )
    # Neither the base's origin nor a joint's place along its own axis changes how a robot moves.
    errors = np.array([np.subtract(trained[x]["position"], real[x]["position"]) for x in real])
    errors -= np.median(errors, axis=0)
    for (name, frame), error in zip(real.items(), errors, strict=True):
        if (distance := np.linalg.norm(np.cross(error, frame["axis"]))) > _SAME_PLACE:
            yield f"its {name} is {distance:.2f} m from where a {model.name}'s is"


def _chains(model: Model) -> Iterator[Chain]:
    """Yield the joints from the base to each hand and foot."""
    if model.is_humanoid:
        for side, left in (("left", 1), ("right", -1)):
            yield _on_side(_G1_LEG, side, left)
            yield _G1_WAIST | _on_side(_G1_ARM, side, left)
        return
    for leg, front, left in (("FR", 1, -1), ("FL", 1, 1), ("RR", -1, -1), ("RL", -1, 1)):
        yield {
            f"{leg}_hip": (_X, (0.193 * front, 0.046 * left, 0)),
            f"{leg}_thigh": (_Y, (0, 0.096 * left, 0)),
            f"{leg}_calf": (_Y, (0, 0, -0.213)),
        }


def _on_side(chain: Chain, side: str, left: int) -> Chain:
    """A G1's joints turn the same way on both sides, so only an axis's tilt is mirrored."""
    mirrored: Chain = {}
    for part, (axis, (x, y, z)) in chain.items():
        if axis[1]:
            axis = (left * axis[0], axis[1], left * axis[2])
        mirrored[f"{side}_{part}"] = (axis, (x, left * y, z))
    return mirrored


def _base(model: Model) -> str:
    return "pelvis" if model.is_humanoid else "trunk"


def _written(axis: Sequence[float]) -> str:
    return f"({', '.join(f'{round(x, 2) + 0.0:g}' for x in axis)})"
