"""The columns of a joint log: `time`, and `JOINT.target`, `.position`, `.kp` and `.kd`.

An `InputError` here goes on from the file's name.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tables import TIME, Table, read_table, to_number, trimmed

_ANGLES = ("target", "position")
_GAINS = ("kp", "kd")
_MOST_NAMED = 6  # missing columns, in one message


class Columns(NamedTuple):
    """An empty cell is NaN."""

    joint_names: tuple[str, ...]  # those that the file has, in the robot's order
    lines: np.ndarray  # [T] each row's line in the file
    time: np.ndarray  # [T]
    values: dict[str, np.ndarray]  # [T, J]: target and position, and any of kp and kd


def read_columns(path: Path, robot: Robot) -> Columns:
    """Only joints that the policy does not drive may be left out."""
    table = read_table(path, least_columns=3)
    if not table.lines or not table.header:
        raise InputError(
            "is no table with a header. Give a CSV file whose columns are time, and JOINT.target "
            "and JOINT.position for each joint."
        )
    header = [_plain(name) for name in table.header]
    driven = robot.only_driven().joint_names
    joints = tuple(x for x in robot.joint_names if x in driven or _has_any(header, [x], _ANGLES))
    quantities = [*_ANGLES, *(gain for gain in _GAINS if _has_any(header, joints, [gain]))]
    clocks = [name for name in header if re.fullmatch(f"({TIME})s?", name.replace("_", ""))]
    clock = "time" if "time" in clocks or not clocks else clocks[0]
    names = [clock, *(f"{joint}.{quantity}" for quantity in quantities for joint in joints)]

    numbers = _read_numbers(table, _find(names, header))
    for index in np.flatnonzero(~np.isfinite(numbers).any(axis=0)):
        raise InputError(f"has no numbers under {names[index]}. Fill that column.")
    blocks = np.split(numbers[:, 1:], len(quantities), axis=1)
    values = dict(zip(quantities, blocks, strict=True))
    return Columns(joints, np.array(list(table.lines)), numbers[:, 0], values)


def _plain(name: str) -> str:
    """`FL_hip_joint.target` and `fl hip target (rad)` are the same."""
    words = re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", name.lower()))
    return "_".join(word for word in words if word != "joint")


def _has_any(header: list[str], joints: Sequence[str], quantities: Sequence[str]) -> bool:
    return any(_plain(f"{joint}.{x}") in header for joint in joints for x in quantities)


def _find(names: list[str], header: list[str]) -> list[int]:
    if missing := [name for name in names if _plain(name) not in header]:
        more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
        raise InputError(
            f"has no column for {', '.join(missing[:_MOST_NAMED])}{more}. Add what is missing, or "
            "give the --config of the robot that was logged."
        )
    for name in names:
        if header.count(_plain(name)) > 1:
            raise InputError(f"has more than one column for {name}. Keep one.")
    return [header.index(_plain(name)) for name in names]


def _read_numbers(table: Table, columns: list[int]) -> np.ndarray:
    width = len(table.header)
    last = max(table.lines)
    numbers = np.full((len(table.lines), len(columns)), np.nan)
    for row, (line, cells) in zip(numbers, table.rows(), strict=True):
        if len(cells) < width and line == last:  # The logger was stopped as it wrote.
            continue
        if not len(trimmed(cells)) <= width <= len(cells):
            raise InputError(
                f"has {len(cells)} cells on line {line}, and {width} in its header. Fix or delete "
                "that line."
            )
        row[:] = [to_number(cells[column] or "nan", line) for column in columns]
    return numbers
