"""The robot's side, in Python. It needs numpy, onnxruntime and the folder robot_runtime.

    python robot_loop.py [SECONDS] [--release]    # on a stand-in robot

Replace the insides of `Robot` with calls to your robot's SDK. Read README.txt first, and
robot_runtime/interface.py for all that a robot may report.

The stand-in's remote is the keyboard: type start to stand it up, A to run the controller or select
to damp, and then Enter.
"""

import argparse
import collections
import math
import os
import sys
import threading
from pathlib import Path

import numpy as np
from robot_runtime.controller import RobotController
from robot_runtime.errors import InputError, Interrupted, SafetyStop, printable
from robot_runtime.interface import MotorCommand, Reading, RobotInterface
from robot_runtime.loop import ControlLoop
from robot_runtime.onnx_file import OnnxFile


class Robot(RobotInterface):
    """This one numbers its motors backwards, and they reach any target at once."""

    signal_names = ("command",)

    def __init__(self, controller: RobotController) -> None:
        self.joint_names = controller.joint_names[::-1]
        self.position = controller.start_pose[::-1] + 0.1
        self._level = np.array(controller.imu_quat)
        self._reads = 0
        self._typed: collections.deque[str] = collections.deque()
        self._keyboard = threading.Thread(target=self._listen, daemon=True)

    def read(self) -> Reading | None:
        """None if the robot has sent nothing new: an old reading must not pass for a fresh one."""
        self._reads += 1
        return Reading(
            joint_pos=self.position,
            joint_vel=np.zeros_like(self.position),
            quaternion=self._level,  # w, x, y, z: from the IMU to the world
            gyro=np.full(3, 1e-6 * (self._reads % 2)),  # An IMU without noise counts as frozen.
            buttons=frozenset([self._typed.popleft()] if self._typed else ()),
            signals={"command": np.zeros(3)},  # See README.txt.
        )

    def drive(self, command: MotorCommand) -> None:
        self.position = np.where(command.kp > 0, command.targets, self.position)
        if self._keyboard.ident is None:  # Until now, the terminal may have been needed to ask.
            self._keyboard.start()

    def _listen(self) -> None:
        while typed := os.read(0, 1024):
            self._typed.extend(typed.decode(errors="replace").split())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("seconds", nargs="?", type=float, default=math.inf)
    parser.add_argument("--release", action="store_true", help="call take_control without asking")
    given = parser.parse_args()
    controller = RobotController.from_onnx(OnnxFile(Path(__file__).with_name("controller.onnx")))
    robot = Robot(controller)
    ControlLoop(robot, controller).run(given.seconds, given.release)
    for name, position in zip(robot.joint_names, robot.position, strict=True):
        print(f"{printable(name)} {position:.4f}")


if __name__ == "__main__":
    try:
        main()
    except (InputError, Interrupted, SafetyStop) as error:
        sys.exit(printable(error))
