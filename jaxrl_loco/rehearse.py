"""A simulated Go2 or G1 that speaks Unitree's protocol on loopback, to try run_robot on.

python -m jaxrl_loco.rehearse --robot=go2|g1 --interface=lo [--script="1:start 4:A 5:forward=1"]

A script is SECONDS:EVENT, from the first motor command, or before:EVENT. The events are
  the remote   start, A, B, X, Y, select; forward=X, left=X, turn=X, from -1 to 1; lost_remote,
               stuck_remote
  the network  delay=SECONDS and loss=SHARE, each way; silence, frozen, bad_crc
  the robot    battery=PERCENT, celsius=DEGREES; dead_imu, frozen_imu, infinite_gyro, dead_encoders,
               frozen_encoders, hot_motor, low_battery, tip
and mend, which clears the faults, and end. In a terminal, the keyboard works the remote too, and
with --live, a browser.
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
from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.rehearsal.events import parse_script
from jaxrl_loco.hardware.unitree.dds import LOOPBACK, Bus
from jaxrl_loco.hardware.unitree.models import find_model
from jaxrl_loco.viewing.live.server import Address, serving


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    define_wire_flags(given)
    flags.DEFINE_string("script", "", "What happens, and when.", given)
    flags.DEFINE_bool("hang", False, "Hang the robot clear of the floor.", given)
    flags.DEFINE_bool("standing", False, "Start a Go2 standing, as a real one does.", given)
    flags.DEFINE_integer("mode_machine", None, "Which G1 it is, if not 5.", flag_values=given)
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
    bus = Bus(given.interface, given.domain)

    from jaxrl_loco.hardware.rehearsal.rehearsal import Rehearsal

    rehearsal = Rehearsal(bus, model, script, given.hang, given.standing)
    print(f"A simulated {given.robot} is on {bus.name}.", flush=True)
    seconds = given.seconds or math.inf
    if not given.live:
        rehearsal.run(Clock(), seconds)
        return

    with serving(Address(given.host, given.port)) as server:
        from jaxrl_loco.viewing.live.rehearsal import watching

        with watching(server, rehearsal.body) as remote:
            rehearsal.run(Clock(), seconds, remote)


if __name__ == "__main__":
    run(main)
