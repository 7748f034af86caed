"""Opening an export for a Go2 or a G1, if it was made for that robot."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.hardware.control.controller import RobotController, Signals, require_joints
from jaxrl_loco.hardware.control.onnx_file import OnnxFile
from jaxrl_loco.hardware.control.reference import PoseStream, ReferenceFormat
from jaxrl_loco.hardware.unitree.kinematics import real_frames, require_kinematics
from jaxrl_loco.hardware.unitree.models import MODELS, Model, advice_for_g1
from jaxrl_loco.hardware.unitree.signals import require_trained_values
from jaxrl_loco.runs.migrations.facts import migrate_facts

_SAME_LIMITS = 0.1  # rad. A Go1 has a Go2's joint names, and limits up to 1 rad away.


def open_export(
    path: Path, model: Model, fixed: Signals | None = None, clip: str | None = None
) -> RobotController:
    """From an export's folder, or its ONNX file, with any signals that are to be fixed.

    One that carries several clips is left with the one that those choose. One that takes a
    reference follows the file `clip`, or else a stream.
    """
    import_extra("onnxruntime", "robot")
    if (path / "checkpoints").is_dir() and not (path / "controller.onnx").exists():
        raise InputError(f"{path} is a run. Export it first, with python -m jaxrl_loco.export.")
    file = OnnxFile(path / "controller.onnx" if path.is_dir() else path)
    if not file.facts:
        raise InputError(f"{path} is not a robot's controller. Give one for a {model.name}.")
    trained_on = file.stored_config["robot"]["model"]
    is_imported = "<" in trained_on
    if not is_imported and trained_on != model.name:
        raise InputError(
            f"{path} was trained for a {trained_on}, not a {model.name}. Check --robot, or train "
            f"a controller for the {model.name}."
        )
    if not is_imported and model.header != MODELS[model.name].header:
        machine = model.mode_machine
        raise InputError(
            f"{path} was trained for the built-in G1, and not for mode_machine {machine}. "
            f"{advice_for_g1(machine)}"
        )
    joints = _joints_to_drive(file, model)
    file.facts = migrate_facts(file.facts, file.stored_config)
    if is_imported and not file.facts.keys() >= {"joint_limits", "joint_frames"}:
        raise InputError(
            f"{path} is too old to tell which robot it is for, without MuJoCo. Export it again."
        )
    if not is_imported:
        limits = [model.joint_limits[name] for name in file.facts["joint_names"]]
        file.facts = {"joint_limits": limits, "joint_frames": real_frames(model)} | file.facts

    fixed = dict(fixed or {})
    controller = RobotController.from_onnx(file).with_signals(fixed)
    if controller.clip_seconds:
        controller = _with_one_clip(controller, file, fixed.pop("clip", [0])[0], path)
    if clip and not controller.reference:
        raise InputError(f"{path} takes no reference, so it cannot follow {clip}. Leave that out.")
    if controller.reference:
        form = controller.reference
        motion = _rows_of(clip, file, path, form) if clip else PoseStream(form)
        controller = dataclasses.replace(controller, motion=motion)
    require_trained_values(file, fixed)
    controller = controller.with_joints(joints)
    _require_limits(controller, model)
    require_kinematics(file.facts["joint_frames"], controller.imu_quat, model)
    return controller


def open_get_up(path: Path, model: Model) -> RobotController:
    """It runs with no rule on tilt, so no other kind of controller may take its place."""
    controller = open_export(path, model)
    if controller.command_range is not None or controller.clip_seconds or controller.reference:
        raise InputError(f"{path} walks or tracks a clip. Give --get_up one that gets up.")
    return controller


def open_skill(
    path: Path, model: Model, fixed: Signals, clip: str | None = None
) -> RobotController:
    """One that tracks a clip has finished at its end."""
    skill = open_export(path, model, fixed, clip)
    if not skill.clip_seconds:
        return skill
    return dataclasses.replace(skill, seconds=skill.clip_seconds[0])


def _rows_of(clip: str, file: OnnxFile, path: Path, form: ReferenceFormat) -> np.ndarray:
    """Read a clip as training would, onto the floor."""
    from jaxrl_loco.motion.clip import read_clip  # Late, since these load JAX and MuJoCo.
    from jaxrl_loco.motion.library import MotionLibrary
    from jaxrl_loco.runs.manifest import config_in

    robot, dt = config_in(file.stored_config, path).robot, file.facts["control_dt"]
    library = MotionLibrary([read_clip(clip, robot, dt)], robot, dt)
    rows = library.qpos[:, library.columns]
    if not form.can_start_from(rows[0]):
        raise InputError(f"{clip} does not start upright. Cut it to start on the robot's feet.")
    if form.is_too_low(rows):
        raise InputError(
            f"{clip} goes down to the floor, where {path} never trained. Cut that out."
        )
    return rows


def _joints_to_drive(file: OnnxFile, model: Model) -> list[str]:
    """A G1's hands have their own wire, and are left out if the policy does not drive them."""
    names = file.facts["joint_names"]
    if model.is_humanoid and set(names) >= set(list(model.joint_limits)[:12]):
        driven = file.stored_config["robot"].get("driven") or names
        hands = [name for name in names if name not in MODELS["g1"].joint_limits]
        if moved := [name for name in hands if name in driven]:
            raise InputError(
                f"This controller drives {moved[0]}, and run_robot cannot drive a G1's hands. "
                "Train with robot.driven set to the body's joints alone."
            )
        names = [name for name in names if name not in hands]
        if set(names) != set(model.joint_limits):
            raise InputError(
                f"This controller has {len(names)} joints, and a G1 of mode_machine "
                f"{model.mode_machine} has {len(model.joint_limits)}. Give the --mode_machine of "
                "the URDF that it was trained on."
            )
    require_joints(names, tuple(model.joint_limits))
    return names


def _with_one_clip(
    controller: RobotController, file: OnnxFile, index: float, path: Path
) -> RobotController:
    clips = len(controller.clip_seconds)
    if index not in range(clips):
        raise InputError(f"{path} has no clip {index:g}. Give 0 to {clips - 1}.")
    starts = file.facts.get("clip_starts", [controller.start_pose])
    return dataclasses.replace(
        controller,
        start_pose=np.array(starts[int(index)]),
        clip_seconds=(controller.clip_seconds[int(index)],),
    )


def _require_limits(controller: RobotController, model: Model) -> None:
    for name, (low, high) in zip(controller.joint_names, controller.joint_limits, strict=True):
        real = model.joint_limits[name]
        if not np.allclose((low, high), real, rtol=0, atol=_SAME_LIMITS):
            raise InputError(
                f"This controller is for another robot: its {name} turns from {low:.3g} to "
                f"{high:.3g} rad, and a {model.name}'s from {real[0]:.3g} to {real[1]:.3g}. Train "
                f"on a model of the {model.name}."
            )
