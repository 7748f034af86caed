"""What differs between a Go2 and a G1 on the wire. Unlike `robots`, this needs no MuJoCo or JAX."""

import dataclasses
from collections.abc import Mapping
from typing import cast

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.control.interface import StandUp
from jaxrl_loco.hardware.unitree import messages

STATE_TOPIC = "rt/lowstate"
COMMAND_TOPIC = "rt/lowcmd"
BATTERY_TOPIC = "rt/lf/bmsstate"  # The Go2's battery is in its state.
SERVO_MODE = 1

Limits = dict[str, tuple[float, float]]


@dataclasses.dataclass(frozen=True)
class Model:
    name: str
    joint_limits: Limits  # rad, in the order of the motors
    motors: list[int]  # each joint's place in the messages
    state: np.dtype
    command: np.dtype
    header: Mapping[str, int | tuple[int, ...]]  # what every command must have
    stand_up: StandUp = StandUp()  # noqa: RUF009  (It is immutable.)

    @property
    def is_humanoid(self) -> bool:
        return self.state is messages.HG_STATE

    @property
    def mode_machine(self) -> int:
        """Which G1 it is."""
        return cast(int, self.header["mode_machine"])


def _go2_limits() -> Limits:
    limits = {}
    for leg in ("FR", "FL", "RR", "RL"):
        limits[f"{leg}_hip_joint"] = (-1.0472, 1.0472)
        limits[f"{leg}_thigh_joint"] = (-1.5708, 3.4907) if leg[0] == "F" else (-0.5236, 4.5379)
        limits[f"{leg}_calf_joint"] = (-2.7227, -0.83776)
    return limits


def _g1_limits() -> Limits:
    leg = {
        "hip_pitch": (-2.5307, 2.8798),
        "hip_roll": (-0.5236, 2.9671),
        "hip_yaw": (-2.7576, 2.7576),
        "knee": (-0.087267, 2.8798),
        "ankle_pitch": (-0.87267, 0.5236),
        "ankle_roll": (-0.2618, 0.2618),
    }
    waist = {
        "waist_yaw_joint": (-2.618, 2.618),
        "waist_roll_joint": (-0.52, 0.52),
        "waist_pitch_joint": (-0.52, 0.52),
    }
    arm = {
        "shoulder_pitch": (-3.0892, 2.6704),
        "shoulder_roll": (-1.5882, 2.2515),
        "shoulder_yaw": (-2.618, 2.618),
        "elbow": (-1.0472, 2.0944),
        "wrist_roll": (-1.9722, 1.9722),
        "wrist_pitch": (-1.6144, 1.6144),
        "wrist_yaw": (-1.6144, 1.6144),
    }
    return _both_sides(leg) | waist | _both_sides(arm)


def _both_sides(on_the_left: Limits) -> Limits:
    limits = {f"left_{part}_joint": limits for part, limits in on_the_left.items()}
    for part, (low, high) in on_the_left.items():
        is_mirrored = part.endswith(("roll", "yaw"))
        limits[f"right_{part}_joint"] = (-high, -low) if is_mirrored else (low, high)
    return limits


GO2_CROUCH = (0.0, 1.36, -2.65) * 4
_G1_SQUAT = (-2.5, 0.0, 0.0, 2.6, -0.87, 0.0) * 2  # the legs, leaning its weight over its feet

MODELS = {
    "go2": Model(
        "go2",
        _go2_limits(),
        list(range(12)),
        messages.GO_STATE,
        messages.GO_COMMAND,
        header={"head": (0xFE, 0xEF), "level_flag": 0xFF},
        stand_up=StandUp((GO2_CROUCH,), least_kp=60, least_kd=5, rest_pose=GO2_CROUCH),
    ),
    "g1": Model(
        "g1",
        _g1_limits(),
        list(range(29)),
        messages.HG_STATE,
        messages.HG_COMMAND,
        # Ankles and waist as pitch and roll, on revision 1.0 of the 29-joint robot.
        header={"mode_pr": 0, "mode_machine": 5},
        stand_up=StandUp(rest_pose=_G1_SQUAT),
    ),
}

# Each G1's file in robots/g1_description of unitreerobotics/unitree_ros, by mode_machine.
G1_FILES = {
    1: "g1_23dof",
    2: "g1_29dof",
    3: "g1_29dof_lock_waist",
    4: "g1_23dof_rev_1_0",
    5: "g1_29dof_rev_1_0",
    6: "g1_29dof_lock_waist_rev_1_0",
    10: "g1_23dof_mode_10",
} | {machine: f"g1_29dof_mode_{machine}" for machine in range(11, 17)}
_WAIST = ("waist_roll_joint", "waist_pitch_joint")
_WRISTS = tuple(f"{side}_wrist_{x}_joint" for side in ("left", "right") for x in ("pitch", "yaw"))
_ABSENT = dict.fromkeys((3, 6, 12, 14, 16), _WAIST) | dict.fromkeys((1, 4, 10), _WAIST + _WRISTS)


def find_model(name: str, mode_machine: int | None = None) -> Model:
    """A G1 with fewer joints keeps the others in their places in the messages."""
    model = MODELS[name]
    if mode_machine is None:
        return model
    if not model.is_humanoid:
        raise InputError("Only a G1 has a mode_machine. Leave it out.")
    if not 0 <= mode_machine <= 255:
        raise InputError(f"There is no mode_machine {mode_machine}. Give the robot's, such as 11.")
    names = list(model.joint_limits)
    kept = [name for name in names if name not in _ABSENT.get(mode_machine, ())]
    return dataclasses.replace(
        model,
        joint_limits={name: model.joint_limits[name] for name in kept},
        motors=[names.index(name) for name in kept],
        header={**model.header, "mode_machine": mode_machine},
    )


def advice_for_g1(mode_machine: int) -> str:
    file = f"{G1_FILES[mode_machine]}.urdf" if mode_machine in G1_FILES else "its URDF"
    return (
        f"Give import_robot {file}, from robots/g1_description in Unitree's unitree_ros. Train and "
        f"export that, and run it with --mode_machine={mode_machine}."
    )
