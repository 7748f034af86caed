"""MuJoCo's own viewer: a controller that is steered from the keyboard, or a clip."""

import itertools
import os
import sys
import time
import warnings
from typing import Any

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.evaluation.loading import LoadedRun
from jaxrl_loco.tasks.evaluation import StepRecord
from jaxrl_loco.tasks.robot_task import Velocity
from jaxrl_loco.viewing.playback import Performance
from jaxrl_loco.viewing.preview import Preview
from jaxrl_loco.viewing.simulation import Controls, Simulation
from jaxrl_loco.viewing.stage import dress, follow

# GLFW's codes. The viewer keeps the letters for its own switches.
_RIGHT = 262
_LEFT = 263
_DOWN = 264
_UP = 265
_COMMA = 44
_PERIOD = 46
_SPACE = 32
_BACKSPACE = 259
_NUDGES = {
    _UP: (0.1, 0, 0),
    _DOWN: (-0.1, 0, 0),
    _COMMA: (0, 0.1, 0),
    _PERIOD: (0, -0.1, 0),
    _LEFT: (0, 0, 0.2),
    _RIGHT: (0, 0, -0.2),
}
_STEERING = "Arrows: speed and turn. Comma, full stop: sideways. Space: stand. "


class Keyboard:
    def __init__(
        self, limits: tuple[Velocity, Velocity] | None, command: tuple[float, ...]
    ) -> None:
        self._limits = limits
        self.command = np.array(command, np.float32)
        self.wants_reset = False

    def press(self, key: int) -> None:
        if self._limits and key in _NUDGES:
            nudged = np.clip(self.command + _NUDGES[key], *self._limits)
            self.command = nudged.round(3).astype(np.float32)
        elif key == _SPACE:
            self.command = np.zeros_like(self.command)
        elif key == _BACKSPACE:
            self.wants_reset = True


def has_display() -> bool:
    if sys.platform == "linux":
        return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return "SSH_CONNECTION" not in os.environ


def show(loaded: LoadedRun, performance: Performance) -> None:
    """Until the window is closed."""
    viewer = _import_viewer()
    task = loaded.config.robot_task()
    limits = task.command_range()
    command = performance.command or ((0.0, 0.0, 0.0) if limits else task.showcase())
    simulation = Simulation(loaded, command, performance.terrain())
    keyboard = Keyboard(limits, command or ())

    def step() -> StepRecord:
        return simulation.step(Controls(keyboard.command if limits else None))

    model = dress(simulation.scene, len(step().qpos), performance.meshes)
    data = mujoco.MjData(model)
    print(f"{_STEERING if limits else ''}Backspace: reset.", flush=True)
    with viewer.launch_passive(
        model, data, key_callback=keyboard.press, show_left_ui=False, show_right_ui=False
    ) as window:
        follow(window.cam, model)
        while window.is_running():
            due = time.monotonic() + task.control_dt
            record = step()
            if keyboard.wants_reset or record.fell or record.timed_out:
                simulation.reset()
                keyboard.wants_reset = False
            with window.lock():
                data.qpos = np.nan_to_num(record.qpos)
                mujoco.mj_forward(model, data)
            if limits:
                values = "\n".join(f"{value:+.1f}" for value in keyboard.command)
                window.set_texts((None, None, "forward, m/s\nleft, m/s\nyaw, rad/s", values))
            window.sync()
            time.sleep(max(0, due - time.monotonic()))


def replay(preview: Preview) -> None:
    """Again and again, until the window is closed."""
    model = preview.model
    data = mujoco.MjData(model)
    viewer = _import_viewer()
    with viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False) as window:
        follow(window.cam, model)
        frames = itertools.cycle(range(len(preview.qpos)))
        while window.is_running():
            due = time.monotonic() + preview.dt
            frame = next(frames)
            with window.lock():
                data.qpos = preview.qpos[frame]
                mujoco.mj_forward(model, data)
            window.set_texts((None, None, "time, s", f"{frame * preview.dt:.1f}"))
            window.sync()
            time.sleep(max(0, due - time.monotonic()))


def _import_viewer() -> Any:
    """The viewer's own failures end the process, with no advice."""
    instead = "To write a web page instead, give --html=FILE."
    if sys.platform == "darwin" and "MJPYTHON_BIN" not in os.environ:
        raise InputError(f"On macOS, MuJoCo's window needs mjpython in place of python. {instead}")
    try:
        import glfw
        from mujoco import viewer
    except ImportError as error:
        raise InputError(f"MuJoCo's window cannot open ({error}). {instead}") from None
    with warnings.catch_warnings(action="ignore"):
        if not glfw.init():
            raise InputError(f"MuJoCo's window cannot reach the display. Check DISPLAY. {instead}")
    return viewer
