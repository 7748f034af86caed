"""The control loop: read, check, step, drive. However it ends, the motors are left damping."""

import contextlib
import itertools
import math
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError, Interrupted, SafetyStop, printable
from jaxrl_loco.hardware.control.consent import ask_to_release
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import MotorCommand, Reading, RobotInterface
from jaxrl_loco.hardware.control.repertoire import ActiveController, Repertoire
from jaxrl_loco.hardware.control.safety import TIMEOUT_PERIODS, Limits, Monitor
from jaxrl_loco.hardware.control.states import State, StateMachine, damping
from jaxrl_loco.hardware.control.timing import Clock, Timing
from jaxrl_loco.hardware.control.watchdog import Watchdog
from jaxrl_loco.hardware.control.wear import Wear

# Those that cannot be caught, those that do nothing, and crashes, which a handler would repeat.
_UNCAUGHT = (
    "SIGKILL", "SIGSTOP",
    "SIGCHLD", "SIGCONT", "SIGURG", "SIGWINCH", "SIGINFO",
    "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL",
)  # fmt: skip
# Nobody sends these to stop a robot. They come when a connection drops, or a write fails.
_UNASKED = {getattr(signal, name, None) for name in ("SIGHUP", "SIGPIPE", "SIGXFSZ")}
_FIRST_READING_SECONDS = 2.0
_CHECKED_READINGS = 10


class Tick(NamedTuple):
    """One control period, as observers see it."""

    time: float  # s since the loop began
    state: State
    reading: Reading
    command: MotorCommand


Observer = Callable[[Tick], None]


class ControlLoop:
    """Messages and observers have a thread of their own, so a slow disk or terminal is harmless."""

    def __init__(
        self,
        robot: RobotInterface,
        controller: RobotController,
        limits: Limits | None = None,
        observers: Sequence[Observer] = (),
        clock: Clock | None = None,
        repertoire: Repertoire | None = None,
    ) -> None:
        self._robot = robot
        self._controller = controller.matched_to(robot)
        self._period = controller.control_dt
        self._repertoire = (repertoire or Repertoire()).matched_to(robot, controller)
        self._limits = limits or Limits(TIMEOUT_PERIODS * self._period)
        self._observers = observers
        self._clock = clock or Clock()
        self._timing = Timing(self._period)
        self._background = ThreadPoolExecutor(1)
        self._signals: list[int] = []
        self._observer_errors: list[Exception] = []

    def run(self, seconds: float = math.inf, release: bool = False) -> None:
        """Call it once, on the main thread. Raises a `SafetyStop`, or `Interrupted` by a signal.

        Without `release`, it asks at the terminal before it takes a robot from its own controller.
        """
        self._next_reading()
        if self._robot.take_control:
            self._require_health()
            if not release:
                ask_to_release(self._robot.release_warning)
                self._require_health()  # The answer may have been long in coming.
            self._robot.take_control()
        watchdog = Watchdog(self._robot, damping(self._controller), self._period, self._clock)
        with self._background, _catching_signals(self._signals.append):
            try:
                with watchdog:
                    self._control(watchdog, seconds)
            finally:
                self._say(self._timing.report())
        for error in self._observer_errors:
            raise error
        self._check_signals(self._signals)

    def _require_health(self) -> None:
        """Check the readings, and try each controller on them, while nothing has been changed."""
        monitor = self._monitor(TIMEOUT_PERIODS * self._period)
        wear = Wear(self._controller.joint_names)
        for count in range(_CHECKED_READINGS):
            self._clock.sleep(self._period)
            reading = self._next_reading()
            fault = monitor.fault(reading, None, count * self._period) or wear.exhaustion(reading)
            if fault:
                raise InputError(
                    f"The robot was left as it is, because {fault}. See to that first."
                )
        others = self._repertoire
        for controller in filter(None, (self._controller, others.get_up, *others.skills.values())):
            command = ActiveController(controller).command(reading, must_stand=True)
            if not np.isfinite(command.targets).all():
                raise InputError(
                    "The robot was left as it is, because a controller gives targets that are not "
                    "finite. Export it again, from a sound checkpoint."
                )
        for warning in wear.new_warnings(reading):
            print(printable(warning), flush=True)

    def _monitor(self, timeout: float) -> Monitor:
        max_tilt = math.inf if self._repertoire.get_up else self._limits.max_tilt
        return Monitor(self._controller, Limits(timeout, max_tilt), self._robot.is_simulated)

    def _control(self, watchdog: Watchdog, seconds: float) -> None:
        limits = self._limits
        monitor = self._monitor(limits.timeout)
        reading = self._next_reading()
        monitor.fault(reading, None, 0.0)
        machine = StateMachine(
            self._controller, self._repertoire, self._robot.stand_up, limits.max_tilt, self._say
        )
        began = due = self._clock.now()
        targets = None
        for count in itertools.count():
            if reason := self._reason_to_end(count * self._period >= seconds):
                machine.end(reason)
            if machine.has_finished:
                break
            self._clock.sleep(due - self._clock.now())
            woke = self._clock.now()
            self._check_signals([number for number in self._signals if number not in _UNASKED])

            news = self._robot.read()
            reading = news or reading
            # If this period ends the loop, its reading is still shown, with the damping to come.
            tick = Tick(woke - began, State.DAMPING, reading, damping(self._controller))
            # Only a controller in charge of the robot has lost time to make up.
            next_due = (max(due, woke - self._period) if targets is None else due) + self._period
            try:
                command = machine.step(reading, monitor.fault(news, targets, count * self._period))
                watchdog.drive(command, deadline=next_due + limits.timeout)
                tick = tick._replace(state=machine.state, command=command)
            finally:
                self._background.submit(self._show, tick)
            targets = command.targets if command.kp.any() else None
            self._timing.add(woke - due, self._clock.now() - woke)
            due = next_due
        if machine.failure:
            raise SafetyStop(machine.failure)
        self._say("Finished.")

    def _reason_to_end(self, is_time_up: bool) -> str | None:
        """None of these takes control away, so the robot can stop and lie down."""
        if self._observer_errors:
            return "its steps can no longer be recorded"
        if not _UNASKED.isdisjoint(self._signals):
            return "its terminal or its output has gone"
        return "the time is up" if is_time_up else None

    def _next_reading(self) -> Reading:
        for _ in range(math.ceil(_FIRST_READING_SECONDS / self._period)):
            if reading := self._robot.read():
                return reading
            self._clock.sleep(self._period)
        raise InputError("The robot gives no readings. Check its power and its cable.")

    def _check_signals(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            cause = f"signal {number} ({signal.strsignal(number)})"
            raise Interrupted(str(SafetyStop(f"it was sent {cause}")), number)

    def _show(self, tick: Tick) -> None:
        try:
            for observer in self._observers:
                observer(tick)
        except Exception as error:
            self._observer_errors.append(error)

    def _say(self, message: str) -> None:
        self._background.submit(print, printable(message), flush=True)


@contextlib.contextmanager
def _catching_signals(catch: Callable[[int], None]) -> Iterator[None]:
    """Every signal that would end or suspend the process."""
    numbers = signal.valid_signals() - {getattr(signal, name, None) for name in _UNCAUGHT}
    before = {number: signal.signal(number, lambda n, _: catch(n)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
