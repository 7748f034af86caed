"""The robot's states, the buttons that move it between them, and the motor command in each."""

import enum
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import SafetyStop
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import MotorCommand, Reading, StandUp
from jaxrl_loco.hardware.control.repertoire import ActiveController, Repertoire

STAND_SECONDS = 2.0
GET_UP_SECONDS = 8.0  # after which it gives up
_UP_SECONDS = 0.5  # for which a robot that has got up must be level, and near its pose
_UP_TILT = 0.25  # rad
_NEAR_POSE = 0.5  # rad, in every joint
_CENTRED = 0.1  # of a stick's travel


class State(enum.Enum):
    PASSIVE = "Passive. Press start to stand up."
    STANDING_UP = "Standing up."
    STANDING = "Standing. Press A to run the controller, or select to damp."
    RUNNING = "Running the controller. Press select to damp."
    DAMPING = "Damping, because select was pressed. Press start to stand up again."
    FALLEN = "Damping, because it has fallen. Stand clear, and press start for it to get up."
    GETTING_UP = "Getting up. Press select to damp."


_DRIVEN = (State.RUNNING, State.GETTING_UP)


def damping(controller: RobotController) -> MotorCommand:
    return MotorCommand(controller.start_pose, np.zeros_like(controller.kp), controller.damping_kd)


class StateMachine:
    """Step it once a control period. With a get-up controller, a tilt is its to answer."""

    def __init__(
        self,
        controller: RobotController,
        repertoire: Repertoire,
        stand_up: StandUp,
        max_tilt: float,
        say: Callable[[str], None],
    ) -> None:
        self._controller = controller
        self._repertoire = repertoire
        self._max_tilt = max_tilt
        self._active = ActiveController(controller)
        self._down_at = 0.0
        self._fell_running = False
        self._stand_up = stand_up
        self._say = say
        self._held: frozenset[str] | None = None
        self._fault: str | None = None
        self._path = np.empty(0)
        self._enter(State.PASSIVE)

    @property
    def has_finished(self) -> bool:
        return self._is_running(self._controller) and self._seconds >= self._controller.seconds

    def step(self, reading: Reading, fault: str | None) -> MotorCommand:
        """A fault raises a `SafetyStop`, unless the motors are limp. Then it keeps them so."""
        if fault and not self._is_limp:
            raise SafetyStop(fault)
        if fault != self._fault and not (fault and self._fault):
            self._say(f"Not ready: {fault}." if fault else "Ready again.")
        self._fault = fault
        self._obey(reading)
        command = self._command(reading)
        self._steps += 1
        if not np.isfinite(command.targets).all():
            raise SafetyStop("the controller gave a target that is not finite")
        return command._replace(targets=np.clip(command.targets, *self._controller.joint_limits.T))

    @property
    def _is_limp(self) -> bool:
        return self.state in (State.PASSIVE, State.DAMPING, State.FALLEN)

    @property
    def _seconds(self) -> float:
        return self._steps * self._controller.control_dt

    def _is_running(self, controller: RobotController) -> bool:
        return self.state is State.RUNNING and self._active.controller is controller

    def _has_fallen(self, reading: Reading) -> bool:
        return bool(self._repertoire.get_up) and self._controller.tilt(reading) > self._max_tilt

    def _enter(self, state: State, message: str = "") -> None:
        self.state = state
        self._steps = 0
        self._say(message or state.value)

    def _hand_to(self, controller: RobotController, state: State, message: str = "") -> None:
        self._active = ActiveController(controller, self._active if self.state in _DRIVEN else None)
        self._enter(state, message)

    def _obey(self, reading: Reading) -> None:
        """A button that was down from the first has not been pressed."""
        pressed = frozenset() if self._held is None else reading.buttons - self._held
        self._held = reading.buttons
        if "select" in reading.buttons:
            self._fell_running = False
            if not self._is_limp:
                self._enter(State.DAMPING)
        elif self._is_limp:
            if "start" in pressed:
                self._rise(reading)
        elif self.state is State.GETTING_UP:
            self._watch_it_get_up(reading)
        elif self._has_fallen(reading):
            self._fell_running = self.state is State.RUNNING
            self._enter(State.FALLEN)
        elif self.state is State.STANDING_UP and self._seconds >= STAND_SECONDS:
            self._enter(State.STANDING)
        elif self.state is State.STANDING and "A" in pressed:
            self._hand_to(self._controller, State.RUNNING)
        elif self.state is State.RUNNING:
            self._switch(pressed, reading)

    def _rise(self, reading: Reading) -> None:
        if self._fault:
            self._say(f"It cannot stand up: {self._fault}.")
        elif self._repertoire.get_up and self._has_fallen(reading):
            self._down_at = 0.0
            self._hand_to(self._repertoire.get_up, State.GETTING_UP)
        else:
            self._stand_through(reading.joint_pos, *self._stand_up.waypoints)

    def _stand_through(self, *poses: ArrayLike) -> None:
        self._path = np.array([*poses, self._controller.start_pose])
        self._enter(State.STANDING_UP)

    def _watch_it_get_up(self, reading: Reading) -> None:
        """Only a robot that fell while running goes on running."""
        get_up = self._active.controller
        if get_up.tilt(reading) > _UP_TILT or not _is_near_start(get_up, reading):
            self._down_at = self._seconds
        is_up = self._seconds - self._down_at >= _UP_SECONDS
        if is_up and self._fell_running:
            self._hand_to(self._controller, State.RUNNING)
        elif is_up:
            self._stand_through(reading.joint_pos)
        elif self._seconds >= GET_UP_SECONDS:
            self._enter(State.FALLEN, "It could not get up, and is damping. Start tries again.")

    def _switch(self, pressed: frozenset[str], reading: Reading) -> None:
        """A skill starts from the main controller, and hands back to it."""
        if not self._is_running(self._controller):
            if "A" in pressed or self._seconds >= self._active.controller.seconds:
                self._hand_to(self._controller, State.RUNNING)
        elif button := min(pressed & self._repertoire.skills.keys(), default=None):
            skill = self._repertoire.skills[button]
            if np.abs(reading.sticks).max() > _CENTRED or not _is_near_start(skill, reading):
                self._say(f"{button} needs the sticks centred, and the robot near its start pose.")
                return
            message = f"Running the skill on {button}. Press A to end it, or select to damp."
            self._hand_to(skill, State.RUNNING, message)

    def _command(self, reading: Reading) -> MotorCommand:
        controller = self._controller
        if self._is_limp:
            return damping(controller)
        if self.state in _DRIVEN:
            return self._active.command(reading)
        progress = self._seconds / STAND_SECONDS if self.state is State.STANDING_UP else 1
        return MotorCommand(
            _along(self._path, progress),
            np.maximum(controller.kp, self._stand_up.least_kp) * ~controller.is_wheel,
            np.maximum(controller.kd, self._stand_up.least_kd),
        )


def _is_near_start(controller: RobotController, reading: Reading) -> bool:
    errors = np.abs(reading.joint_pos - controller.start_pose)[~controller.is_wheel]
    return bool(errors.max() <= _NEAR_POSE)


def _along(path: np.ndarray, progress: float) -> np.ndarray:
    """From the first pose at 0 to the last at 1, easing to rest at each."""
    place = progress * (len(path) - 1)
    index = min(int(place), len(path) - 2)
    share = place - index
    return path[index] + share**2 * (3 - 2 * share) * (path[index + 1] - path[index])
