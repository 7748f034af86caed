"""The controllers that a robot can switch among, and the hand-over from one to the next."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import MotorCommand, Reading, RobotInterface
from jaxrl_loco.hardware.control.reference import Follower

BLEND_SECONDS = 0.3


class Repertoire(NamedTuple):
    """Besides the main controller."""

    get_up: RobotController | None = None
    skills: Mapping[str, RobotController] = {}  # by button

    def matched_to(self, robot: RobotInterface, main: RobotController) -> "Repertoire":
        """Put the joints in the robot's order, and share the main controller's speed limit."""

        def matched(other: RobotController) -> RobotController:
            if not np.isclose(other.control_dt, main.control_dt):
                raise InputError(
                    f"The controllers' periods differ: {main.control_dt:g} and "
                    f"{other.control_dt:g} s. Train them with the same task.control_dt."
                )
            return dataclasses.replace(other.matched_to(robot), max_speed=main.max_speed)

        return Repertoire(
            matched(self.get_up) if self.get_up else None,
            {button: matched(skill) for button, skill in self.skills.items()},
        )


class ActiveController:
    """A controller at work. For a moment, the one before it runs on beside it and fades out."""

    def __init__(
        self,
        controller: RobotController,
        before: "ActiveController | None" = None,
        say: Callable[[str], None] = print,
        only_stands: bool = False,
    ) -> None:
        """With `only_stands`, one that takes a reference does not start its motion."""
        self.controller = controller
        self._only_stands = only_stands
        self._before = before
        self._memory = np.zeros(controller.state_size, np.float32)
        self._steps = 0
        self._follower = None
        if controller.reference and controller.motion is not None:
            self._follower = Follower(
                controller.reference, controller.control_dt, controller.motion, say
            )

    @property
    def has_finished(self) -> bool:
        """It has followed its motion, and come back to a stand."""
        return bool(self._follower and self._follower.has_finished)

    def command(self, reading: Reading, must_stand: bool) -> MotorCommand:
        controller = self.controller
        signals = controller.signals_of(reading, must_stand)
        if self._follower:
            frames = self._follower.frames(must_stand or self._only_stands)
            signals = {**signals, "reference": frames.astype(np.float32)}
        self._memory, targets = controller.step(self._memory, signals)
        self._steps += 1
        own = np.array([targets, controller.kp, controller.kd])
        share = self._steps * controller.control_dt / BLEND_SECONDS
        if self._before and share < 1:
            fading = self._before.command(reading, must_stand)
            own = share * own + (1 - share) * np.array(fading[:3])
        else:
            self._before = None
        targets, kp, kd = own
        speeds = np.where(controller.is_wheel, targets, 0) if controller.wheels else None
        return MotorCommand(targets, kp, kd, speeds)
