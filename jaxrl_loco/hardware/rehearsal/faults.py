"""What can be made to go wrong in a rehearsal: the network, the sensors and the remote."""

import collections
from typing import Generic, TypeVar

import numpy as np

from jaxrl_loco.hardware.unitree.messages import Message, crc

# Each lasts from when it is injected until it is mended.
FAULTS = (
    "silence", "frozen", "bad_crc", "dead_imu", "frozen_imu", "infinite_gyro", "dead_encoders",
    "frozen_encoders", "hot_motor", "low_battery", "lost_remote", "stuck_remote", "frozen_camera",
    "cut_camera",
)  # fmt: skip

Packet = TypeVar("Packet")


class Link(Generic[Packet]):
    """One direction of the network."""

    def __init__(self, seed: int) -> None:
        self.delay = 0.0  # s
        self.loss = 0.0  # the share of packets
        self._random = np.random.default_rng(seed)
        self._on_the_way: collections.deque[tuple[float, Packet]] = collections.deque()

    def carry(self, sent: list[Packet], now: float) -> list[Packet]:
        """Those that arrive now."""
        kept = [message for message in sent if self._random.random() >= self.loss]
        self._on_the_way.extend((now + self.delay, message) for message in kept)
        arrived = []
        while self._on_the_way and self._on_the_way[0][0] <= now + 1e-9:
            arrived.append(self._on_the_way.popleft()[1])
        return arrived


class Faults:
    def __init__(self) -> None:
        self.active: set[str] = set()
        self.to_robot: Link[Message] = Link(seed=1)
        self.from_robot: Link[Message] = Link(seed=2)
        self.battery = 90.0  # %
        self.celsius = 35.0  # of every motor
        self._last: Message | None = None
        self._remote = b""

    @property
    def battery_percent(self) -> int:
        return 5 if "low_battery" in self.active else round(self.battery)

    def spoil_remote(self, remote: bytes) -> bytes:
        if "stuck_remote" not in self.active or not self._remote:
            self._remote = remote
        return bytes(len(remote)) if "lost_remote" in self.active else self._remote

    def spoil(self, state: Message) -> list[Message]:
        """What the robot sends in place of this sound state, with its CRC."""
        last = state if self._last is None else self._last
        for fault in sorted(self.active):
            _spoil(state, last, fault)
        state["crc"] = crc(state) ^ ("bad_crc" in self.active)
        self._last = last if "frozen" in self.active else state
        return [] if "silence" in self.active else [self._last]


def _spoil(state: Message, last: Message, fault: str) -> None:
    imu = state["imu_state"]
    motors = state["motor_state"]
    match fault:
        case "dead_imu":
            imu["quaternion"] = imu["gyroscope"] = 0
        case "frozen_imu":
            for name in ("quaternion", "gyroscope"):
                imu[name] = last["imu_state"][name]
        case "infinite_gyro":
            imu["gyroscope"][0] = np.inf
        case "dead_encoders":
            motors["q"] = motors["dq"] = 0
        case "frozen_encoders":
            for name in ("q", "dq"):
                motors[name] = last["motor_state"][name]
        case "hot_motor":
            motors["temperature"][2] = 125
