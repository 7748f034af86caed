"""Drive a Unitree Go2 or G1 with an exported controller. No real robot has run this yet.

python -m jaxrl_loco.run_robot --controller=EXPORT_DIR --robot=go2|g1 --interface=IFACE

It checks the robot, and asks before it releases Unitree's controller, which leaves the motors limp.
On the remote, start stands the robot up, A runs the controller, select enters damping.
Read docs/deployment.md first, and try it against python -m jaxrl_loco.rehearse.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np
from absl import flags

from jaxrl_loco.command_line import define_wire_flags, parse_wire_flags, run
from jaxrl_loco.errors import InputError, printable
from jaxrl_loco.hardware import realsense
from jaxrl_loco.hardware.control.controller import MAX_SPEED, RobotController
from jaxrl_loco.hardware.control.live import LiveSignals
from jaxrl_loco.hardware.control.reference import PoseStream
from jaxrl_loco.hardware.control.repertoire import Repertoire
from jaxrl_loco.hardware.control.safety import MAX_TILT
from jaxrl_loco.hardware.control.signal_socket import listening
from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.driving import Options, drive
from jaxrl_loco.hardware.log import require_new
from jaxrl_loco.hardware.unitree.dds import Bus
from jaxrl_loco.hardware.unitree.exports import open_export, open_get_up, open_skill
from jaxrl_loco.hardware.unitree.models import find_model
from jaxrl_loco.hardware.unitree.robot import UnitreeRobot
from jaxrl_loco.paths import expand_home, writable
from jaxrl_loco.pretrained import locate_export

_SKILL_BUTTONS = ("B", "X", "Y")
_TILTS = (0.1, math.pi / 2)  # rad. A robot on its side must count as fallen.
_SPEEDS = (0.05, 10.0)  # m/s
_LONGEST_TIMEOUT = 1.0  # s, after which Unitree's SDK calls a connection lost
_SIGNAL_SECONDS = 60.0  # to wait for the first of each live signal


def main(arguments: Sequence[str]) -> None:
    given = _parse(arguments)
    model = find_model(given.robot, given.mode_machine)
    fixed = _fixed_signals(given)
    clips = _clips(given)
    controller = open_export(locate_export(given.controller), model, fixed["A"], clips.get("A"))
    timeouts = (controller.control_dt, _LONGEST_TIMEOUT)
    _require_within(given, "timeout", timeouts, "seconds, not milliseconds")
    get_up = open_get_up(locate_export(given.get_up), model) if given.get_up else None
    skills = {
        button: open_skill(locate_export(path), model, fixed[button], clips.get(button))
        for button in _SKILL_BUTTONS
        if (path := given[button].value)
    }
    options = Options(
        dry_run=given.dry_run,
        excite=given.excite,
        log=require_new(writable(given.log, [".csv"])) if given.log else None,
        seconds=given.seconds or math.inf,
        timeout=given.timeout,
        max_tilt=given.max_tilt,
        max_speed=given.max_speed,
        release=given.release,
        repertoire=Repertoire(get_up, skills),
    )
    clock = Clock()
    controllers = [controller, *skills.values(), *([get_up] if get_up else [])]
    with _live_signals(given, controllers, clock) as live:
        bus = Bus(given.interface, given.domain)
        print(f"Waiting for a {model.name} on {bus.name}.", flush=True)
        drive(UnitreeRobot(bus, model, clock), controller, options._replace(live=live), clock)


@contextlib.contextmanager
def _live_signals(
    given: flags.FlagValues, controllers: Sequence[RobotController], clock: Clock
) -> Iterator[LiveSignals | None]:
    """Start the sources, and wait for their first values, before the robot is touched."""
    names = sorted({name for x in controllers for name in x.further_signals()})
    if given.realsense and not any(x.camera for x in controllers):
        raise InputError("This controller has no camera. Leave out --realsense.")
    if given.live_command:
        if not given.signals or controllers[0].command_range is None:
            raise InputError("--live_command needs --signals, and a controller that is steered.")
        names.append("command")
    is_streamed = any(isinstance(x.motion, PoseStream) for x in controllers)
    if is_streamed and not given.signals:
        raise InputError("This controller needs a motion. Give --clip=FILE, or --signals=SOCKET.")
    if given.signals and not (names or is_streamed):
        raise InputError("This controller takes no live signal. Add --live_command, to steer it.")
    for controller in controllers:
        controller.require_signals(names if given.signals else ["depth"] * given.realsense)
    if not (names or is_streamed):
        yield None
        return

    live = LiveSignals(names, controllers, clock)
    with contextlib.ExitStack() as sources:
        if given.signals:
            sources.enter_context(listening(expand_home(given.signals), live.put))
        if given.realsense:
            sources.enter_context(realsense.streaming(live.put))
        if names:
            print(f"Waiting for {printable(' and '.join(names))}.", flush=True)
        live.wait(_SIGNAL_SECONDS)
        yield live


def _require_within(
    given: flags.FlagValues, name: str, bounds: tuple[float, float], unit: str
) -> None:
    value = given[name].value
    low, high = bounds
    if value is not None and not low <= value <= high:
        raise InputError(f"--{name} cannot be {value:g}. Give {low:.3g} to {high:.3g}, in {unit}.")


def _fixed_signals(given: flags.FlagValues) -> dict[str, dict[str, np.ndarray]]:
    """By button, of which A is the main controller's."""
    buttons = ("A", *(button for button in _SKILL_BUTTONS if given[button].value))
    fixed: dict[str, dict[str, np.ndarray]] = {button: {} for button in buttons}
    for text in given.signal:
        target, _, numbers = text.partition("=")
        button, _, name = target.rpartition(":")
        try:
            values = np.asarray_chkfinite(numbers.split(","), np.float32)
            fixed[button or "A"][name] = values
        except (ValueError, KeyError):
            raise InputError(
                f"--signal cannot be {text!r}. Write NAME=X,Y, or B:NAME=X,Y for the export of --B."
            ) from None
    return fixed


