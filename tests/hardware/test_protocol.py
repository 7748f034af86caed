"""The expected values were computed by Unitree's Python SDK, on the Cyclone 0.10.2 that it pins."""

import hashlib
import itertools
import struct

import numpy as np
import pytest

import jaxrl_loco
from jaxrl_loco.hardware.unitree import cdr, messages
from jaxrl_loco.hardware.unitree.idl import type_id
from jaxrl_loco.hardware.unitree.models import MODELS
from jaxrl_loco.hardware.unitree.remote import decode_remote, encode_remote
from jaxrl_loco.robots.catalogue import joint_limits

# The start of the SHA-256 of `counting`'s bytes, its CRC, and the starts of its type's hash: on
# Cyclone 0.10.2, and on 11.
EXPECTED = {
    "GO_COMMAND": ("0cdb33f33ac2342a", 0xC8EDE027, "52cc8eb0d427", "12da99179559"),
    "GO_STATE": ("742d342c3eab1fa2", 0x6C0CB107, "08f239c471d3", "ef1819d05896"),
    "HG_COMMAND": ("5927976deb40b996", 0xA916DC65, "42b0283aa7e1", "ef636a54656d"),
    "HG_STATE": ("37e9f1174dbe3d14", 0x9B6F1DBA, "2be9706c9587", "860cfa7cbdcd"),
    "HG_BATTERY": ("da8222c88aceba52", None, "0cdba6862498", "8e2c6a51890d"),
    "REQUEST": ("ae3ba868612b2384", None, "c47a4429fcbf", "e0b8af240652"),
    "RESPONSE": ("0318c3fa756ae685", None, "d1c32cc02214", "aeb68b031dd7"),
}


def counting(dtype):
    """Its fields count from 1 to 100, again and again."""
    message = messages.blank(dtype)
    numbers = itertools.cycle(range(1, 101))

    def fill(part):
        for name in part.dtype.names or ():
            fill(part[name])
        if part.dtype.kind in "biuf":
            part[...] = np.reshape(list(itertools.islice(numbers, part.size)), part.shape)

    fill(message)
    if dtype.hasobject:
        message[dtype.names[1]][()] = "{}"
        message["binary"][()] = b"\1\2"
    return message


@pytest.mark.parametrize("name", EXPECTED)
def test_a_messages_bytes_crc_and_type_are_those_of_unitrees_sdk(name):
    digest, crc, old_type, new_type = EXPECTED[name]
    dtype = getattr(messages, name)
    content = cdr.encode(counting(dtype))
    assert hashlib.sha256(content).hexdigest().startswith(digest)
    decoded = cdr.decode(content, dtype)
    assert decoded == counting(dtype)
    assert crc is None or messages.crc(decoded) == crc
    assert type_id(dtype, "byte").equivalence_hash.hex().startswith(old_type)
    assert type_id(dtype, "uint8").equivalence_hash.hex().startswith(new_type)


def test_the_remote_has_unitrees_layout():
    content = bytearray(40)
    content[2:4] = 0b1100, 0b1
    for offset, value in {4: 0.25, 8: -0.5, 20: 1.0}.items():
        struct.pack_into("<f", content, offset, value)
    assert decode_remote(content) == ({"start", "select", "A"}, (1, -0.25, 0.5))
    assert encode_remote({"start", "select", "A"}, (1, -0.25, 0.5))[2:] == content[2:]


@pytest.mark.parametrize("name", MODELS)
def test_the_wires_joints_are_the_built_in_models(name):
    limits = MODELS[name].joint_limits
    assert tuple(limits) == getattr(jaxrl_loco, name)().joint_names
    np.testing.assert_allclose(list(limits.values()), joint_limits(name, list(limits)), atol=1e-6)
