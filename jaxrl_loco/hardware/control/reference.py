"""The signal `reference` on a robot: from a clip or a live stream, blended with standing."""

import collections
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError

BLEND_SECONDS = 0.7
_BUFFER_SECONDS = 0.1  # for a stream's jitter, on top of the controller's look-ahead
_LONGEST_GAP = 0.25  # s between two poses
_LONGEST_LAG = 1.0  # s by which a stream may get ahead of the robot
_FASTEST = np.array([10.0, 20.0, 40.0])  # the base in m/s, its turn and a joint in rad/s
_SHORTEST_STEP = 0.02  # s. Between poses that are closer, noise would pass for a leap.
_KEPT_POSES = 4096
_LATEST_TIME = 30_000.0  # s, up to which the socket's float32 resolves 2 ms
_PAST_LIMITS = 0.5  # rad
_LOWEST_UPRIGHT, _LOWEST_START, _HIGHEST = 0.4, 0.5, 2.5  # of the base's standing height
_MOST_STARTING_TILT = 0.8  # rad


class ReferenceFormat(NamedTuple):
    times: tuple[float, ...]  # s from now
    standing: np.ndarray  # [7 + J]
    joint_limits: np.ndarray  # [J, 2]
    upright_only: bool = False  # The controller has never trained on the floor.

    def is_too_low(self, poses: np.ndarray) -> bool:
        return self.upright_only and poses[..., 2].min() < _LOWEST_UPRIGHT * self.standing[2]

    def can_start_from(self, pose: np.ndarray) -> bool:
        """A blend from standing into a pose that lies down would throw the robot to the floor."""
        is_upright = 1 - 2 * pose[4:6] @ pose[4:6] > math.cos(_MOST_STARTING_TILT)
        return bool(is_upright and pose[2] > _LOWEST_START * self.standing[2])


class PoseStream:
    """Timed poses: seconds, position, quaternion (w, x, y, z), and the export's joints."""

    def __init__(self, form: ReferenceFormat) -> None:
        self._form = form
        self._size = 1 + len(form.standing)
        self._rows: collections.deque[np.ndarray] = collections.deque(maxlen=_KEPT_POSES)

    def put(self, row: np.ndarray) -> None:
        is_sound = row.shape == (self._size,) and np.isfinite(row).all()
        if not (is_sound and abs(np.linalg.norm(row[4:8]) - 1) < 0.01):
            raise InputError(
                f"Send reference as {self._size} finite numbers: seconds, position, a unit "
                "quaternion (w, x, y, z), and the joints' angles."
            )
        if abs(row[0]) > _LATEST_TIME:
            raise InputError(
                f"reference has a time past {_LATEST_TIME:,.0f} s, which float32 holds too "
                "coarsely. Count the seconds from the stream's start."
            )
        excess = np.abs(row[8:] - row[8:].clip(*self._form.joint_limits.T))
        if excess.max() > _PAST_LIMITS or row[3] > _HIGHEST * self._form.standing[2]:
            raise InputError(
                "reference has a joint far past its limit, or a base far above the floor. Send "
                "radians in the export's joint order, and metres with z up."
            )
        self._rows.append(row.astype(float))

    def take(self) -> list[np.ndarray]:
        return [self._rows.popleft() for _ in range(len(self._rows))]


