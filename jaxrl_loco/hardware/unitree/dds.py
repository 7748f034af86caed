"""Topics of `messages` on one network interface, through Eclipse Cyclone DDS."""

import collections
import contextlib
import dataclasses
import socket
from pathlib import Path
from typing import Any, TypeVar
from xml.sax.saxutils import quoteattr

import numpy as np

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.hardware.unitree import cdr
from jaxrl_loco.hardware.unitree.idl import Dialect, cyclone, idl_type, type_id
from jaxrl_loco.hardware.unitree.messages import Message

LOOPBACK = ("lo", "lo0")

Endpoint = TypeVar("Endpoint", "Reader", "Writer")

_BATCH = 64
_LARGEST_DOMAIN = 232  # Higher ones would need ports over 65535.
_LOOPBACK_MULTICAST = """<AllowMulticast>spdp</AllowMulticast>
    <MulticastTimeToLive>0</MulticastTimeToLive>"""
_LOOPBACK_DISCOVERY = """<Discovery>
    <ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>30</MaxAutoParticipantIndex>
    <Peers><Peer Address="127.0.0.1"/></Peers>
</Discovery>"""


def configuration(interface: str) -> str:
    """On loopback, peers are sought by unicast, and by multicast that cannot leave the machine.

    Unitree's SDK on Cyclone 11 seeks its peers by multicast alone.
    """
    is_loopback = interface in LOOPBACK
    return f"""<CycloneDDS><Domain Id="any">
        <General>
            <Interfaces><NetworkInterface name={quoteattr(interface)}/></Interfaces>
            {_LOOPBACK_MULTICAST if is_loopback else ""}
        </General>
        {_LOOPBACK_DISCOVERY if is_loopback else ""}
    </Domain></CycloneDDS>"""


class Bus:
    """The quality of service is the default, as in Unitree's SDK: nothing waits, or is kept."""

    def __init__(self, interface: str, domain: int) -> None:
        known = [name for _, name in socket.if_nameindex()]
        if interface not in known:
            raise InputError(f"There is no interface {interface!r}. {suggest(interface, known)}")
        if not 0 <= domain <= _LARGEST_DOMAIN:
            raise InputError(f"There is no domain {domain}. Give one from 0 to {_LARGEST_DOMAIN}.")
        self.name = f"{interface}, domain {domain}"
        self.is_loopback = interface in LOOPBACK
        sockets = _sockets()
        try:
            self._domain = cyclone("domain").Domain(domain, configuration(interface))
            self._participant = cyclone("domain").DomainParticipant(domain)
        except cyclone("core").DDSException:
            raise InputError(
                f"DDS cannot start on {self.name}. Bring the interface up, with an IPv4 address."
            ) from None
        for descriptor in _sockets() - sockets if self.is_loopback else ():
            _bind_to_device(descriptor, interface)
        builtin = cyclone("builtin")
        self._publications, self._subscriptions = (
            builtin.BuiltinDataReader(self._participant, topic)
            for topic in (builtin.BuiltinTopicDcpsPublication, builtin.BuiltinTopicDcpsSubscription)
        )
        self._dialect: Dialect = "byte"
        self._endpoints: list[Reader | Writer] = []
        self._announced: dict[str, set[str]] = collections.defaultdict(set)

    def reader(self, topic: str, dtype: np.dtype, depth: int = 1) -> "Reader":
        """It keeps the newest `depth` messages."""
        return self._add(Reader(topic, dtype, depth))

    def writer(self, topic: str, dtype: np.dtype) -> "Writer":
        return self._add(Writer(topic, dtype))

    def discover(self) -> None:
        """Take note of new peers, and change to the `idl` dialect "uint8" if one speaks it."""
        writers = self._new_peers(self._publications)
        for peer in writers:
            self._announced[peer.topic_name].add(peer.type_name)
        for peer in (*writers, *self._new_peers(self._subscriptions)):
            dtypes = [x.dtype for x in self._endpoints if x.topic == peer.topic_name]
            if self._dialect == "byte" and any(peer.type_id == type_id(x, "uint8") for x in dtypes):
                self._dialect = "uint8"
                for endpoint in self._endpoints:
                    self._open(endpoint)

    def types_on(self, topic: str) -> set[str]:
        """The `typename`s that peers have been discovered to publish there."""
        return self._announced[topic]

    def _new_peers(self, announcements: Any) -> list[Any]:
        alive = [x for x in announcements.take(_BATCH) if x.sample_info.valid_data]
        return [x for x in alive if x.participant_key != self._participant.guid]

    def _add(self, endpoint: Endpoint) -> Endpoint:
        self._endpoints.append(endpoint)
        self._open(endpoint)
        return endpoint

    def _open(self, endpoint: "Reader | Writer") -> None:
        data_type = idl_type(endpoint.dtype, self._dialect)
        endpoint.open(cyclone("topic").Topic(self._participant, endpoint.topic, data_type))


@dataclasses.dataclass
class Reader:
    topic: str
    dtype: np.dtype
    depth: int

    def open(self, topic: Any) -> None:
        policy = cyclone("qos").Policy
        plain_cdr = policy.DataRepresentation(use_cdrv0_representation=True)
        qos = cyclone("qos").Qos(policy.History.KeepLast(self.depth), plain_cdr)
        self._reader = cyclone("sub").DataReader(topic.participant, topic, qos)

    def take(self) -> list[Message]:
        """Those that have come since the last call, oldest first."""
        samples = self._reader.take(self.depth)
        return [cdr.decode(x.content, self.dtype) for x in samples if x.sample_info.valid_data]


@dataclasses.dataclass
class Writer:
    topic: str
    dtype: np.dtype

    def open(self, topic: Any) -> None:
        self._writer = cyclone("pub").DataWriter(topic.participant, topic)

    def write(self, message: Message) -> None:
        self._writer.write(self._writer.data_type(cdr.encode(message)))

    def has_readers(self) -> bool:
        return self._writer.get_publication_matched_status().current_count > 0


def _sockets() -> set[int]:
    """This process's, on Linux."""
    return {int(path.name) for path in Path("/proc/self/fd").glob("*") if path.is_socket()}


def _bind_to_device(descriptor: int, interface: str) -> None:
    """Cyclone sends on the one interface, but would listen on them all.

    Before Linux 5.7, only root may change that.
    """
    with (
        socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_DGRAM) as copy,
        contextlib.suppress(PermissionError),
    ):
        copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
