"""What the control loop needs of a robot. Another maker's SDK is one subclass."""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np


@dataclasses.dataclass(frozen=True)
class Reading:
    """In SI units. None is not measured.

    The IMU's frame is the base's, with x forward, y left and z up, unless the controller has an
    `imu_quat` that turns it.
    """

    joint_pos: np.ndarray  # in the order of the robot's joint_names
    joint_vel: np.ndarray
    quaternion: np.ndarray  # w, x, y, z: from the IMU's frame to the world's
    gyro: np.ndarray
    buttons: frozenset[str] = frozenset()  # those held down: "start", "A", "select"...
    sticks: tuple[float, float, float] = (0, 0, 0)  # forward, left, turn left; -1 to 1
    # Those of the robot's signal_names. A "command" here takes the place of the sticks.
    signals: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    stale: frozenset[str] = frozenset()  # those of them that have stopped coming
    casing_celsius: np.ndarray | None = None  # of each motor
    winding_celsius: np.ndarray | None = None
    battery_percent: float | None = None
    has_remote: bool = True  # False while the remote is switched off or out of range

    @property
    def gravity(self) -> np.ndarray:
        """Projected gravity: the unit vector in the IMU's frame."""
        return project_gravity(self.quaternion)


def project_gravity(quaternion: Sequence[float] | np.ndarray) -> np.ndarray:
    w, x, y, z = np.asarray(quaternion) / np.linalg.norm(quaternion)
    return np.array([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1])


class MotorCommand(NamedTuple):
    """Each motor applies kp * (target - angle) + kd * (target speed - speed)."""

    targets: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    target_speeds: np.ndarray | None = None  # None is zeros. Only a wheel's is ever anything else.


class StandUp(NamedTuple):
    """What a robot needs to rise and to lie down, beyond the controller's own pose and gains."""

    waypoints: tuple[tuple[float, ...], ...] = ()  # poses on the way to the start pose
    least_kp: float = 0.0
    least_kd: float = 0.0
    # The first joints' angles to lie down with. The others go back to where they rose from.
    rest_pose: tuple[float, ...] = ()


class RobotInterface(abc.ABC):
    joint_names: Sequence[str]  # every motor, in the robot's own order
    signal_names: Sequence[str] = ()  # what its readings' `signals` hold
    stand_up = StandUp()
    is_simulated = False  # A simulated IMU may have no noise, and so stand still.
    # A robot with a controller of its own defines this method, to release that controller. It is
    # called once, before the first `drive`, when the readings are sound and a person has agreed.
    take_control: Callable[[], None] | None = None
    release_warning = "The robot's own controller will be released, and its motors will go limp."

    @abc.abstractmethod
    def read(self) -> Reading | None:
        """The newest reading, or None if none has come since the last call. It must not wait."""

    @abc.abstractmethod
    def drive(self, command: MotorCommand) -> None:
        """The watchdog's thread may call this too, but never during another call of it."""
