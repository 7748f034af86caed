"""What a motion file says, before any of it is guessed or checked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxrl_loco.errors import InputError


class BodyPositions(NamedTuple):
    pos: np.ndarray  # [T, B, 3]
    names: Sequence[str]  # empty if the file has none
    in_world: bool  # or else in the base's frame


class Clock(NamedTuple):
    rate: float | None = None
    times: np.ndarray | None = None  # [T] s
    frame_numbers: np.ndarray | None = None  # [T]


class Frames(NamedTuple):
    layout: str
    rows: np.ndarray  # [T, 7 + J]: position, quaternion, joint angles
    quaternion_order: str  # as the file says, or else as is usual for its layout
    clock: Clock
    is_named: bool = False  # so that the joints are in the robot's order by now
    foreign_names: Sequence[str] = ()  # its joints', if none is the robot's
    may_be_breadth_first: bool = False  # since Isaac Lab writes this layout
    bodies: BodyPositions | None = None
    notices: Sequence[str] = ()


def wrong_width(found: str, joints: int) -> InputError:
    return InputError(
        f"has {found}. Give {7 + joints}: the base's position (3), its quaternion (4), and the "
        f"robot's {joints} joint angles."
    )
