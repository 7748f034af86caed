"""Taking a robot over from Unitree's own controller."""

import itertools
import json
from collections.abc import Callable

from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.unitree import services
from jaxrl_loco.hardware.unitree.dds import Bus
from jaxrl_loco.hardware.unitree.models import COMMAND_TOPIC, Model

_PAUSE_SECONDS = 0.2
_DISCOVERY_SECONDS = 2.0
_REPLY_SECONDS = 5.0  # as in Unitree's examples, which also wait so long between requests
_SILENCE_SECONDS = 15.0
_LYING_DOWN_TRIES = 2


class Handover:
    """Once released, the motors are limp. So a Go2 is released only while it is seen to lie."""

    def __init__(self, bus: Bus, clock: Clock, can_go_limp: Callable[[], bool]) -> None:
        self._bus = bus
        self._clock = clock
        self._can_go_limp = can_go_limp
        self._switcher = services.Client(bus, services.MOTION_SWITCHER, clock)
        self._sport = services.Client(bus, services.SPORT, clock)

    def release(self) -> None:
        """As Unitree's examples do, it keeps asking until that controller has let go."""
        if self._bus.is_loopback and not self._wait(self._switcher.is_served, _DISCOVERY_SECONDS):
            warn("This simulated robot has no motion switcher, so there is nothing to release.")
            return
        self._clock.sleep(_PAUSE_SECONDS)  # A reply is lost until the switcher has found us too.
        if not self._wait(lambda: self._mode() is not None, _SILENCE_SECONDS):
            raise InputError(
                "Unitree's controller was not released: its motion switcher does not answer. Wait "
                "until the robot has finished starting, or restart it, and try again."
            )
        for attempt in itertools.count():
            if self._mode() == "":
                return
            if attempt:
                print("Unitree's controller is still in charge. Asking again.", flush=True)
            self._lie_down()
            self._switcher.call(services.RELEASE_MODE, _REPLY_SECONDS)
            self._wait(lambda: self._mode() == "", _REPLY_SECONDS)

    def _lie_down(self) -> None:
        if self._wait(self._can_go_limp, _PAUSE_SECONDS):
            return
        print("Asking the Go2 to lie down.", flush=True)
        for _ in range(_LYING_DOWN_TRIES):
            if self._wait(self._sport.is_served, _DISCOVERY_SECONDS):
                self._sport.call(services.STAND_DOWN, _REPLY_SECONDS)
            if self._wait(self._can_go_limp, _REPLY_SECONDS):
                return
        raise InputError(
            "The Go2 would not lie down, so Unitree's controller was not released. Lay it down "
            "with the remote, and try again."
        )

    def _mode(self) -> str | None:
        """Empty once released, and None if that is not known."""
        if not self._switcher.is_served():
            return None
        answer = self._switcher.call(services.CHECK_MODE, _REPLY_SECONDS)
        try:
            return json.loads(answer or "")["name"]
        except (ValueError, KeyError, TypeError):
            return None

    def _wait(self, has_happened: Callable[[], bool], seconds: float) -> bool:
        deadline = self._clock.now() + seconds
        while not has_happened():
            if self._clock.now() >= deadline:
                return False
            self._clock.sleep(_PAUSE_SECONDS)
        return True


def require_sole_control(bus: Bus, model: Model, clock: Clock) -> None:
    """Unitree's controller may send motor commands too, so this is told only after its release."""
    others = bus.reader(COMMAND_TOPIC, model.command)
    clock.sleep(_PAUSE_SECONDS)
    if others.take():
        raise InputError(f"Another program is sending motor commands on {bus.name}. Stop it first.")
