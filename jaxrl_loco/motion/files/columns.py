"""What each column of a table is: by its name where it has one, and else by its place."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.frames import wrong_width
from jaxrl_loco.motion.files.names import BASES, find_joints, meaningful, words
from jaxrl_loco.tables import TIME

RATE = "(motion|mocap)?(fps|hz|freq|frequency|(frame|sample|sampling)?rate)"
PERIOD = "dt|timestep|frame(time|duration|dt)"
FRAME_NUMBER = "frames?(no|num|number|id|idx|index)?|step"

_INDEX = r"|index|idx|i|n|no|id|row|unnamed\d*"
_BASE = f"({'|'.join(BASES)})?"
_POSITION = _BASE + "((p|t|pos|position|trans|translate|translation)w?)?"
_ROTATION = _BASE + "(q|r|quat|quaternion|rot|rotate|rotation|ori|orientation)w?"
_EULER = _BASE + "(rot|euler)?(roll|yaw)"
_UNITS = {
    "m": 1.0, "cm": 1e-2, "mm": 1e-3, "rad": 1.0, "deg": np.pi / 180, "degrees": np.pi / 180,
    "s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9,
}  # fmt: skip


class Columns(NamedTuple):
    pose: list[int]  # position, quaternion, joints
    quaternion_order: str
    clocks: dict[str, int]  # any of rate, period, time and frame
    is_named: bool
    foreign_names: Sequence[str]
    notices: Sequence[str]


def unit_of(name: str) -> float:
    """In SI units."""
    last = words(name.replace("\N{DEGREE SIGN}", " deg"))[-1:]
    return _UNITS.get("".join(last), 1.0)


def find_columns(
    header: Sequence[str], samples: dict[int, np.ndarray], joint_names: Sequence[str]
) -> Columns:
    """`samples` has the first few values of each column that holds numbers."""
    keys = [_key(name) for name in header]
    joints = find_joints(joint_names, header)
    base, order = _named_base(keys)
    clocks = _named_clocks(keys)

    known = {*joints, *base, *clocks.values()}
    rest = [i for i in samples if i not in known]
    wanted = (0 if base else 7) + (0 if joints else len(joint_names))
    notices = []
    while len(rest) > wanted and _is_index(keys[rest[0]], samples[rest[0]]):
        lead = rest.pop(0)
        if (samples[lead] == samples[lead].round()).all():
            clocks.setdefault("frame", lead)
        elif "time" not in clocks and lead < 3:
            clocks["time"] = lead
            notices.append(f"does not name column {lead + 1}, which is taken for times in seconds.")
    if wanted and len(rest) != wanted:
        raise wrong_width(
            f"{len(rest) + len(base) + len(joints)} columns of numbers", len(joint_names)
        )

    if not base:
        base, rest = rest[:7], rest[7:]
        order = "wxyz" if keys[base[3]].endswith("w") else "xyzw"
        base = _by_axis(base[:3], "xyz", keys) + _by_axis(base[3:], order, keys)
    foreign = () if joints else meaningful([header[i] for i in rest])
    return Columns(base + (joints or rest), order, clocks, bool(joints), foreign, notices)


def _key(name: str) -> str:
    """`Time (s)` and `time_ms` are both `time`."""
    parts = words(re.sub(r"[(\[]\D*[)\]]", "", name))
    return "".join(parts[:-1] if len(parts) > 1 and parts[-1] in _UNITS else parts)


def _find(pattern: str, keys: Sequence[str]) -> list[int]:
    return [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]


def _named_base(keys: Sequence[str]) -> tuple[list[int], str]:
    """Its seven columns, or none unless each is named once."""
    position = [_find(_POSITION + axis, keys) for axis in "xyz"]
    rotation = {axis: _find(_ROTATION + axis, keys) for axis in "xyz"}
    scalar = _find(f"({_ROTATION}|{_BASE})w", keys)
    has_angles = all(rotation.values()) or len(_find(_EULER, keys)) == 2
    if has_angles and not scalar and not _find(_ROTATION + "[03]", keys):
        raise InputError(
            "gives the base's rotation as three angles, which have many conventions. Give a "
            "quaternion, as columns qx, qy, qz and qw."
        )
    rotation["w"] = scalar
    order = "wxyz" if scalar < rotation["x"] else "xyzw"
    found = position + [rotation[axis] for axis in order]
    is_whole = all(len(places) == 1 for places in found)
    return [places[0] for places in found if is_whole], order


def _by_axis(columns: list[int], axes: str, keys: Sequence[str]) -> list[int]:
    """In the order of `axes`, if their names end in those letters, whatever else they say."""
    named = {keys[column][-1:]: column for column in columns}
    return [named[axis] for axis in axes] if named.keys() == set(axes) else columns


def _named_clocks(keys: Sequence[str]) -> dict[str, int]:
    patterns = {"rate": RATE, "period": PERIOD, "time": TIME, "frame": FRAME_NUMBER}
    found = {kind: _find(pattern, keys) for kind, pattern in patterns.items()}
    return {kind: places[0] for kind, places in found.items() if places}


def _is_index(key: str, values: np.ndarray) -> bool:
    return bool(re.fullmatch(_INDEX, key) and np.all(values[1:] > values[:-1]))
