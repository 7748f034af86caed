"""The controllers that a robot can switch among, and the hand-over from one to the next."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import MotorCommand, Reading, RobotInterface

BLEND_SECONDS = 0.3


class Repertoire(NamedTuple):
    """Besides the main controller."""

    get_up: RobotController | None = None
    skills: Mapping[str, RobotController] = {}  # by button

    def matched_to(self, robot: RobotInterface, control_dt: float) -> "Repertoire":
        for other in filter(None, (self.get_up, *self.skills.values())):
            if not np.isclose(other.control_dt, control_dt):
                raise InputError(
                    f"The controllers' periods differ: {control_dt:g} and {other.control_dt:g} s. "
                    "Train them with the same task.control_dt."
                )
        return Repertoire(
            self.get_up.matched_to(robot) if self.get_up else None,
            {button: skill.matched_to(robot) for button, skill in self.skills.items()},
        )


class ActiveController:
    """A controller at work. For a moment, the one before it runs on beside it and fades out."""

    def __init__(
        self, controller: RobotController, before: "ActiveController | None" = None
    ) -> None:
        self.controller = controller
        self._before = before
        self._memory = np.zeros(controller.state_size, np.float32)
        self._steps = 0

    def command(self, reading: Reading) -> MotorCommand:
        controller = self.controller
        self._memory, targets = controller.step(self._memory, controller.signals_of(reading))
        self._steps += 1
        own = np.array([targets, controller.kp, controller.kd])
        share = self._steps * controller.control_dt / BLEND_SECONDS
        if self._before and share < 1:
            own = share * own + (1 - share) * np.array(self._before.command(reading)[:3])
        else:
            self._before = None
        targets, kp, kd = own
        speeds = np.where(controller.is_wheel, targets, 0) if controller.wheels else None
        return MotorCommand(targets, kp, kd, speeds)
