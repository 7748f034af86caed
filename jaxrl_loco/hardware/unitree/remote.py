"""Unitree's wireless remote: 40 bytes of the robot's state."""

import struct
from collections.abc import Collection

# From bit 0.
BUTTONS = (
    "R1", "L1", "start", "select", "R2", "L2", "F1", "F2",
    "A", "B", "X", "Y", "up", "right", "down", "left",
)  # fmt: skip
_LAYOUT = struct.Struct("<2sH2f8xf16x")  # a header, the buttons, left x, right x, and left y
_HEADER = b"\1\1"  # Any but zeros will do: Unitree's SDK takes 40 zeros for a lost remote.

Sticks = tuple[float, float, float]  # forward, left, turn left


def decode_remote(content: bytes) -> tuple[frozenset[str], Sticks]:
    _, bits, left_x, right_x, left_y = _LAYOUT.unpack(content)
    held = frozenset(name for bit, name in enumerate(BUTTONS) if bits >> bit & 1)
    return held, (left_y, -left_x, -right_x)


def encode_remote(held: Collection[str], sticks: Sticks) -> bytes:
    forward, left, turn = sticks
    bits = sum(1 << BUTTONS.index(name) for name in held)
    return _LAYOUT.pack(_HEADER, bits, -left, -turn, forward)
