"""A robot's log: a CSV file with a row for each control period, which `identify` reads."""

import contextlib
import csv
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxrl_loco.errors import InputError, WriteError
from jaxrl_loco.hardware.control.loop import Observer, Tick
from jaxrl_loco.hardware.control.states import State

_OF_JOINTS = ("target", "position", "velocity", "kp", "kd")
_OTHERS = (
    "quaternion_w", "quaternion_x", "quaternion_y", "quaternion_z", "gyro_x", "gyro_y", "gyro_z",
    "stick_forward", "stick_left", "stick_turn", "running",
    "select", "has_remote", "battery_percent", "hottest_casing", "hottest_winding",
)  # fmt: skip


def require_new(path: Path) -> Path:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a log never replaces a file. Choose another --log.")
    return path


@contextlib.contextmanager
def logging_to(path: Path, joint_names: Sequence[str], only_running: bool) -> Iterator[Observer]:
    """A row has the position that was read at its time, and the target that was then sent.

    The header is written at once, to try the disk. A log that gets no rows is removed.
    """
    header = ["time", *(f"{joint}.{x}" for x in _OF_JOINTS for joint in joint_names), *_OTHERS]
    has_rows = False
    was_running = False

    def write(cells: Sequence[str]) -> None:
        with _reporting_failure(path):
            csv.writer(file, lineterminator="\n").writerow(cells)

    def observe(tick: Tick) -> None:
        nonlocal has_rows, was_running
        is_running = tick.state is State.RUNNING
        if is_running or was_running or not only_running:  # The row that ends a run says why.
            has_rows = True
            write(_row(tick))
        was_running = is_running

    with _reporting_failure(path):
        file = require_new(path).open("x", buffering=1, encoding="utf-8")
    try:
        write(header)
        yield observe
    finally:
        with contextlib.suppress(OSError):  # Only a line that has already failed can be left.
            file.close()
        if not has_rows:
            path.unlink(missing_ok=True)


def _row(tick: Tick) -> list[str]:
    reading = tick.reading
    command = tick.command
    joints = command.targets, reading.joint_pos, reading.joint_vel, command.kp, command.kd
    switches = [tick.state is State.RUNNING, "select" in reading.buttons, reading.has_remote]
    gauges = reading.battery_percent, reading.casing_celsius, reading.winding_celsius
    highest = [np.nan if gauge is None else np.max(gauge) for gauge in gauges]
    others = reading.quaternion, reading.gyro, reading.sticks, switches, highest
    return [f"{tick.time:.5f}", *(f"{x:.6g}" for x in np.concatenate([*joints, *others]))]


@contextlib.contextmanager
def _reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Stopped, because {path} cannot be written ({error.strerror}). Make room on the "
            "disk, or choose another place."
        ) from None