def _clips(given: flags.FlagValues) -> dict[str, str]:
    """By button, likewise."""
    clips = {}
    for text in given.clip:
        button, file = (text[0], text[2:]) if text[:2] in ("B:", "X:", "Y:") else ("A", text)
        if button in clips or (button != "A" and not given[button].value):
            raise InputError(
                f"--clip cannot be {text!r}. Give one for each export that has a button."
            )
        clips[button] = file
    return clips


def _parse(arguments: Sequence[str]) -> flags.FlagValues:
    given = flags.FlagValues()
    flags.DEFINE_string("controller", None, "An export's folder.", given)
    flags.DEFINE_string("get_up", None, "An exported fall-recovery policy.", given)
    for button in _SKILL_BUTTONS:
        flags.DEFINE_string(button, None, f"An export for the {button} button to start.", given)
    flags.DEFINE_multi_string(
        "signal", [], "[BUTTON:]NAME=X,Y holds an extra input constant.", given
    )
    flags.DEFINE_multi_string(
        "clip", [], "[BUTTON:]FILE is for a general tracker to follow.", given
    )
    flags.DEFINE_string("signals", None, "A Unix socket that streams extra inputs.", given)
    flags.DEFINE_bool("live_command", False, "Take commands from --signals, not the sticks.", given)
    flags.DEFINE_bool("realsense", False, "Take depth from a RealSense camera.", given)
    define_wire_flags(given)
    flags.DEFINE_bool("release", False, "Release Unitree's controller without asking.", given)
    flags.DEFINE_float(
        "max_speed", MAX_SPEED, f"In m/s; the default is {MAX_SPEED:g}.", flag_values=given
    )
    flags.DEFINE_bool("dry_run", False, "Send nothing, and check the sensors' signs.", given)
    flags.DEFINE_bool("excite", False, "Swing a hanging robot's joints, for identify.", given)
    flags.DEFINE_string("log", None, "A new CSV file to write every step to.", given)
    flags.DEFINE_float(
        "timeout", None, "Watchdog timeout, s; default 2.5 control periods.", flag_values=given
    )
    flags.DEFINE_float(
        "max_tilt", MAX_TILT, f"Radians; the default is {MAX_TILT}.", flag_values=given
    )
    flags.DEFINE_integer(
        "mode_machine", None, "The G1 variant trained for; default 5.", flag_values=given
    )
    parse_wire_flags(given, arguments, __doc__)
    _require_within(given, "max_tilt", _TILTS, "radians, not degrees")
    _require_within(given, "max_speed", _SPEEDS, "metres a second (m/s)")
    if not given.controller:
        raise InputError("Say which export to run, as in --controller=controller.")
    if given.excite and given.dry_run:
        raise InputError("--excite moves the robot, and --dry_run does not. Choose one.")
    if given.excite and any(given[name].value for name in ("get_up", *_SKILL_BUTTONS)):
        raise InputError("--excite takes the controller's place. Leave out the other controllers.")
    if given.excite and not given.log:
        raise InputError("--excite is for recording. Say where, as in --log=hanging.csv.")
    return given


if __name__ == "__main__":
    run(main)
