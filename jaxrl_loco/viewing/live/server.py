"""The viewer's web server."""

import contextlib
import io
import ipaddress
import socket
import urllib.parse
from collections.abc import Iterator
from http import HTTPStatus
from importlib import resources
from typing import Any, NamedTuple
from unittest import mock

from jaxrl_loco.errors import InputError, import_extra, printable, warn

LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    host: str = LOOPBACK
    port: int = 8080  # If it is taken, the next free one is used.


def require_viser() -> Any:
    return import_extra("viser", "live")


@contextlib.contextmanager
def serving(address: Address) -> Iterator[Any]:
    """It serves its own scripts, and asks the internet for nothing."""
    viser = require_viser()
    _check(address)
    with contextlib.redirect_stdout(io.StringIO()), _refusing_other_sites(address):
        server = viser.ViserServer(address.host, address.port, label="jaxrl_loco", verbose=False)
    try:
        # With its button hidden, viser would still open a public tunnel for a client that asked.
        server._websock_server.unregister_handler(viser._messages.ShareUrlRequest)
        server.gui.configure_theme(show_logo=False, show_share_button=False, control_width="large")
        script = (resources.files(__package__) / "inputs.js").read_text(encoding="utf-8")
        server._websock_server.queue_message(viser._messages.RunJavascriptMessage(script))
        server.gui.main_panel.dock_right()
        if not _is_loopback(address.host):
            warn(f"Anyone who can reach {address.host} can watch and steer: there is no password.")
        link = f"http://{printable(address.host)}:{server.get_port()}"
        print(f"Open {link} in a browser. Ctrl-C stops.", flush=True)
        yield server
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()


@contextlib.contextmanager
def _refusing_other_sites(address: Address) -> Iterator[None]:
    """Any page in the user's browser may open a WebSocket, and viser has no option to check it."""
    from websockets.asyncio import server

    serve = server.serve

    def guarded(*arguments: Any, process_request: Any, **options: Any) -> Any:
        def process(connection: Any, request: Any) -> Any:
            if _is_own_page(request.headers, address):
                return process_request(connection, request)
            return connection.respond(HTTPStatus.FORBIDDEN, "Open the viewer at its own address.\n")

        return serve(*arguments, process_request=process, **options)

    with mock.patch.object(server, "serve", guarded):
        yield


def _is_own_page(headers: Any, address: Address) -> bool:
    """A browser says which site asks. One that points its own name at loopback shows in `Host`."""
    host = headers.get("Host", "").lower()
    if _is_loopback(address.host) and not _is_loopback(urllib.parse.urlsplit(f"//{host}").hostname):
        return False
    return all(
        x.lower() in (f"http://{host}", f"https://{host}") for x in headers.get_all("Origin")
    )


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _check(address: Address) -> None:
    """viser would try port after port on an address that is not this machine's."""
    try:
        family, _, _, _, place = socket.getaddrinfo(address.host, 0)[0]
        socket.create_server(place[:2], family=family).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {address.host!r} ({error}). Give one of this machine's addresses."
        ) from None
