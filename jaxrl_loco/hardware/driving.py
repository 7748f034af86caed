"""One session with a robot: its controller, an excitation or a dry run, and its log."""

import contextlib
import dataclasses
import math
from pathlib import Path
from typing import NamedTuple

from jaxrl_loco.errors import SafetyStop
from jaxrl_loco.hardware.control.controller import MAX_SPEED, RobotController
from jaxrl_loco.hardware.control.interface import RobotInterface
from jaxrl_loco.hardware.control.live import LiveSignals, WithLiveSignals
from jaxrl_loco.hardware.control.loop import ControlLoop, Observer
from jaxrl_loco.hardware.control.repertoire import Repertoire
from jaxrl_loco.hardware.control.safety import MAX_TILT, TIMEOUT_PERIODS, Limits
from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.dry_run import ReadOnly, SignCheck
from jaxrl_loco.hardware.excitation import SECONDS, excitation
from jaxrl_loco.hardware.log import logging_to


class Options(NamedTuple):
    dry_run: bool = False
    excite: bool = False
    log: Path | None = None
    seconds: float = math.inf
    timeout: float | None = None
    max_tilt: float = MAX_TILT
    max_speed: float = MAX_SPEED
    release: bool = False  # without asking at the terminal
    repertoire: Repertoire = Repertoire()
    live: LiveSignals | None = None


def drive(
    robot: RobotInterface, controller: RobotController, options: Options, clock: Clock
) -> None:
    limits = Limits(options.timeout or TIMEOUT_PERIODS * controller.control_dt, options.max_tilt)
    controller = dataclasses.replace(controller, max_speed=options.max_speed)
    observers: list[Observer] = []
    if options.live:
        robot = WithLiveSignals(robot, options.live)
    with contextlib.ExitStack() as stack:
        if options.log:
            log = logging_to(options.log, robot.joint_names, only_running=options.excite)
            observers.append(stack.enter_context(log))
        if options.excite:
            print(f"The robot must hang freely. A swings every joint for {SECONDS:g} s.")
            controller = excitation(controller)
        if options.dry_run:
            print("A dry run: nothing is sent, and no button acts. Move the robot by hand.")
            robot = ReadOnly(robot)
            signs = SignCheck(robot.joint_names)
            observers.append(signs)
            stack.callback(_judge, signs)
        loop = ControlLoop(robot, controller, limits, observers, clock, options.repertoire)
        loop.run(options.seconds, options.release)


def _judge(signs: SignCheck) -> None:
    print(signs.report())
    if wrong := signs.wrong():
        raise SafetyStop(f"these rates disagree with their angles: {', '.join(wrong)}")
