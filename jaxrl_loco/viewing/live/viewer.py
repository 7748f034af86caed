"""The live viewer of a controller: a simulation in real time, with its scene, panel and plots."""

import time
from typing import Any

import numpy as np

from jaxrl_loco.evaluation.loading import LoadedRun
from jaxrl_loco.tasks.evaluation import StepRecord
from jaxrl_loco.viewing.live.checkpoints import CheckpointChoice
from jaxrl_loco.viewing.live.panel import FLOOR, PUSH, RESET, Panel
from jaxrl_loco.viewing.live.plots import Plots
from jaxrl_loco.viewing.live.scene import LiveScene
from jaxrl_loco.viewing.live.sight import Sight
from jaxrl_loco.viewing.playback import Performance
from jaxrl_loco.viewing.simulation import Simulation
from jaxrl_loco.viewing.stage import dress

_FRAME_SECONDS = 0.03
_PLOT_SECONDS = 0.25
_LYING_SECONDS = 1.5  # for which a failure is shown, before a reset
_LONGEST_CATCH_UP = 0.1  # s
_IDLE_SECONDS = 0.1


class Viewer:
    def __init__(self, server: Any, loaded: LoadedRun, performance: Performance) -> None:
        self._server = server
        self._loaded = loaded
        self._meshes = performance.meshes
        self._task = task = loaded.config.robot_task()
        standing = (0.0, 0.0, 0.0) if task.command_range() else task.showcase()
        self._command = performance.command or standing
        courses = {name: x.terrain for name, x in task.scenarios().items() if x.terrain}
        self._grounds = {performance.course or FLOOR: performance.terrain(), FLOOR: None} | courses
        self.panel = Panel(server.gui, task, self._command, list(self._grounds))
        self._checkpoints = None
        if loaded.run and loaded.weights:
            with self.panel.conditions:
                self._checkpoints = CheckpointChoice(server.gui, loaded.run, loaded.weights)
        self._sight = Sight(server.gui, task)
        self._plots = Plots(server.gui, task, loaded.config.robot)
        self._random = np.random.default_rng(0)
        self._weights = loaded.weights
        self._kick = np.zeros(2)
        self._ends_at = np.inf
        self._has_failed = False
        self._build()

    def run(self, seconds: float) -> None:
        """It rests while nobody watches, so as not to slow a run that is training."""
        began = due = shown = plotted = time.monotonic()
        while (now := time.monotonic()) < began + seconds:
            is_watched = bool(self._server.get_clients())
            if self.panel.is_paused.value and is_watched:
                self._obey()
                self.show()
                self._report()
            if self.panel.is_paused.value or not is_watched:
                time.sleep(_IDLE_SECONDS)
                continue
            self.step()
            if now >= shown + _FRAME_SECONDS:
                self.show()
                shown = now
            if now >= plotted + _PLOT_SECONDS:
                self.plot()
                plotted = now
            due = max(due, now - _LONGEST_CATCH_UP) + self._task.control_dt / self.panel.speed.value
            time.sleep(max(0, due - time.monotonic()))

    def step(self) -> StepRecord:
        self._obey()
        if self._seconds >= self._ends_at:
            self._reset()
        return self._advance()

    def _advance(self) -> StepRecord:
        controls = self.panel.controls()._replace(kick=self._kick)
        self._kick = np.zeros(2)
        self._record = record = self._simulation.step(controls)
        self._sight.follow(record.situation)
        self._plots.add(record)
        self._seconds += self._task.control_dt
        self._has_failed |= bool(record.fell)
        if record.fell or record.timed_out:
            self._ends_at = min(self._ends_at, self._seconds + _LYING_SECONDS * bool(record.fell))
        return record

    def show(self) -> None:
        markers = self.panel.shows_markers.value
        sensed = (self._sight.scan(self._record.situation), self._sight.rays()) if markers else ()
        self._scene.show(self._record.qpos, self.panel.follows.value, markers, *sensed)
        self._sight.show_picture(self._simulation.signals())

    def plot(self) -> None:
        self._plots.draw()
        self._report()

    def _report(self) -> None:
        parts = [f"{self._seconds:.1f} s"]
        if self._checkpoints:
            parts.append(f"iteration {self._checkpoints.iteration}")
        if self._has_failed:
            parts.append("failed")
        if self.panel.is_paused.value:
            parts.append("paused, with a push to come" if self._kick.any() else "paused")
        self.panel.status.value = ", ".join(parts)

    def _build(self) -> None:
        self.panel.status.value = "compiling"
        self._ground = self.panel.ground.value
        self._simulation = Simulation(self._loaded, self._command, self._grounds[self._ground])
        self._simulation.weights = self._weights
        self._payload = 0.0
        self._reset()
        model = dress(self._simulation.scene, len(self._record.qpos), self._meshes)
        self._scene = LiveScene(self._server, model)
        self.show()
        self.panel.status.value = "ready"

    def _reset(self) -> None:
        self._simulation.reset()
        self._seconds = 0.0
        self._ends_at = np.inf
        self._has_failed = False
        self._kick = np.zeros(2)
        self._plots.clear()
        self._advance()

    def _obey(self) -> None:
        """Take up whatever has been chosen or pressed, paused or not."""
        if self.panel.ground.value != self._ground:
            self._scene.remove()
            self._build()
        if self.panel.payload.value != self._payload:
            self._payload = self.panel.payload.value
            self._simulation.load(self._payload)
        if self._checkpoints and (weights := self._checkpoints.news()):
            self._simulation.weights = self._weights = weights
        for request in self.panel.requests.take():
            if request == RESET:
                self._reset()
            if request == PUSH:
                angle = self._random.uniform(0, 2 * np.pi)
                self._kick = self.panel.push_speed.value * np.array([np.cos(angle), np.sin(angle)])
