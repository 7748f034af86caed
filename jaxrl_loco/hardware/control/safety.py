"""The readings which show that control is lost, so that the motors must be damped at once."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import Reading

DAMPING_KD = 8.0  # N m s/rad, as in Unitree's examples
TIMEOUT_PERIODS = 2.5  # So the third period without news is one too many.
MAX_TILT = 0.8  # rad
MAX_GYRO = 35.0  # rad/s, the range of a usual IMU
MAX_JOINT_SPEED = 60.0  # rad/s, twice a leg motor's top speed
MAX_QUATERNION_ERROR = 0.1  # in its length
LIMIT_MARGIN = 0.3  # rad. Real stops lie a little beyond a model's limits.
STUCK_TRAVEL = 0.2  # rad. No joint ignores such a change of target, to the last bit.
TURNING = 0.5  # rad/s. No orientation stays the same at such a rate, to the last bit.
AT_REST = 1e-6  # rad/s


class Limits(NamedTuple):
    timeout: float  # s for which readings may be stale or frozen, or the loop late
    max_tilt: float = MAX_TILT


class Monitor:
    """Give it every period's reading, with a controller whose joints are in the robot's order."""

    def __init__(self, controller: RobotController, limits: Limits, is_simulated: bool) -> None:
        self._controller = controller
        self._limits = limits
        self._is_simulated = is_simulated
        self._has_imu = not {"gyro", "gravity"}.isdisjoint(controller.signal_sizes)
        self._heard_at = -math.inf
        self._fault: str | None = None
        self._imu = _Stillness()
        self._orientation = _Stillness()
        self._joints = _Stillness()
        self._targets_then = np.full(len(controller.joint_names), np.nan)

    def fault(self, reading: Reading | None, targets: np.ndarray | None, now: float) -> str | None:
        """What is wrong, if anything. `targets` are those being held, or None in damping."""
        if reading is not None:
            self._heard_at = now
            self._fault = next(self._faults(reading, targets, now), None)
        elif now - self._heard_at > self._limits.timeout:
            return "the robot's readings have stopped coming"
        return self._fault

    def _faults(self, reading: Reading, targets: np.ndarray | None, now: float) -> Iterator[str]:
        """Each rule may take for granted that those before it have passed."""
        yield from _not_finite(reading)
        yield from self._impossible_joints(reading)
        if self._has_imu:
            yield from self._imu_faults(reading, now)
        yield from self._frozen_joints(reading, targets, now)

    def _impossible_joints(self, reading: Reading) -> Iterator[str]:
        angles = reading.joint_pos
        speeds = reading.joint_vel
        if not angles.any():
            yield "every encoder reads zero"
        low, high = self._controller.joint_limits.T
        for name, angle in self._where(
            angles, np.maximum(low - angles, angles - high) > LIMIT_MARGIN
        ):
            yield f"{name} reads {angle:.3g} rad, far beyond its limits"
        for name, speed in self._where(speeds, np.abs(speeds) > MAX_JOINT_SPEED):
            yield f"{name} reads an impossible {speed:.3g} rad/s"

    def _imu_faults(self, reading: Reading, now: float) -> Iterator[str]:
        length = np.linalg.norm(reading.quaternion)
        if abs(length - 1) > MAX_QUATERNION_ERROR:
            yield f"the IMU is dead: its quaternion has a length of {length:.3g}"
        rate = np.abs(reading.gyro).max()
        if rate > MAX_GYRO:
            yield f"the gyro reads an impossible {rate:.3g} rad/s"
        if self._controller.tilt(reading) > self._limits.max_tilt:
            yield f"the robot has tilted by over {self._limits.max_tilt:g} rad"
        still = self._imu.seconds(np.append(reading.quaternion, reading.gyro), now)
        if still > self._limits.timeout and (rate > AT_REST or not self._is_simulated):
            yield "the IMU's readings are frozen"
        is_turning = rate > TURNING
        unturned = self._orientation.seconds(np.append(reading.quaternion, is_turning), now)
        if is_turning and unturned > self._limits.timeout:
            yield "the IMU's orientation is frozen, though its gyro turns"

    def _frozen_joints(
        self, reading: Reading, targets: np.ndarray | None, now: float
    ) -> Iterator[str]:
        still = self._joints.seconds(np.stack([reading.joint_pos, reading.joint_vel]), now)
        is_still = still > self._limits.timeout
        if is_still.all() and np.abs(reading.joint_vel).max() > AT_REST:
            yield "the encoders' readings are frozen"

        held = np.full_like(self._targets_then, np.nan) if targets is None else targets
        is_new = (still == 0) | np.isnan(self._targets_then + held)
        self._targets_then = np.where(is_new, held, self._targets_then)
        travel = np.abs(held - self._targets_then)
        for name, _ in self._where(travel, is_still & (travel > STUCK_TRAVEL)):
            yield f"the reading of {name} is frozen, though its target has moved"

    def _where(self, values: np.ndarray, mask: np.ndarray) -> list[tuple[str, float]]:
        return [(self._controller.joint_names[i], values[i]) for i in np.flatnonzero(mask)]


class _Stillness:
    """For how long each column of some readings has been the same to the last bit."""

    def __init__(self) -> None:
        self._values = np.array(np.nan)
        self._changed_at = np.array(0.0)

    def seconds(self, values: np.ndarray, now: float) -> np.ndarray:
        self._changed_at = np.where((values != self._values).any(axis=0), now, self._changed_at)
        self._values = values
        return now - self._changed_at


def _not_finite(reading: Reading) -> Iterator[str]:
    measured = vars(reading) | dict(reading.signals)
    for name, value in measured.items():
        if (
            name not in ("buttons", "signals", "stale")
            and value is not None
            and not np.isfinite(value).all()
        ):
            yield f"the reading of {name} is not finite"
