"""The viewer's sliders, buttons and keys."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxrl_loco.tasks.conditions import LONGEST_DELAY
from jaxrl_loco.tasks.robot_task import RobotTask, Velocity
from jaxrl_loco.viewing.live.controls import Requests, Slider, on_key
from jaxrl_loco.viewing.simulation import Controls

FLOOR = "floor"
PUSH = "Push"
RESET = "Reset"

_AXES = (("forward, m/s", "I", "K"), ("left, m/s", "U", "O"), ("yaw, rad/s", "J", "L"))
_NUDGE = 0.1
_PART_KEYS = "123456789"


class Panel:
    def __init__(
        self, gui: Any, task: RobotTask, command: Velocity | None, grounds: Sequence[str]
    ) -> None:
        """The first of `grounds` is the one chosen."""
        self._gui = gui
        self.status = gui.add_text("state", "", disabled=True)
        with gui.add_folder("Command") as folder:
            self._command = self._command_sliders(task.command_range(), command)
            self._parts = self._part_sliders(task)
        folder.visible = bool(self._command or self._parts)
        with gui.add_folder("Playback"):
            self.requests = Requests(gui)
            self.requests.add(PUSH, "P")
            self.requests.add(RESET, "R")
            self.push_speed = Slider(gui, "push, m/s", (0, 6), 0.1, 1)
            self.is_paused = gui.add_checkbox("pause (Enter)", False)
            on_key(gui, "Pause", "enter", self._toggle_pause)
            self.speed = Slider(gui, "speed", (0.05, 1), 0.05, 1)
            self.follows = gui.add_checkbox("follow", True)
            self.shows_markers = gui.add_checkbox("contacts, rays", True)
        self.conditions = gui.add_folder("Conditions", expand_by_default=False)
        with self.conditions:
            self.ground = gui.add_dropdown("ground", grounds, visible=len(grounds) > 1)
            nominal = task.CONDITIONS["nominal"].friction[0]
            self._friction = Slider(gui, "friction", (0.05, max(1.5, 1.5 * nominal)), 0.05, nominal)
            self.payload = Slider(gui, "payload, share", (0, 1), 0.05, 0)
            self._delay = Slider(gui, "delay, ms", (0, 1000 * LONGEST_DELAY), 2, 0)

    def controls(self) -> Controls:
        return Controls(
            command=_values(self._command) if self._command else None,
            parts={name: _values(sliders) for name, sliders in self._parts.items()},
            friction=self._friction.value,
            delay=self._delay.value / 1000,
        )

    def _command_sliders(
        self, limits: tuple[Velocity, Velocity] | None, command: Velocity | None
    ) -> list[Slider]:
        if limits is None or command is None:
            return []
        sliders = []
        for (label, up, down), low, high, first in zip(_AXES, *limits, command, strict=True):
            ends = min(low, first, 0), max(high, first, 0)
            hint = f"Keys: {up} and {down}. Space stands."
            slider = Slider(self._gui, label, ends, 0.05, first, hint)
            on_key(self._gui, f"More {label}", up, functools.partial(slider.nudge, _NUDGE))
            on_key(self._gui, f"Less {label}", down, functools.partial(slider.nudge, -_NUDGE))
            sliders.append(slider)
        on_key(self._gui, "Stand", "space", self._stand)
        return sliders

    def _part_sliders(self, task: RobotTask) -> dict[str, list[Slider]]:
        keys = iter(_PART_KEYS)
        sliders: dict[str, list[Slider]] = {name: [] for name in task.command_parts}
        for name, part in task.command_parts.items():
            ends = np.column_stack([part.low, part.high]).tolist()
            for index, (low, high) in enumerate(ends):
                label = name if len(ends) == 1 else f"{name} {index}"
                key = next(keys, None)
                step = 10.0 ** np.floor(np.log10((high - low) / 20 or 1))
                middle, hint = (low + high) / 2, key and f"Key: {key}."
                slider = Slider(self._gui, label, (low, high), float(step), middle, hint)
                on_key(self._gui, f"Next {label}", key, slider.cycle)
                sliders[name].append(slider)
        return sliders

    def _stand(self) -> None:
        for slider in self._command:
            slider.set(0.0)

    def _toggle_pause(self) -> None:
        self.is_paused.value = not self.is_paused.value


def _values(sliders: Sequence[Slider]) -> np.ndarray:
    return np.array([slider.value for slider in sliders])
