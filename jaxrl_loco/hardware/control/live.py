"""Signals that come from outside the control loop, at rates of their own, and can go stale."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.control.camera import Intrinsics
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import MotorCommand, Reading, RobotInterface
from jaxrl_loco.hardware.control.reference import PoseStream
from jaxrl_loco.hardware.control.timing import Clock

STALE_SECONDS = 0.3
_STALE_FRAMES = 3  # of a camera that is slower than that allows for
_EARLY = 0.75  # of the trained camera's period, before which a frame is passed over


class LiveSignals:
    """Any thread may `put`, while the loop's takes `latest`."""

    def __init__(
        self, names: Sequence[str], controllers: Sequence[RobotController], clock: Clock
    ) -> None:
        self.names = tuple(names)
        self.refusal: InputError | None = None  # the last that `put` raised
        self._clock = clock
        self._sizes = {k: size for x in controllers for k, size in x.signal_sizes.items()}
        self._ranges = {k: ends for x in controllers for k, ends in x.signal_ranges.items()}
        cameras = {x.camera for x in controllers if x.camera}
        if len(cameras) > 1:
            raise InputError("The controllers' cameras differ. Train them with one task.camera.")
        self._camera = cameras.pop() if cameras else None
        self._streams = [x.motion for x in controllers if isinstance(x.motion, PoseStream)]
        self._heard: dict[str, tuple[float, np.ndarray]] = {}

    def put(self, name: str, value: np.ndarray, intrinsics: Intrinsics | None = None) -> None:
        """Raises an `InputError` for a value that cannot be used, and keeps the one before."""
        if name == "reference" and self._streams:  # Its follower knows what to do without it.
            for stream in self._streams:
                stream.put(np.asarray(value))
            return
        try:
            value = self._checked(name, np.asarray(value, np.float32), intrinsics)
        except InputError as error:
            self.refusal = error
            raise
        now = self._clock.now()
        if name == "depth" and self._camera and name in self._heard:
            then, last = self._heard[name]
            # A real camera's noise never repeats, so a frame that does is from a frozen one.
            if now - then < _EARLY / self._camera.hz or np.array_equal(value, last):
                return
        self._heard[name] = now, value

    def wait(self, seconds: float) -> None:
        """Return once each signal has come."""
        deadline = self._clock.now() + seconds
        while missing := [name for name in self.names if name not in self._heard]:
            if self.refusal:
                raise self.refusal
            if self._clock.now() > deadline:
                raise InputError(
                    f"Nothing has sent {missing[0]} in {seconds:g} s. Start its camera or program."
                )
            self._clock.sleep(0.05)

    def latest(self) -> tuple[dict[str, np.ndarray], frozenset[str]]:
        """Return the values, and the names of the stale ones. A stale picture is a blank one."""
        heard, now = dict(self._heard), self._clock.now()
        values = {name: value for name, (_, value) in heard.items()}
        stale = {name for name, (then, _) in heard.items() if now - then > self._patience(name)}
        if "depth" in stale:
            values["depth"] = np.zeros_like(values["depth"])
        elif "depth" in values and self._camera:
            values["depth"] = self._camera.within_range(values["depth"])
        return values, frozenset(stale)

    def _patience(self, name: str) -> float:
        if name == "depth" and self._camera:
            return max(STALE_SECONDS, _STALE_FRAMES / self._camera.hz)
        return STALE_SECONDS

    def _checked(self, name: str, value: np.ndarray, intrinsics: Intrinsics | None) -> np.ndarray:
        if name not in self.names:
            raise InputError(f"{name!r:.80} is not a live signal here. Send {list(self.names)}.")
        if name == "depth" and self._camera:
            return self._camera.picture(value, intrinsics)
        if value.size != self._sizes[name] or not np.isfinite(value).all():
            raise InputError(f"Send {name} as {self._sizes[name]} finite numbers.")
        return np.clip(value.ravel(), *self._ranges.get(name, (-math.inf, math.inf)))


class WithLiveSignals(RobotInterface):
    """A robot whose readings also have the live signals."""

    def __init__(self, robot: RobotInterface, live: LiveSignals) -> None:
        self._robot = robot
        self._live = live
        self.joint_names = robot.joint_names
        self.signal_names = (*robot.signal_names, *live.names)
        self.stand_up = robot.stand_up
        self.is_simulated = robot.is_simulated
        self.take_control = robot.take_control
        self.release_warning = robot.release_warning

    def read(self) -> Reading | None:
        if (reading := self._robot.read()) is None:
            return None
        values, stale = self._live.latest()
        return dataclasses.replace(reading, signals={**reading.signals, **values}, stale=stale)

    def drive(self, command: MotorCommand) -> None:
        self._robot.drive(command)
