"""The viewer's sliders, buttons and keys."""

import queue
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxrl_loco.tasks.conditions import LONGEST_DELAY
from jaxrl_loco.tasks.robot_task import RobotTask, Velocity
from jaxrl_loco.viewing.simulation import Controls

FLOOR = "floor"
PUSH = "Push (P)"
RESET = "Reset (R)"

_AXES = (("forward, m/s", "I", "K"), ("left, m/s", "U", "O"), ("yaw, rad/s", "J", "L"))
_NUDGE = 0.1
_PART_KEYS = "123456789"
_PART_STOPS = 6  # presses of its key, from one end of a part's range to the other


class Requests:
    """Buttons with keys. Presses come on the server's threads, and are taken on the viewer's."""

    def __init__(self, gui: Any) -> None:
        self._gui = gui
        self._pressed: queue.SimpleQueue[str] = queue.SimpleQueue()

    def add(self, label: str, key: str) -> None:
        self._gui.add_button(label).on_click(lambda _: self._pressed.put(label))
        on_key(self._gui, label, key, lambda: self._pressed.put(label))

    def take(self) -> list[str]:
        return [self._pressed.get() for _ in range(self._pressed.qsize())]


class Panel:
    def __init__(
        self, gui: Any, task: RobotTask, command: Velocity | None, grounds: Sequence[str]
    ) -> None:
        """The first of `grounds` is the one chosen."""
        self._gui = gui
        self.status = gui.add_text("state", "", disabled=True)
        with gui.add_folder("Command"):
            self._command = self._command_sliders(task.command_range(), command)
            self._parts = self._part_sliders(task)
        with gui.add_folder("Playback"):
            self.requests = Requests(gui)
            self.requests.add(PUSH, "P")
            self.requests.add(RESET, "R")
            self.push_speed = gui.add_slider("push, m/s", 0.0, 6.0, 0.1, 1.0)
            self.is_paused = gui.add_checkbox("pause (Enter)", False)
            on_key(gui, "Pause", "enter", self._toggle_pause)
            self.speed = gui.add_slider("speed", 0.05, 1.0, 0.05, 1.0)
            self.follows = gui.add_checkbox("follow", True)
            self.shows_markers = gui.add_checkbox("contacts, scan", True)
        self.conditions = gui.add_folder("Conditions", expand_by_default=False)
        with self.conditions:
            self.ground = gui.add_dropdown("ground", grounds, visible=len(grounds) > 1)
            nominal = task.CONDITIONS["nominal"].friction[0]
            self._friction = gui.add_slider(
                "friction", 0.05, max(1.5, 1.5 * nominal), 0.05, nominal
            )
            self.payload = gui.add_slider("payload, share", 0.0, 1.0, 0.05, 0.0)
            self._delay = gui.add_slider("delay, ms", 0, round(1000 * LONGEST_DELAY), 2, 0)

    def controls(self) -> Controls:
        return Controls(
            command=_values(self._command) if self._command else None,
            parts={name: _values(sliders) for name, sliders in self._parts.items()},
            friction=self._friction.value,
            delay=self._delay.value / 1000,
        )

    def _command_sliders(
        self, limits: tuple[Velocity, Velocity] | None, command: Velocity | None
    ) -> list[Any]:
        if limits is None or command is None:
            return []
        sliders = []
        for (label, up, down), low, high, first in zip(_AXES, *limits, command, strict=True):
            slider = self._gui.add_slider(
                label, min(low, first, 0.0), max(high, first, 0.0), 0.05, float(first),
                hint=f"Keys: {up} and {down}. Space stands.",
            )  # fmt: skip
            on_key(self._gui, f"More {label}", up, _nudger(slider, _NUDGE))
            on_key(self._gui, f"Less {label}", down, _nudger(slider, -_NUDGE))
            sliders.append(slider)
        on_key(self._gui, "Stand", "space", self._stand)
        return sliders

    def _part_sliders(self, task: RobotTask) -> dict[str, list[Any]]:
        keys = iter(_PART_KEYS)
        sliders: dict[str, list[Any]] = {name: [] for name in task.command_parts}
        for name, part in task.command_parts.items():
            ends = np.column_stack([part.low, part.high]).tolist()
            for index, (low, high) in enumerate(ends):
                label = name if len(ends) == 1 else f"{name} {index}"
                key = next(keys, None)
                slider = self._gui.add_slider(
                    label, low, high, (high - low) / 100 or 1.0, (low + high) / 2,
                    hint=key and f"Key: {key}.",
                )  # fmt: skip
                on_key(self._gui, f"Next {label}", key, _cycler(slider))
                sliders[name].append(slider)
        return sliders

    def _stand(self) -> None:
        for slider in self._command:
            slider.value = 0.0

    def _toggle_pause(self) -> None:
        self.is_paused.value = not self.is_paused.value


def on_key(gui: Any, label: str, key: str | None, act: Callable[[], None]) -> None:
    gui.add_command(label, hotkey=key).on_trigger(lambda _: act())


def _values(sliders: Sequence[Any]) -> np.ndarray:
    return np.array([slider.value for slider in sliders])


def _nudger(slider: Any, change: float) -> Callable[[], None]:
    def nudge() -> None:
        slider.value = round(min(max(slider.value + change, slider.min), slider.max), 3)

    return nudge


def _cycler(slider: Any) -> Callable[[], None]:
    def cycle() -> None:
        further = slider.value + (slider.max - slider.min) / _PART_STOPS
        slider.value = slider.min if slider.value >= slider.max else min(further, slider.max)

    return cycle
