"""What a person does in a rehearsal, from a script or from the keyboard."""

import contextlib
import math
import os
import select
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.hardware.rehearsal.faults import FAULTS

BUTTONS = ("start", "A", "B", "X", "Y", "select")
STICKS = ("forward", "left", "turn")
KEYS_HELP = (
    "Keys: 1 start, 2 A, 3 B, 4 X, 5 Y, space select; w and s forward, a and d left, q and e turn, "
    "x centres the sticks; t tips the robot, i kills its IMU, c cuts its cable, "
    "r loses the remote, b drains the battery, f freezes the camera, g cuts it, "
    "and m mends those faults."
)
BEFORE = -1.0  # the time of an event that comes before the first motor command

_RANGES = dict.fromkeys(STICKS, (-1, 1)) | {
    "delay": (0, 1),
    "loss": (0, 1),
    "battery": (1, 100),
    "celsius": (0, 127),
}
_PLAIN = (*BUTTONS, *FAULTS, "tip", "mend", "end")
_NUDGE = 0.25


class Event(NamedTuple):
    name: str
    value: float = 0.0
    is_relative: bool = False  # a stick moves by the value, not to it


Script = list[tuple[float, Event]]

KEYS = {
    "1": [Event("start")],
    "2": [Event("A")],
    "3": [Event("B")],
    "4": [Event("X")],
    "5": [Event("Y")],
    " ": [Event("select")],
    "x": [Event(stick) for stick in STICKS],
    "t": [Event("tip")],
    "i": [Event("dead_imu")],
    "c": [Event("silence")],
    "r": [Event("lost_remote")],
    "b": [Event("low_battery")],
    "f": [Event("frozen_camera")],
    "g": [Event("cut_camera")],
    "m": [Event("mend")],
} | {
    key: [Event(stick, sign * _NUDGE, is_relative=True)]
    for stick, keys in zip(STICKS, ("ws", "ad", "qe"), strict=True)
    for key, sign in zip(keys, (1, -1), strict=True)
}


def parse_script(text: str) -> Script:
    """From words such as `1:start 5:forward=0.5`, in order of time."""
    return sorted(map(_parse, text.replace(",", " ").split()), key=lambda entry: entry[0])


@contextlib.contextmanager
def keyboard() -> Iterator[Callable[[], list[Event]] | None]:
    """A function that gives the events typed since its last call, if there is a terminal."""
    if not os.isatty(0) or sys.platform == "win32" or os.tcgetpgrp(0) != os.getpgrp():
        yield None
        return
    import termios
    import tty

    def typed() -> list[Event]:
        keys = os.read(0, 64).decode("latin-1") if select.select([0], [], [], 0)[0] else ""
        return [event for key in keys for event in KEYS.get(key, [])]

    before = termios.tcgetattr(0)
    try:
        tty.setcbreak(0)
        yield typed
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def _parse(word: str) -> tuple[float, Event]:
    time, colon, action = word.partition(":")
    name, equals, value = action.partition("=")
    seconds = BEFORE if time == "before" else _number(time)
    if not colon or not (time == "before" or 0 <= seconds < math.inf):
        raise InputError(f"The script has {word!r}. Write SECONDS:EVENT, as in 1:start.")
    if name in _RANGES:
        low, high = _RANGES[name]
        if not low <= _number(value) <= high:
            raise InputError(f"The script has {word!r}. Write {name}=X, from {low} to {high}.")
        return seconds, Event(name, float(value))
    if name not in _PLAIN:
        raise InputError(f"The script has no event {name!r}. {suggest(name, [*_PLAIN, *_RANGES])}")
    if equals:
        raise InputError(f"The script has {word!r}, but {name} takes no value. Leave it out.")
    return seconds, Event(name)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
