"""The viewer's kinds of control: sliders that stay within their ends, buttons and keys."""

import math
import queue
from collections.abc import Callable
from typing import Any

_STOPS = 6  # presses of `cycle`, from one end to the other


class Slider:
    """viser takes any number that is typed, and a client may send anything."""

    def __init__(
        self,
        gui: Any,
        label: str,
        ends: tuple[float, float],
        step: float,
        first: float,
        hint: str | None = None,
    ) -> None:
        self._low, self._high = map(float, ends)  # viser casts to the type of its last value.
        self.value = float(first)
        self._handle = gui.add_slider(label, self._low, self._high, step, self.value, hint=hint)

        async def take(event: Any) -> None:  # A coroutine is called in order, and a function not.
            if event.client is not None:
                self.set(self._handle.value)

        self._handle.on_update(take)

    def set(self, value: float) -> None:
        if math.isfinite(value):
            self.value = min(max(value, self._low), self._high)
        if self._handle.value != self.value:
            self._handle.value = self.value

    def nudge(self, change: float) -> None:
        self.set(round(self.value + change, 3))

    def cycle(self) -> None:
        further = self.value + (self._high - self._low) / _STOPS
        self.set(self._low if self.value >= self._high else further)


class Requests:
    """Buttons with keys. Presses come on the server's threads, and are taken on the viewer's."""

    def __init__(self, gui: Any) -> None:
        self._gui = gui
        self._pressed: queue.SimpleQueue[str] = queue.SimpleQueue()

    def add(self, name: str, key: str) -> None:
        label = name.replace("_", " ")
        self._gui.add_button(f"{label} ({key})").on_click(lambda _: self._pressed.put(name))
        on_key(self._gui, label, key, lambda: self._pressed.put(name))

    def take(self) -> list[str]:
        return [self._pressed.get() for _ in range(self._pressed.qsize())]


def on_key(gui: Any, label: str, key: str | None, act: Callable[[], None]) -> None:
    gui.add_command(label, hotkey=key).on_trigger(lambda _: act())
