"""The robot's states, the buttons that move it between them, and the motor command in each."""

import enum
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import SafetyStop
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import MotorCommand, Reading, StandUp
from jaxrl_loco.hardware.control.repertoire import ActiveController, Repertoire
from jaxrl_loco.hardware.control.steering import Steering
from jaxrl_loco.hardware.control.wear import Wear

STAND_SECONDS = 2.0
GET_UP_SECONDS = 8.0  # after which it gives up
STOP_SECONDS = 2.0  # the least for which the command is zero before the robot lies down
LIE_SECONDS = 2.0
_LONGEST_STOP_SECONDS = 10.0  # after which it lies down, steady or not
_STEADY_SECONDS = 0.5  # for which a steady robot has been level and at rest
_STEADY_TILT = 0.25  # rad
_STEADY_GYRO = 1.0  # rad/s
_NEAR_POSE = 0.5  # rad, in every joint


class State(enum.Enum):
    PASSIVE = "Passive. Press start to stand up."
    STANDING_UP = "Standing up."
    STANDING = "Standing. Press A to run the controller, or select to damp."
    RUNNING = "Running the controller. Press select to damp."
    DAMPING = "Damping, because select was pressed. Press start to stand up again."
    FALLEN = "Damping, because it has fallen. Stand clear, and press start for it to get up."
    GETTING_UP = "Getting up. Press select to damp."
    STOPPING = "Coming to a stand. Press select to damp."
    LYING_DOWN = "Lying down."