class Follower:
    """One run of a controller: it stands, blends into its motion, and blends back at its end.

    After a stream has stopped or leapt, it stays standing. Only a new follower moves again.
    """

    def __init__(
        self,
        form: ReferenceFormat,
        dt: float,
        source: np.ndarray | PoseStream,
        say: Callable[[str], None],
    ) -> None:
        """A clip is rows [T, 7 + J], a control period apart."""
        self.has_finished = False
        self._form, self._dt, self._say = form, dt, say
        self._stream = source if isinstance(source, PoseStream) else None
        self._share = 0.0
        self._is_leaving = False
        self._poses = np.empty((0, 1 + len(form.standing)))
        self._time = math.nan
        if isinstance(source, PoseStream):
            source.take()  # What came before it was started is old.
        else:
            self._poses = np.column_stack([dt * np.arange(len(source)), source])
            self._time = -BLEND_SECONDS

    def frames(self, must_stand: bool) -> np.ndarray:
        """Return this period's [K, 7 + J], in a frame under the reference that faces its way."""
        if self._stream and not self._is_leaving:
            self._listen(self._stream)
        self._is_leaving |= must_stand or (not self._stream and self._time > self._poses[-1, 0])
        self.has_finished = self._is_leaving and not self._share
        times, standing = np.array(self._form.times), self._form.standing
        if math.isnan(self._time) or self.has_finished:
            return np.tile(standing, (len(times), 1))

        rate = (-1 if self._is_leaving else 1) / BLEND_SECONDS
        shares = np.clip(self._share + rate * times, 0, 1)
        if self._share == 1:
            shares = np.where(times > 0, shares, 1)
        wanted = _from_own_heading(self._at(self._time + times), self._at(np.array([self._time])))
        frames = standing + (shares**2 * (3 - 2 * shares))[:, None] * (wanted - standing)
        frames[:, 3:7] /= np.linalg.norm(frames[:, 3:7], axis=1, keepdims=True)
        self._share = min(max(self._share + rate * self._dt, 0), 1)
        self._time += self._dt
        return frames

    def _listen(self, stream: PoseStream) -> None:
        """A live motion is played late, by as far as the controller looks ahead."""
        ahead = self._form.times[-1]
        for row in stream.take():
            if not len(self._poses):
                if not self._form.can_start_from(row[1:]):
                    return self._leave("The reference does not start upright, with z up.")
                self._time = row[0] - ahead - _BUFFER_SECONDS
            elif _is_leap(self._poses[-1], row):
                return self._leave("The reference has leapt, in its pose or its time.")
            if self._form.is_too_low(row[1:]):
                return self._leave("The reference goes down to the floor.")
            # Checked for each pose, since reading the whole of a burst would overrun the period.
            if row[0] - self._time - ahead > _LONGEST_LAG:
                return self._leave("The reference has come too fast.")
            recent = self._poses[self._poses[:, 0] >= self._time - _LONGEST_LAG]
            self._poses = np.vstack([recent, row])
        if len(self._poses) and self._poses[-1, 0] - self._time - ahead < -_BUFFER_SECONDS:
            self._leave("The reference has stopped.")
        return None

    def _leave(self, cause: str) -> None:
        self._is_leaving = True
        self._say(f"{cause} Coming to a stand. Press A to follow it again.")

    def _at(self, times: np.ndarray) -> np.ndarray:
        """Interpolate the poses. Past their ends, those are held."""
        stamps = self._poses[:, 0]
        after = np.minimum(np.searchsorted(stamps, times), len(stamps) - 1)
        early, late = self._poses[np.maximum(after - 1, 0)], self._poses[after]
        late[:, 4:8] *= np.where((early[:, 4:8] * late[:, 4:8]).sum(axis=1) < 0, -1, 1)[:, None]
        share = np.clip((times - early[:, 0]) / np.maximum(late[:, 0] - early[:, 0], 1e-9), 0, 1)
        return (early + share[:, None] * (late - early))[:, 1:]


def _is_leap(before: np.ndarray, after: np.ndarray) -> bool:
    seconds, change = after[0] - before[0], after - before
    turn = 2 * math.acos(min(abs(before[4:8] @ after[4:8]), 1))
    sizes = np.array([np.linalg.norm(change[1:4]), turn, np.abs(change[8:]).max()])
    is_too_fast = (sizes > _FASTEST * max(seconds, _SHORTEST_STEP)).any()
    return bool(not 0 < seconds <= _LONGEST_GAP or is_too_fast)


def _from_own_heading(frames: np.ndarray, now: np.ndarray) -> np.ndarray:
    half = -math.atan2(now[0, 6], now[0, 3])
    place = np.exp(2j * half) * ((frames[:, :2] - now[0, :2]) @ (1, 1j))
    w, x, y, z = frames[:, 3:7].T
    quat = math.cos(half) * frames[:, 3:7] + math.sin(half) * np.column_stack([-z, -y, x, w])
    quat *= np.where(quat[:, :1] < 0, -1, 1)
    return np.column_stack([place.real, place.imag, frames[:, 2], quat, frames[:, 7:]])
