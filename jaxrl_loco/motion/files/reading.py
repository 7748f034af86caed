"""From a file of any layout to checked poses of the robot."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files import checks
from jaxrl_loco.motion.files.archives import archive_kind, read_archive
from jaxrl_loco.motion.files.arrays import from_arrays
from jaxrl_loco.motion.files.frames import Frames
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.files.orders import find_orders, scalar_first
from jaxrl_loco.motion.files.repairs import unwrap_angles
from jaxrl_loco.motion.files.text import from_text
from jaxrl_loco.motion.files.timing import Timing, find_timing
from jaxrl_loco.tables import read_bytes


class Poses(NamedTuple):
    rows: np.ndarray  # [T, 7 + J]: position, quaternion (w, x, y, z), the robot's joint angles
    timing: Timing
    description: str
    notices: list[str]


@np.errstate(all="ignore")  # Infinities get a message of their own.
def read_poses(
    path: Path, kinematics: Kinematics, fps: float | None, quaternion_order: str, joint_order: str
) -> Poses:
    frames = _read_frames(path, kinematics)
    checks.check_numbers(frames.rows, kinematics)
    timing = find_timing(frames.clock, len(frames.rows), path.stem, fps)
    orders = find_orders(frames, kinematics, quaternion_order, joint_order)

    position, quaternion, angles = np.split(frames.rows, [3, 7], axis=1)
    angles = unwrap_angles(angles[:, orders.joints], kinematics.limits)
    rows = np.hstack([position, scalar_first(quaternion, orders.quaternion), angles])
    checks.check_up_axis(rows, kinematics)
    if not (orders.is_checked and frames.bodies and frames.bodies.in_world):
        checks.check_upright(rows, quaternion, orders.quaternion, kinematics)
    checks.check_limits(angles, kinematics)

    notices = [*frames.notices, *orders.notices]
    if timing.source == "assumed":
        notices.append(
            f"does not give its rate, so {timing.rate:g} frames a second is assumed. If that is "
            "wrong, set task.clip.fps."
        )
    description = (
        f"{frames.layout}, {orders.quaternion}, {orders.description}; "
        f"{len(rows)} frames at {timing.rate:.4g} Hz ({timing.source})"
    )
    return Poses(rows, timing, description, notices)


def _read_frames(path: Path, kinematics: Kinematics) -> Frames:
    content = read_bytes(path)
    if content.startswith(b"version https://git-lfs"):
        raise InputError("is a Git LFS pointer, not the clip. In its repository, run: git lfs pull")
    if kind := archive_kind(content, path.suffix):
        return from_arrays(kind, read_archive(content, kind), kinematics)
    return from_text(content, kinematics.robot.joint_names)