_DRIVEN = (State.RUNNING, State.GETTING_UP, State.STOPPING)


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
        self._steering = Steering(controller, say)
        self._wear = Wear(controller.joint_names)
        self._fell_running = False
        self._stand_up = stand_up
        self._say = say
        self._held: frozenset[str] | None = None
        self._fault: str | None = None
        self._is_ending = False
        self._failure: str | None = None
        self._sent = damping(controller)
        self._path = np.empty(0)
        self._limp_pose = controller.start_pose
        self._enter(State.PASSIVE)

    @property
    def has_finished(self) -> bool:
        if self._is_ending:
            return self._is_limp
        return self._is_running(self._controller) and self._seconds >= self._controller.seconds

    @property
    def failure(self) -> str | None:
        """What made it end by itself, if anything did."""
        return self._failure

    def end(self, reason: str) -> None:
        """Bring the robot to a stand, lay it down and damp it. Then it has finished."""
        if not self._is_ending and not self._is_limp:
            self._say(f"Stopping, because {reason}.")
        self._is_ending = True

    def step(self, reading: Reading, fault: str | None) -> MotorCommand:
        """A fault raises a `SafetyStop`, unless the motors are limp. Then it keeps them so."""
        if fault and self.state is State.LYING_DOWN:  # A biped rolls over as it lands.
            self._enter(State.DAMPING, f"Damping, because {fault}.")
        if fault and not self._is_limp:
            raise SafetyStop(fault)
        self._check_health(reading, fault)
        self._steering.follow(reading)
        self._obey(reading)
        command = self._command(reading)
        self._steps += 1
        if not np.isfinite(command.targets).all():
            raise SafetyStop("the controller gave a target that is not finite")
        targets = np.clip(command.targets, *self._controller.joint_limits.T)
        self._sent = command._replace(targets=targets)
        return self._sent

    @property
    def _is_limp(self) -> bool:
        return self.state in (State.PASSIVE, State.DAMPING, State.FALLEN)

    @property
    def _seconds(self) -> float:
        return self._steps * self._controller.control_dt

    @property
    def _is_steady(self) -> bool:
        return self._seconds - self._unsteady_at >= _STEADY_SECONDS

    def _is_running(self, controller: RobotController) -> bool:
        return self.state is State.RUNNING and self._active.controller is controller

    def _has_fallen(self, reading: Reading) -> bool:
        return bool(self._repertoire.get_up) and self._controller.tilt(reading) > self._max_tilt

    def _enter(self, state: State, message: str = "") -> None:
        self.state = state
        self._steps = 0
        self._unsteady_at = 0.0
        self._say(message or state.value)

    def _hand_to(
        self,
        controller: RobotController,
        state: State,
        message: str = "",
        only_stands: bool = False,
    ) -> None:
        before = self._active if self.state in _DRIVEN else None
        self._active = ActiveController(controller, before, self._say, only_stands)
        self._enter(state, message)
        self._steering.lock("The sticks are pushed.")

    def _hand_back(self) -> None:
        """After a skill or a fall, a general tracker waits for A before it moves again."""
        is_tracker = self._controller.motion is not None
        message = "Standing under the controller. Press A to start its motion." * is_tracker
        self._hand_to(self._controller, State.RUNNING, message, only_stands=True)

    def _fail(self, reason: str) -> None:
        self._failure = self._failure or reason
        self.end(reason)

    def _check_health(self, reading: Reading, fault: str | None) -> None:
        for warning in self._wear.new_warnings(reading):
            self._say(warning)
        fault = fault or self._wear.exhaustion(reading)
        if fault and not self._is_limp:
            self._fail(fault)
        elif bool(fault) != bool(self._fault) and not self._is_ending:
            self._say(f"Not ready: {fault}." if fault else "Ready again.")
        self._fault = fault

    def _presses(self, reading: Reading) -> frozenset[str]:
        """A button that was down when the remote was first heard has not been pressed."""
        pressed = frozenset() if self._held is None else reading.buttons - self._held
        self._held = reading.buttons if reading.has_remote else None
        return pressed

    def _may_start(self, button: str) -> bool:
        if not self._steering.is_centred:
            self._say(f"{button} needs the sticks centred. Let go of them, and press it again.")
        return self._steering.is_centred

    def _obey(self, reading: Reading) -> None:
        pressed = self._presses(reading)
        if self.state in _DRIVEN:
            self._watch_steadiness(reading)
        if "select" in reading.buttons:
            self._fell_running = False
            if not self._is_limp:
                self._enter(State.DAMPING, "Damping." if self._is_ending else "")
        elif self._is_limp:
            if "start" in pressed and self._may_start("start"):
                self._rise(reading)
        elif self._is_ending:
            self._wind_down(reading)
        elif self.state is State.GETTING_UP:
            self._watch_it_get_up(reading)
        elif self._has_fallen(reading):
            self._fell_running = self.state is State.RUNNING
            self._enter(State.FALLEN)
        elif self.state is State.STANDING_UP and self._seconds >= STAND_SECONDS:
            self._enter(State.STANDING)
        elif self.state is State.STANDING and "A" in pressed and self._may_start("A"):
            self._hand_to(self._controller, State.RUNNING)
        elif self.state is State.RUNNING:
            self._switch(pressed, reading)

    def _watch_steadiness(self, reading: Reading) -> None:
        """A robot that gets up must reach its pose. One that walks may stand in any it likes."""
        active = self._active.controller
        if self.state is State.GETTING_UP:
            is_at_rest = _is_near_start(active, reading)
        else:
            is_at_rest = np.abs(reading.gyro).max() <= _STEADY_GYRO
        if active.tilt(reading) > _STEADY_TILT or not is_at_rest:
            self._unsteady_at = self._seconds

    def _rise(self, reading: Reading) -> None:
        if self._fault:
            self._say(f"It cannot stand up: {self._fault}.")
        elif self._repertoire.get_up and self._has_fallen(reading):
            self._hand_to(self._repertoire.get_up, State.GETTING_UP)
        else:
            self._limp_pose = np.where(self._controller.is_wheel, 0, reading.joint_pos)
            self._stand_through(reading.joint_pos, *self._stand_up.waypoints)

    def _stand_through(self, *poses: ArrayLike) -> None:
        self._path = np.array([*poses, self._controller.start_pose])
        self._enter(State.STANDING_UP)

    def _watch_it_get_up(self, reading: Reading) -> None:
        """Only a robot that fell while running goes back to its controller."""
        if self._is_steady and self._fell_running:
            self._hand_back()
        elif self._is_steady:
            self._stand_through(reading.joint_pos)
        elif self._seconds >= GET_UP_SECONDS:
            self._enter(State.FALLEN, "It could not get up, and is damping. Start tries again.")

    def _switch(self, pressed: frozenset[str], reading: Reading) -> None:
        """A skill starts from the main controller, and hands back to it."""
        is_unattended = self._steering.is_remote_gone
        active = self._active.controller
        if active.command_range is None and reading.stale & active.signal_sizes.keys():
            if active is self._controller:
                self._fail("a signal is stale, and this controller cannot be told to stand")
            else:
                self._hand_back()
        elif not self._is_running(self._controller):
            has_ended = self._seconds >= active.seconds or self._active.has_finished
            if "A" in pressed or has_ended or (is_unattended and self._is_steady):
                self._hand_back()
        elif is_unattended and self._controller.command_range is None:
            self._fail("the remote is lost or stuck, and this controller cannot be told to stand")
        elif "A" in pressed and self._active.has_finished and self._may_start("A"):
            self._hand_to(self._controller, State.RUNNING)
        elif button := min(pressed & self._repertoire.skills.keys(), default=None):
            skill = self._repertoire.skills[button]
            if not _is_near_start(skill, reading):
                self._say(f"{button} needs the robot near its skill's start pose.")
            elif self._may_start(button):
                message = f"Running the skill on {button}. Press A to end it, or select to damp."
                self._hand_to(skill, State.RUNNING, message)

    def _wind_down(self, reading: Reading) -> None:
        """A robot that has fallen, or is still getting up, has no height to lose."""
        is_lying = self.state is State.LYING_DOWN and self._seconds >= LIE_SECONDS
        has_stopped = self._seconds >= (STOP_SECONDS if self._is_steady else _LONGEST_STOP_SECONDS)
        if is_lying or self.state is State.GETTING_UP or self._has_fallen(reading):
            self._enter(State.DAMPING, "Damping.")
        elif self.state is State.RUNNING:
            self._enter(State.STOPPING)
        elif self.state is not State.LYING_DOWN and (has_stopped or self.state not in _DRIVEN):
            self._lie_down(reading)

    def _lie_down(self, reading: Reading) -> None:
        """The first targets give the torques of the last command, though the gains change."""
        torques = self._sent.kp * (self._sent.targets - reading.joint_pos)
        first = reading.joint_pos + torques / np.maximum(self._holding_kp, 1e-9)
        rest = self._stand_up.rest_pose
        self._path = np.array([first, [*rest, *self._limp_pose[len(rest) :]]])
        self._enter(State.LYING_DOWN)

    @property
    def _holding_kp(self) -> np.ndarray:
        return np.maximum(self._controller.kp, self._stand_up.least_kp) * ~self._controller.is_wheel

    def _command(self, reading: Reading) -> MotorCommand:
        if self._is_limp:
            return damping(self._controller)
        if self.state in _DRIVEN:
            return self._active.command(reading, self._is_ending or self._steering.is_locked)
        seconds = {State.STANDING_UP: STAND_SECONDS, State.LYING_DOWN: LIE_SECONDS}.get(self.state)
        return MotorCommand(
            _along(self._path, self._seconds / seconds if seconds else 1),
            self._holding_kp,
            np.maximum(self._controller.kd, self._stand_up.least_kd),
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
