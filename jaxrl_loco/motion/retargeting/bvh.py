"""Reading a BVH file as its joints' places. An `InputError` here goes on from the file's name."""

import json
import re
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from jaxrl_loco.errors import InputError

_MOTION = re.compile(r"MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE)
_WORDS = re.compile(r"(?:ROOT|JOINT)[ \t]+([^{\r\n]*)|[{}]|[^\s{}]+", re.IGNORECASE)


class Capture(NamedTuple):
    names: list[str]  # Without a namespace such as `mixamorig:`. An end site's is empty.
    parents: list[int]  # The root's is -1.
    places: np.ndarray  # [T, N, 3], in the file's own units and axes
    period: float  # s


class _Joint(NamedTuple):
    name: str
    parent: int
    offset: list[float]
    channels: list[str]


def read_bvh(content: bytes) -> Capture:
    text = content.decode(json.detect_encoding(content), "replace").replace(",", ".")
    if not (motion := _MOTION.search(text)):
        raise InputError("is no BVH file: it lacks the lines MOTION, Frames and Frame Time.")
    try:
        joints = _hierarchy(text[: motion.start()])
        numbers, period = np.array(text[motion.end() :].split(), float), float(motion[2])
    except (ValueError, IndexError, StopIteration):
        raise InputError("is damaged, in its hierarchy or in a number. Save it again.") from None
    frames, width = int(motion[1]), sum(len(joint.channels) for joint in joints)
    if numbers.size != frames * width or not width or not np.isfinite(numbers).all():
        raise InputError(
            f"should have {frames} frames of {width} finite numbers, and has {numbers.size} in "
            "all. Save it again."
        )
    if not (frames > 3 and 1e-4 <= period <= 0.2):
        raise InputError(
            f"has {frames} frames, {period:g} s apart. Give 4 or more, at 5 Hz or more."
        )
    places = _places(joints, numbers.reshape(frames, width))
    return Capture([x.name for x in joints], [x.parent for x in joints], places, period)


def _hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    above = [-1]
    words = _WORDS.finditer(text)
    for word in words:
        if word[1] is not None or word[0].lower() == "end":
            name = (word[1] or "").rpartition(":")[2].strip()
            joints.append(_Joint(name, above[-1], [], []))
        elif word[0] == "{":
            above.append(len(joints) - 1)
        elif word[0] == "}":
            above.pop()
        elif word[0].lower() == "offset":
            joints[-1].offset[:] = [float(next(words)[0]) for _ in range(3)]
        elif word[0].lower() == "channels":
            joints[-1].channels[:] = [next(words)[0].lower() for _ in range(int(next(words)[0]))]
    channels = [channel for joint in joints for channel in joint.channels]
    is_known = all(re.fullmatch("[xyz](position|rotation)", channel) for channel in channels)
    if not (is_known and above == [-1] and all(joint.offset for joint in joints)):
        raise ValueError("the hierarchy is not whole")
    return joints


def _places(joints: list[_Joint], numbers: np.ndarray) -> np.ndarray:
    """A position channel takes the place of the offset, as in MotionBuilder and Blender."""
    columns = iter(numbers.T)
    places, turns = [np.zeros((len(numbers), 3))], [Rotation.identity(len(numbers))]
    for joint in joints:
        offset, turn = np.tile(joint.offset, (len(numbers), 1)), turns[joint.parent + 1]
        for channel in joint.channels:
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                offset[:, axis] = next(columns)
            else:
                turn *= Rotation.from_rotvec(np.outer(next(columns), np.eye(3)[axis]), degrees=True)
        places.append(places[joint.parent + 1] + turns[joint.parent + 1].apply(offset))
        turns.append(turn)
    return np.stack(places[1:], axis=1)
