"""A clip as named arrays, in the layouts that other projects write."""

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files import columns
from jaxrl_loco.motion.files.archives import NamedArrays
from jaxrl_loco.motion.files.frames import BodyPositions, Clock, Frames, wrong_width
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.files.names import (
    find_base,
    find_joints,
    listed,
    meaningful,
    words,
)
from jaxrl_loco.motion.files.timing import rate_of
from jaxrl_loco.tables import TIME

# Patterns of names, in lower case and without separators.
_POSITION = "(base|root)(pos|positions?|trans|transoffset|translations?)w?"
_QUATERNION = "(base|root)(quat|quaternions?|rot|rotations?|orientations?)w?(wxyz|xyzw)?"
_ANGLES = "(joint|dof)(pos|positions?|angles?)|dof"
_JOINT_NAMES = "(joint|dof)names?"
_BODY_POSITIONS = "bodyposw?|bodypositions|xpos"
_BODY_QUATERNIONS = "bodyquatw?|bodyrotations|xquat"
_BODY_NAMES = "(body|link)names?|linkbodylist"


def from_arrays(kind: str, arrays: NamedArrays, kinematics: Kinematics) -> Frames:
    joint_names = kinematics.robot.joint_names
    base_name = kinematics.body_names[0]
    names = arrays.names(_JOINT_NAMES)
    layout, rows, order = _read_poses(arrays, len(names) or len(joint_names), base_name)
    rows, notices = _without_object(rows, len(names) or len(joint_names))
    if not names:
        rows = _without_amp_columns(rows, kinematics, notices)
    if len(names) == rows.shape[1] - 6:  # The base's free joint is named too.
        names = names[1:]
    if names and len(names) != rows.shape[1] - 7:
        raise InputError(
            f"names {len(names)} joints, and has angles for {rows.shape[1] - 7}. Name each once."
        )
    if places := find_joints(joint_names, names):
        rows = np.hstack([rows[:, :7], rows[:, 7:][:, places]])
        if others := [name for index, name in enumerate(names) if index not in places]:
            notices.append(
                f"has joints that the robot lacks, which are left out: {listed(others)}."
            )
    if rows.shape[1] != 7 + len(joint_names):
        raise wrong_width(f"{rows.shape[1]} numbers a frame", len(joint_names))
    return Frames(
        layout=f"{kind} of {layout}",
        rows=rows,
        quaternion_order=order,
        clock=_read_clock(arrays, len(rows)),
        is_named=bool(places),
        foreign_names=() if places else meaningful(names),
        may_be_breadth_first=_is_as_isaac_lab_writes(arrays),
        bodies=_read_bodies(arrays, len(rows)),
        notices=notices,
    )


def _read_poses(arrays: NamedArrays, joints: int, base_name: str) -> tuple[str, np.ndarray, str]:
    """The arrays' names, the rows, and their quaternions' order."""
    if name := arrays.find(_ANGLES):
        angles = arrays.numbers(name, None, None)
        if angles.shape[1] == 7 + joints:
            return f"{name} with the base", angles, "wxyz"
        if base := _read_base(arrays, len(angles), base_name):
            source, pose, order = base
            return f"{source} and {name}", np.hstack([pose, angles]), order
    if name := arrays.find("qpos"):
        return name, arrays.numbers(name, None, None), "wxyz"
    tables = [name for name, x in arrays.all.items() if x.ndim == 2]
    if len(tables) == 1 and not arrays.find(_ANGLES):
        return "one table", arrays.numbers(tables[0], None, None), "xyzw"
    raise InputError(
        "needs `qpos`, or else `base_pos`, `base_quat` and `joint_pos`, and has "
        f"{listed(list(arrays.all)) or 'no arrays'}. Add them."
    )


