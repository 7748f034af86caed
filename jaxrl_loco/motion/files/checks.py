"""Refusing frames that cannot be what the user meant: other units, axes or orders."""

import numpy as np
from scipy.spatial.transform import Rotation

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.kinematics import Kinematics, sampled
from jaxrl_loco.motion.files.orders import other_order, scalar_first

_LIMIT_MARGIN = 0.5  # rad
_LYING = 0.5  # of a leg's length: a base this low is not that of a standing robot


def check_numbers(rows: np.ndarray, kinematics: Kinematics) -> None:
    """What holds in any order of the joints and of the quaternion."""
    if not (sound := (np.abs(rows) < 1e9).all(axis=1)).all():
        raise InputError(f"has NaN or infinity in frame {sound.argmin() + 1}. Fix or cut that.")
    if len(rows) < 2:
        raise InputError("has fewer than two frames. Give a longer one.")
    lengths = np.linalg.norm(rows[:, 3:7], axis=1)
    if (wrong := np.abs(lengths - 1) > 0.1).any():
        raise InputError(
            f"has no unit quaternion in columns 4 to 7 of frame {wrong.argmax() + 1} (its length "
            f"is {lengths[wrong][0]:.3g}). Give the position, the quaternion, and then the joints."
        )
    sizes = np.abs(rows[:, 7:]).max(axis=0)
    wheels = (np.abs(kinematics.limits).max(axis=1) > 7).sum()
    if (sizes > 7).sum() > wheels:
        raise InputError(f"has a joint angle of {sizes.max():.3g}, so is in degrees. Give radians.")
    if (height := np.median(rows[:, 2])) > 10:
        raise InputError(
            f"has the base at a height of {height:.3g}. Give positions in metres, with z up."
        )


def check_up_axis(rows: np.ndarray, kinematics: Kinematics) -> None:
    """The up axis is the one along which the base stays a leg's reach above zero."""
    rows = rows[sampled(len(rows))]
    geoms = kinematics.geom_positions(rows[:, 7:])
    up = Rotation.from_quat(rows[:, 3:7], scalar_first=True).as_matrix()[:, 2]
    lowest = rows[:, 2] + np.einsum("tgi,ti->tg", geoms, up).min(axis=1)
    # [T, 3]: the feet's height, if that axis were up and the robot upright.
    feet = rows[:, :3] + geoms[..., 2].min(axis=1, keepdims=True)
    lowest /= kinematics.leg_length
    feet /= kinematics.leg_length

    off_floor = np.median(np.abs(feet), axis=0)
    if min(off_floor[2], np.median(np.abs(lowest))) < 0.2:
        return
    is_sunk = np.median(lowest) < -0.5
    for axis in (1, 0):
        is_steadier = feet[:, axis].std() <= feet[:, 2].std() + 1e-3
        is_lying = np.median(np.abs(up[:, 2])) < 0.5
        if off_floor[axis] < 0.15 and (is_sunk or is_steadier or is_lying):
            raise InputError(
                f"has the base's height along {'xy'[axis]}, so its up axis is {'xy'[axis]}. Turn "
                "its positions and quaternions so that z is up."
            )
    if is_sunk:
        raise InputError(
            f"has the base at z = {np.median(rows[:, 2]):.2f} m, with the robot in the floor. Make "
            "z the up axis, and measure it from the floor."
        )


def check_upright(
    rows: np.ndarray, quaternions: np.ndarray, order: str, kinematics: Kinematics
) -> None:
    """A robot may lie down, but only on the floor. `quaternions` are as the file has them."""
    some = rows[sampled(len(rows))]
    if np.median(some[:, 2]) < _LYING * kinematics.leg_length:
        return
    other = other_order(order)
    uprightness = _uprightness(quaternions, order)
    if _uprightness(quaternions, other) > max(uprightness + 0.1, 0.8):
        raise InputError(
            f"has the robot on its side or head when its quaternions are read as {order}, and "
            f"upright as {other}. Set task.clip.quaternion_order={other}."
        )
    if (
        abs(uprightness) < 0.3
        and kinematics.lowest_points(some).min() > 0.25 * kinematics.leg_length
    ):
        raise InputError(
            "has the robot lying in the air throughout, so its base has other axes. Turn its "
            "quaternions so that the base's x is forward and its z is up."
        )


def check_limits(angles: np.ndarray, kinematics: Kinematics) -> None:
    excess = np.abs(angles - angles.clip(*kinematics.limits.T))
    for joint in np.flatnonzero((excess > _LIMIT_MARGIN).mean(axis=0) > 0.05):
        low, high = kinematics.limits[joint]
        raise InputError(
            f"takes {kinematics.robot.joint_names[joint]} far past its limits ({low:.3g} to "
            f"{high:.3g} rad). Give the joints in the order of robot.joint_names, name them in a "
            "header, or set task.clip.joint_order."
        )


def _uprightness(quaternions: np.ndarray, order: str) -> float:
    """The mean cosine of the tilt."""
    return 1 - 2 * np.square(scalar_first(quaternions, order)[:, 1:3]).sum(axis=1).mean()
