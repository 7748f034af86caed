"""TensorBoard events, against environment steps.

An event file is a series of TFRecords, each an `Event` of TensorFlow's event.proto. They are
encoded here because the libraries that do so import cloud clients, and PyTorch if it is installed.
"""

import functools
import socket
import struct
import time
from pathlib import Path

import numpy as np

from jaxrl_loco.paths import writing
from jaxrl_loco.reporting.logger import Row

# Protocol Buffers' wire types, and the numbers of the messages' fields.
_VARINT, _DOUBLE, _BYTES, _FLOAT = 0, 1, 2, 5
_WALL_TIME, _STEP, _FILE_VERSION, _SUMMARY, _SESSION_LOG = 1, 2, 3, 5, 7  # Event
_VALUE = 1  # Summary
_TAG, _SIMPLE_VALUE = 1, 2  # Summary.Value
_STATUS, _START = 1, 1  # SessionLog's field, and its value


class TensorBoard:
    def __init__(self, folder: Path, after_steps: int) -> None:
        """Events that a stopped run wrote after `after_steps` are hidden, to be written again."""
        self._folder = folder
        name = f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}.{after_steps}"
        with writing(folder):
            self._file = (folder / name).open("wb")
        self._write(0, _sized(_FILE_VERSION, b"brain.Event:2"))
        self._write(after_steps + 1, _sized(_SESSION_LOG, _key(_STATUS, _VARINT) + _varint(_START)))

    def report(self, row: Row) -> None:
        values = b"".join(_scalar(tag, value) for tag, value in row.items() if "/" in tag)
        self._write(int(row["steps"]), _sized(_SUMMARY, values))  # One event for them all.

    def close(self) -> None:
        with writing(self._folder):
            self._file.close()

    def _write(self, step: int, content: bytes) -> None:
        event = _key(_WALL_TIME, _DOUBLE) + struct.pack("<d", time.time())
        event += _key(_STEP, _VARINT) + _varint(step) + content
        length = struct.pack("<Q", len(event))
        with writing(self._folder):
            self._file.write(length + _checksum(length) + event + _checksum(event))
            self._file.flush()


def _scalar(tag: str, value: float) -> bytes:
    number = _key(_SIMPLE_VALUE, _FLOAT) + np.array(value, "<f4").tobytes()
    return _sized(_VALUE, _sized(_TAG, tag.encode()) + number)


def _sized(field: int, content: bytes) -> bytes:
    return _key(field, _BYTES) + _varint(len(content)) + content


def _key(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _varint(number: int) -> bytes:
    """Seven bits in each byte, lowest first. The eighth says that more follow."""
    rest, low = divmod(number, 128)
    return bytes([128 | low]) + _varint(rest) if rest else bytes([low])


def _checksum(data: bytes) -> bytes:
    """TFRecord's masked CRC-32C."""
    table = _crc_table()
    crc = 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@functools.cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [crc >> 1 ^ 0x82F63B78 * (crc & 1) for crc in table]
    return table
