"""Simulate a Go2 or G1 over Unitree's protocol on loopback, to test run_robot.

python -m jaxrl_loco.rehearse --robot=go2|g1 --interface=lo [--script="1:start 4:A 5:forward=1"]

A script is SECONDS:EVENT, from the first motor command, or before:EVENT. The events are
  the remote   start, A, B, X, Y, select; forward=X, left=X, turn=X, from -1 to 1; lost_remote,
               stuck_remote
  the network  delay=SECONDS and loss=SHARE, each way; silence, frozen, bad_crc
  the robot    battery=PERCENT, celsius=DEGREES; dead_imu, frozen_imu, infinite_gyro, dead_encoders,
               frozen_encoders, hot_motor, low_battery, tip
  the camera   frozen_camera, cut_camera
and mend, which clears the faults, and end. In a terminal, the keyboard acts as the remote; with
--live, so does a browser.
"""

import math
from collections.abc import Sequence

from absl import flags

from jaxrl_loco.command_line import (
    define_live_flags,
    define_wire_flags,
    parse_wire_flags,
    require_live,
    run,
)
from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.control.camera import TrainedCamera
from jaxrl_loco.hardware.control.signal_socket import SignalSender
from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.rehearsal.events import parse_script
from jaxrl_loco.hardware.unitree.dds import LOOPBACK, Bus
from jaxrl_loco.hardware.unitree.exports import open_export
from jaxrl_loco.hardware.unitree.models import Model, find_model
from jaxrl_loco.paths import expand_home
from jaxrl_loco.pretrained import locate_export
from jaxrl_loco.viewing.live.server import Address, serving


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    define_wire_flags(given)
    flags.DEFINE_string("script", "", "Timed events; see above.", given)
    flags.DEFINE_bool("hang", False, "Hang the robot clear of the floor.", given)
    flags.DEFINE_bool("standing", False, "Start a Go2 standing, as a real one does.", given)
    flags.DEFINE_integer("mode_machine", None, "G1 variant; default 5.", flag_values=given)
    flags.DEFINE_string(
        "ground", None, "One of evaluate's courses, or a mesh or height map.", given
    )
    flags.DEFINE_string("camera", None, "Render the camera of this export, for --signals.", given)
    flags.DEFINE_string("signals", None, "run_robot's --signals socket.", given)
    define_live_flags(given)
    parse_wire_flags(given, arguments, __doc__)
    require_live(given)
    if given.interface not in LOOPBACK:
        raise InputError(
            "A rehearsal runs on loopback alone, where no real robot can hear it. "
            "Give --interface=lo."
        )
    model = find_model(given.robot, given.mode_machine)
    script = parse_script(given.script)
    camera = _trained_camera(given, model)

    from jaxrl_loco.hardware.rehearsal.camera import SimulatedCamera
    from jaxrl_loco.hardware.rehearsal.rehearsal import Rehearsal
    from jaxrl_loco.tasks.conditions import find_course

    terrain = find_course(given.ground) if given.ground else None
    bus = Bus(given.interface, given.domain)
    rehearsal = Rehearsal(bus, model, script, given.hang, given.standing, terrain)
    if camera:
        sender = SignalSender(expand_home(given.signals))
        rehearsal.camera = SimulatedCamera(camera, rehearsal.body, sender.send)
    print(f"A simulated {given.robot} is on {bus.name}.", flush=True)
    seconds = given.seconds or math.inf
    if not given.live:
        rehearsal.run(Clock(), seconds)
        return

    with serving(Address(given.host, given.port)) as server:
        from jaxrl_loco.viewing.live.rehearsal import watching

        with watching(server, rehearsal.body) as remote:
            rehearsal.run(Clock(), seconds, remote)


def _trained_camera(given: flags.FlagValues, model: Model) -> TrainedCamera | None:
    if bool(given.camera) != bool(given.signals):
        raise InputError("--camera goes with --signals. Give both, or neither.")
    if not given.camera:
        return None
    if camera := open_export(locate_export(given.camera), model).camera:
        return camera
    raise InputError(f"{given.camera} was trained without a camera. Leave out --camera.")


if __name__ == "__main__":
    run(main)
