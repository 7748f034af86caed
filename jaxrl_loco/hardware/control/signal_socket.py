"""The Unix socket through which any program gives the control loop live signals.

A message is one line of JSON, and then its array's numbers as little-endian float32, row by row:

    {"name": "depth", "shape": [240, 424], "intrinsics": [fx, fy, cx, cy]}

Only a depth image has intrinsics. Nothing is sent back. A bad message closes its connection.
"""

import contextlib
import errno
import json
import math
import os
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError, printable
from jaxrl_loco.hardware.control.camera import Intrinsics

Put = Callable[[str, np.ndarray, Intrinsics | None], None]

_LONGEST_HEADER = 4096  # bytes
_MOST_NUMBERS = 2**22
_SEND_SECONDS = 0.05


class SignalSender:
    """Sends live signals to `run_robot --signals=PATH`. Either program may start first."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.expanduser(path)  # noqa: PTH111
        self._socket: socket.socket | None = None

    def send(self, name: str, value: ArrayLike, intrinsics: Sequence[float] | None = None) -> bool:
        """Return whether a control loop was there to send it to."""
        array = np.asarray(value, "<f4")
        header = {"name": name, "shape": array.shape}
        header |= {} if intrinsics is None else {"intrinsics": tuple(map(float, intrinsics))}
        try:
            if self._socket is None:
                self._socket = socket.socket(socket.AF_UNIX)
                self._socket.settimeout(_SEND_SECONDS)
                self._socket.connect(self._path)
            self._socket.sendall(json.dumps(header).encode() + b"\n" + array.tobytes())
        except OSError:
            self.close()
        return self._socket is not None

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


@contextlib.contextmanager
def listening(path: Path, put: Put) -> Iterator[None]:
    """Serve on other threads. Only this user's programs can connect."""
    said: set[str] = set()

    class Connection(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            try:
                while message := _receive(self.rfile):  # type: ignore[arg-type]
                    put(*message)
            except (InputError, OSError) as error:
                if str(error) not in said:
                    said.add(str(error))
                    print(printable(f"A live signal was refused. {error}"), flush=True)

    mask = os.umask(0o177)
    try:
        _clear(path)
        server = socketserver.ThreadingUnixStreamServer(str(path), Connection)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {path} ({error.strerror or error}). Give a short path in a folder "
            "that you can write to."
        ) from None
    finally:
        os.umask(mask)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
        path.unlink(missing_ok=True)


def _clear(path: Path) -> None:
    """Remove a socket that a killed loop has left, and nothing else."""
    if not path.exists():
        return
    with socket.socket(socket.AF_UNIX) as probe:
        if not path.is_socket() or probe.connect_ex(str(path)) != errno.ECONNREFUSED:
            raise InputError(f"{path} is a file, or another loop listens there. Give another path.")
    path.unlink()


def _receive(stream: BinaryIO) -> tuple[str, np.ndarray, Intrinsics | None] | None:
    """Return None when the sender has gone, even in the middle of a message."""
    line = stream.readline(_LONGEST_HEADER)
    if not line.endswith(b"\n") and len(line) < _LONGEST_HEADER:
        return None
    try:
        header = json.loads(line)
        name, shape = str(header["name"]), [int(x) for x in header["shape"]]
        intrinsics = header.get("intrinsics") and Intrinsics(*map(float, header["intrinsics"]))
    except (ValueError, KeyError, TypeError, OverflowError):
        raise InputError('Start each message with a line {"name": ..., "shape": [...]}.') from None
    if min(shape, default=1) < 1 or math.prod(shape) > _MOST_NUMBERS or len(shape) > 8:
        raise InputError(f"A signal may have 1 to {_MOST_NUMBERS:,} numbers.")
    content = stream.read(4 * math.prod(shape))
    if len(content) < 4 * math.prod(shape):
        return None
    return name, np.frombuffer(content, "<f4").reshape(shape), intrinsics or None
