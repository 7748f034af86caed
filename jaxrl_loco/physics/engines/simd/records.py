"""The records of cpp/model.h, field for field. That file says what each field means."""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Options(NamedTuple):
    timestep: float
    gravity: np.ndarray
    impratio: float
    is_elliptic: bool
    contact_rows: int
    iterations: int
    threads: int
    has_plane: bool = False
    plane_height: float = 0.0
    field_corner: np.ndarray = np.zeros(2)
    cell_size: np.ndarray = np.ones(2)
    field_size: tuple[int, int] = (0, 0)


class Placement(NamedTuple):
    origin: np.ndarray
    axes: np.ndarray
    quat: np.ndarray


class Softness(NamedTuple):
    stiffness: float
    damping: float
    least: float
    most: float
    inverse_width: float
    midpoint: float
    power: float


class Link(NamedTuple):
    parent: int
    placement: Placement
    is_slide: bool
    motor: int
    reference: float
    torque_range: np.ndarray
    stiffness: float
    spring_rest: float
    damping: float
    range: np.ndarray
    limit: Softness
    friction_hardness: float
    friction_damping: float


class Body(NamedTuple):
    link: int
    placement: Placement
    principal_axes: np.ndarray


class Material(NamedTuple):
    condim: int
    is_grip: bool
    friction: tuple[float, ...]
    margin: float
    softness: Softness


class Geom(NamedTuple):
    link: int
    body: int
    shape: int
    placement: Placement
    size: np.ndarray
    reach: float
    touches_ground: bool
    on_ground: Material


class Pair(NamedTuple):
    first: int
    second: int
    reach: float
    material: Material


class Box(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    axes: np.ndarray
    size: np.ndarray


class BoxGroup(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    first: int
    size: int


Quantity = enum.IntEnum(
    "Quantity", "POSITION ORIENTATION VELOCITY SPIN TORQUE CONTACT_COUNT CONTACT_FORCE", start=0
)


class Sensor(NamedTuple):
    quantity: Quantity
    address: int
    size: int
    link: int
    placement: Placement
    geom: int = -1
    is_ground_only: bool = False


def table(records: Sequence[tuple[Any, ...]]) -> np.ndarray:
    """[records, words]: each float as a float32, and all else as an int32."""
    return np.stack([_words(x) for x in records]) if records else np.zeros((0, 1), np.int32)


def _words(value: Any) -> np.ndarray:
    if isinstance(value, tuple):
        return np.concatenate([_words(field) for field in value])
    array = np.ravel(value)
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int32).view(np.int32)
