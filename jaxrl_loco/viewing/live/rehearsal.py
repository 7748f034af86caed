"""The live viewer of a rehearsal: the simulated robot, and its remote."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from jaxrl_loco.hardware.rehearsal.body import Body
from jaxrl_loco.hardware.rehearsal.events import KEYS, STICKS, Event
from jaxrl_loco.viewing.live.controls import Requests, Slider
from jaxrl_loco.viewing.live.scene import LiveScene
from jaxrl_loco.viewing.stage import dress

_FRAME_SECONDS = 0.04
_BUTTON_KEYS = "12345 ticrbfgm"


@contextlib.contextmanager
def watching(server: Any, body: Body) -> Iterator[Callable[[], list[Event]]]:
    """Gives a function for the events since its last call. The scene has a thread of its own."""
    scene = LiveScene(server, dress(body.scene, body.scene.model.nq))
    sticks = {name: Slider(server.gui, name, (-1, 1), 0.05, 0) for name in STICKS}
    sent = dict.fromkeys(STICKS, 0.0)
    requests = Requests(server.gui)
    for key in _BUTTON_KEYS:
        requests.add(KEYS[key][0].name, key.upper().strip() or "space")

    def events() -> list[Event]:
        moved = {name: x.value for name, x in sticks.items() if x.value != sent[name]}
        sent.update(moved)
        return [*(Event(*move) for move in moved.items()), *map(Event, requests.take())]

    def keep_showing() -> None:
        while not closed.wait(_FRAME_SECONDS):
            if server.get_clients():
                scene.show(body.qpos)

    closed = threading.Event()
    thread = threading.Thread(target=keep_showing, daemon=True)
    thread.start()
    try:
        yield events
    finally:
        closed.set()
        thread.join()
