"""Mending what retargeting leaves in a clip: wrapped angles, glitches and a drifting floor."""

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.files.timing import Timing, resample

# A jump passes both a size and a speed: the base's shift in leg lengths, its turn, and a joint's.
_JUMP_SIZES = np.array([0.3, 1.0, 1.4])
_JUMP_SPEEDS = np.array([20.0, 30.0, 40.0])
_LONGEST_GLITCH = 3  # frames
_PAST_LIMITS = 0.01  # rad
_FLOOR_SECONDS = 2.0  # No leap fills most of this.
_FLOOR_PERCENTILE = 20
_LEAST_DRIFT, _MOST_DRIFT = 0.07, 0.3  # leg lengths


def unwrap_angles(angles: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Undo whole turns: into a joint's range, or for a joint with none, between its frames."""
    low, high = limits.T.astype(float)
    turned = angles - 2 * np.pi * np.round((angles - (low + high) / 2) / (2 * np.pi))
    angles = np.where((low - 0.1 <= turned) & (turned <= high + 0.1), turned, angles)
    return np.where(high - low >= 2 * np.pi - 0.2, np.unwrap(angles, axis=0), angles)


def mended_stretch(
    rows: np.ndarray, timing: Timing, times: np.ndarray, kinematics: Kinematics
) -> tuple[np.ndarray, list[str]]:
    """Returns the poses at these times, and a notice of each repair."""
    notices: list[str] = []
    rows = _without_glitches(rows, timing, times, kinematics, notices)
    rows = resample(rows, timing, times)
    _clip_to_limits(rows[:, 7:], kinematics, notices)
    _level_floor(rows, times, kinematics, notices)
    return rows, notices


def _without_glitches(
    rows: np.ndarray, timing: Timing, times: np.ndarray, kinematics: Kinematics, notices: list[str]
) -> np.ndarray:
    """A few frames that jump away and back, or that end the clip in a jump, are interpolated."""

    def jumps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Returns [N, 3]: whether the base shifts, the base turns, or a joint jumps."""
        a, b = rows[before], rows[after]
        lengths = np.linalg.norm(a[:, 3:7], axis=1) * np.linalg.norm(b[:, 3:7], axis=1)
        turn = 2 * np.arccos(np.minimum(np.abs((a * b)[:, 3:7].sum(axis=1)) / lengths, 1))
        shift = np.linalg.norm((b - a)[:, :3], axis=1) / kinematics.leg_length
        sizes = np.column_stack([shift, turn, np.abs(b - a)[:, 7:].max(axis=1)])
        seconds = timing.times[before + 1] - timing.times[before]
        return sizes > np.maximum(_JUMP_SIZES, _JUMP_SPEEDS * seconds[:, None])

    frames = np.arange(len(rows))
    is_within = (timing.times[1:] > times[0] + 1e-3) & (timing.times[:-1] < times[-1] - 1e-3)
    found = jumps(frames[:-1], frames[1:]) & is_within[:, None]
    is_kept = np.ones(len(rows), bool)
    for frame in np.flatnonzero(found.any(axis=1)):
        if not is_kept[frame]:
            continue
        later = frames[frame + 2 : frame + 2 + _LONGEST_GLITCH]
        returns = later[~jumps(np.full_like(later, frame), later).any(axis=1)]
        when = f"{timing.times[frame + 1]:.3f} s"
        if len(returns):
            is_kept[frame + 1 : returns[0]] = False
        elif frame in (0, len(rows) - 2) and len(rows) > 3:
            is_kept[-1 if frame else 0] = False
        elif found[frame, :2].any():
            raise InputError(
                f"has the base jump at {when}, as if two takes were joined. Keep to one side with "
                "task.clip.start_seconds or end_seconds, or check task.clip.fps."
            )
        elif not notices:
            notices.append(f"has a joint jump at {when}, which the robot will follow late.")
    if is_kept.all():
        return rows
    notices.append(
        f"has {np.count_nonzero(~is_kept)} frame(s) far from their neighbours, which are "
        f"interpolated. The first is at {timing.times[is_kept.argmin()]:.3f} s."
    )
    kept = timing.times[is_kept]
    return resample(
        rows[is_kept], timing._replace(times=kept), timing.times.clip(kept[0], kept[-1])
    )


def _clip_to_limits(angles: np.ndarray, kinematics: Kinematics, notices: list[str]) -> None:
    """No episode can start past a limit, and no reward be earned there."""
    within = angles.clip(*kinematics.limits.T)
    excess = np.abs(angles - within).max(axis=0)
    if excess.max() > _PAST_LIMITS:
        name = kinematics.robot.joint_names[excess.argmax()]
        notices.append(f"takes {name} {excess.max():.2f} rad past its limit, where it is held.")
        angles[:] = within


def _level_floor(
    rows: np.ndarray, times: np.ndarray, kinematics: Kinematics, notices: list[str]
) -> None:
    """A motion taken from video often rises or sinks as it goes."""
    from scipy import ndimage  # Slow to import, and only a clip's file needs it.

    stride = max(1, round(0.04 / (times[1] - times[0])))
    some = times[::stride]
    if some[-1] - some[0] < _FLOOR_SECONDS:
        return
    window = round(_FLOOR_SECONDS / (some[1] - some[0])) | 1
    lowest = kinematics.lowest_points(rows[::stride])
    floor = ndimage.percentile_filter(lowest, _FLOOR_PERCENTILE, window)
    drift = np.ptp(floor)
    if drift > _MOST_DRIFT * kinematics.leg_length:
        raise InputError(
            f"stands {drift:.2f} m higher at {some[floor.argmax()]:.1f} s than at "
            f"{some[floor.argmin()]:.1f} s, and training's floor is flat. Keep to one level with "
            "task.clip.start_seconds and end_seconds."
        )
    if drift > _LEAST_DRIFT * kinematics.leg_length:
        notices.append(f"has a floor that drifts by {100 * drift:.0f} cm, which is levelled.")
        rows[:, 2] -= np.interp(times, some, ndimage.uniform_filter1d(floor, window // 2 | 1))
