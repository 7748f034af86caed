"""A rehearsal: the simulated robot, its remote and its faults, stepped in real time."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from jaxrl_loco.errors import warn
from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.rehearsal import events
from jaxrl_loco.hardware.rehearsal.body import Body
from jaxrl_loco.hardware.rehearsal.camera import SimulatedCamera
from jaxrl_loco.hardware.rehearsal.faults import Faults
from jaxrl_loco.hardware.rehearsal.firmware import Firmware
from jaxrl_loco.hardware.rehearsal.report import Report
from jaxrl_loco.hardware.unitree.dds import Bus
from jaxrl_loco.hardware.unitree.models import Model
from jaxrl_loco.hardware.unitree.remote import encode_remote
from jaxrl_loco.physics.terrain import Terrain

PERIOD = 0.005  # s between states. A real robot's is shorter.

_PRESS_SECONDS = 0.3
_TREMOR = 0.001  # of a held stick's deflection
_LONGEST_CATCH_UP = 0.02  # s. Racing through more would be a longer delay to the controller.


class Rehearsal:
    """The script's time starts at the first accepted command, so either program may start first."""

    def __init__(
        self,
        bus: Bus,
        model: Model,
        script: events.Script,
        hangs: bool = False,
        stands: bool = False,
        terrain: Terrain | None = None,
    ) -> None:
        self.body = Body(model, hangs, stands, terrain)
        self.camera: SimulatedCamera | None = None
        self._faults = Faults()
        self.firmware = Firmware(bus, model, self.body, self._faults)
        self._report = Report(self.body, self.firmware)
        self._script = list(script)
        self._steps = 0
        self._script_steps = 0
        self._sticks = dict.fromkeys(events.STICKS, 0.0)
        self._held_until: dict[str, float] = {}
        self._has_ended = False
        self._random = np.random.default_rng(3)
        self._play_until(events.BEFORE)

    def run(
        self, clock: Clock, seconds: float, remote: Callable[[], list[events.Event]] = list
    ) -> None:
        """`remote` gives any events besides those of the script and the keyboard."""
        due = clock.now()
        lost = 0.0
        with events.keyboard() as typed:
            if typed:
                print(events.KEYS_HELP, flush=True)
            try:
                for _ in itertools.takewhile(lambda x: x * PERIOD < seconds, itertools.count()):
                    self.step([*(typed() if typed else ()), *remote()])
                    if self._has_ended:
                        break
                    excess = max(clock.now() - due - _LONGEST_CATCH_UP, 0)
                    lost += excess
                    due += PERIOD + excess
                    clock.sleep(due - clock.now())
            finally:
                print(self._report.summary(), flush=True)
                if lost > 0.02 * self._now:
                    warn(f"The simulation fell {lost:.1f} s behind real time. Free a core for it.")

    def step(self, typed: Iterable[events.Event] = ()) -> None:
        self.firmware.receive(self._now)
        self._report.note_firmware()
        if self.firmware.accepted:
            self._follow_script()
        for event in typed:
            self._apply(event)
        self.body.advance(PERIOD)
        self._steps += 1
        if self.camera:
            self.camera.step(self._now, self._faults.active)
        held = [name for name, until in self._held_until.items() if self._now < until]
        grip = 1 - _TREMOR * self._random.random()
        forward, left, turn = (grip * stick for stick in self._sticks.values())
        self.firmware.publish(self._now, encode_remote(held, (forward, left, turn)))

    @property
    def _now(self) -> float:
        return self._steps * PERIOD

    @property
    def _script_time(self) -> float:
        return self._script_steps * PERIOD

    def _follow_script(self) -> None:
        self._script_steps += 1
        self._report.follow(self._script_time)
        self._play_until(self._script_time)

    def _play_until(self, time: float) -> None:
        while self._script and self._script[0][0] <= time + 1e-9:
            self._apply(self._script.pop(0)[1])

    def _apply(self, event: events.Event) -> None:
        name = event.name
        if name in events.STICKS:
            place = event.value + self._sticks[name] * event.is_relative
            self._sticks[name] = float(np.clip(place, -1, 1))
        elif name in ("delay", "loss"):
            for link in (self._faults.to_robot, self._faults.from_robot):
                setattr(link, name, event.value)
        elif name in ("battery", "celsius"):
            setattr(self._faults, name, event.value)
        elif name == "mend":
            self._faults.active.clear()
        elif name == "end":
            self._has_ended = True
        elif name in events.BUTTONS:
            self._press(name)
        elif name == "tip":
            self.body.tip()
        else:
            self._faults.active.add(name)
        if name not in (*events.STICKS, "start", "A", "B", "X", "Y"):
            self._report.expect_damping(name, self._script_time)

    def _press(self, button: str) -> None:
        """Whoever presses the buttons also works the gantry."""
        self._held_until[button] = self._now + _PRESS_SECONDS
        if button == "start" and not self.firmware.is_stiff:
            self.body.hold()
        if button == "A" and self.firmware.is_stiff:
            self.body.let_go()