def _read_base(
    arrays: NamedArrays, count: int, base_name: str
) -> tuple[str, np.ndarray, str] | None:
    """Where it was found, its poses [T, 7], and their quaternions' order."""
    position = arrays.find(_POSITION)
    quaternion = arrays.find(_QUATERNION)
    if position and quaternion:
        parts = [arrays.numbers(position, count, 3), arrays.numbers(quaternion, count, 4)]
        is_scalar_first = words(quaternion)[-1] in ("w", "wxyz")  # Isaac Lab's names end in _w.
        return f"{position}, {quaternion}", np.hstack(parts), "wxyz" if is_scalar_first else "xyzw"

    position = arrays.find(_BODY_POSITIONS)
    quaternion = arrays.find(_BODY_QUATERNIONS)
    if not (position and quaternion):
        return None
    pos = arrays.numbers(position, count, None, 3)
    quat = arrays.numbers(quaternion, count, pos.shape[1], 4)
    names = _body_names(arrays, pos)
    # MuJoCo's first body is the world, which stays at the origin.
    base = find_base(base_name, names) if names else int(pos.any(axis=(0, 2)).argmax())
    source = f"{position} ({names[base] if names else f'body {base}'} as the base)"
    return source, np.hstack([pos[:, base], quat[:, base]]), "wxyz"


def _without_object(rows: np.ndarray, joints: int) -> tuple[np.ndarray, list[str]]:
    """A scene's qpos may end with the pose of something that the robot carries."""
    if rows.shape[1] == 14 + joints and np.allclose(np.square(rows[:, -4:]).sum(1), 1, atol=0.01):
        return rows[:, :-7], ["ends each frame with an object's pose, which is left out."]
    return rows, []


def _without_amp_columns(
    rows: np.ndarray, kinematics: Kinematics, notices: list[str]
) -> np.ndarray:
    """AMP's data sets go on with the toes' places, the base's and joints' speeds, and the toes'.

    Their legs are in the order of their toes, which need not be the robot's.
    """
    robot = kinematics.robot
    joints, feet = len(robot.joint_names), len(robot.feet)
    widths = 7 + joints + np.cumsum([3 * feet, 6 + joints, 3 * feet])
    if rows.shape[1] not in widths or not len(rows):
        return rows
    poses = rows[:, : 7 + joints]
    toes = rows[:, 7 + joints : widths[0]].reshape(-1, feet, 3).mean(axis=0)
    apart = np.linalg.norm(kinematics.feet_at_home()[:, None, :2] - toes[:, :2], axis=-1)
    legs = apart.argmin(axis=1)
    is_leg_by_leg = np.array_equal(robot.joint_feet, np.repeat(range(feet), joints // feet))
    if sorted(legs) != list(range(feet)) or not is_leg_by_leg:
        if rows.shape[1] == widths[0]:  # That may as well be another robot's joints.
            return rows
        notices.append("has toes that do not show its legs' order, so the robot's is assumed.")
        return poses
    angles = poses[:, 7:].reshape(len(rows), feet, -1)[:, legs]
    return np.hstack([poses[:, :7], angles.reshape(len(rows), -1)])


def _body_names(arrays: NamedArrays, pos: np.ndarray) -> list[str]:
    names = arrays.names(_BODY_NAMES)
    if len(names) == pos.shape[1] - 1 and not pos[:, 0].any():
        names = ["world", *names]
    if names and len(names) != pos.shape[1]:
        raise InputError(
            f"names {len(names)} bodies, and has positions for {pos.shape[1]}. Name each once."
        )
    return names


def _read_bodies(arrays: NamedArrays, count: int) -> BodyPositions | None:
    in_world = arrays.find(_BODY_POSITIONS)
    if not (name := in_world or arrays.find("localbodypos")):
        return None
    pos = arrays.numbers(name, count, None, 3)
    return BodyPositions(pos, _body_names(arrays, pos), bool(in_world))


def _is_as_isaac_lab_writes(arrays: NamedArrays) -> bool:
    """With bodies, of which the world is not one."""
    name = arrays.find(_BODY_POSITIONS)
    return bool(name) and arrays.all[name].ndim == 3 and bool(arrays.all[name][:, 0].any())


def _read_clock(arrays: NamedArrays, count: int) -> Clock:
    def series(pattern: str) -> np.ndarray | None:
        name = arrays.find(pattern)
        is_series = name and arrays.all[name].shape == (count,)
        return arrays.numbers(name, count) if is_series else None

    rate = None
    if name := arrays.find(columns.RATE):
        rate = arrays.number(name)
    elif name := arrays.find(columns.PERIOD):
        rate = rate_of(arrays.number(name))
    return Clock(rate, series(TIME), series(columns.FRAME_NUMBER))
