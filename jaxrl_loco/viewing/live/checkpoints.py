"""Choosing among a run's checkpoints, while it may still be training."""

import contextlib
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from jaxrl_loco.errors import InputError, printable
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.runs.folders import Run, checkpoints_of

NEWEST = "newest"

_POLL_SECONDS = 1.0
_PROBLEM = '<p style="margin: 0.2em 0.7em; font-size: 0.8em; color: #c22">{}</p>'


def wait_for_checkpoint(run: Run) -> None:
    if not checkpoints_of(run).iterations():
        print(f"Waiting for the first checkpoint of {printable(run.path)}.", flush=True)
    while not checkpoints_of(run).iterations():
        time.sleep(_POLL_SECONDS)


class CheckpointChoice:
    """It only reads the run, and on a thread of its own, so that the robot never stutters."""

    def __init__(self, gui: Any, run: Run, weights: Weights) -> None:
        self._checkpoints = checkpoints_of(run)
        self._like = weights
        self._choice = gui.add_dropdown("checkpoint", self._options())
        self._problem = gui.add_html("", visible=False)
        self._reader = ThreadPoolExecutor(1)
        self._reading: Future[tuple[int, Weights] | None] | None = None
        self._due = 0.0
        self._unreadable = 0
        self.iteration = 0  # of the weights last given

    def news(self) -> Weights | None:
        """Other weights, once they have been chosen and read."""
        if self._reading is None and time.monotonic() >= self._due:
            self._due = time.monotonic() + _POLL_SECONDS
            self._reading = self._reader.submit(self._read)
        if self._reading is None or not self._reading.done():
            return None
        found = self._reading.result()
        self._reading = None
        shown = f"It shows iteration {self.iteration}." if self.iteration else ""
        self._problem.content = _PROBLEM.format(
            f"Checkpoint {self._unreadable} cannot be read. {shown}"
        )
        self._problem.visible = bool(self._unreadable)
        if found is None:
            return None
        self.iteration, weights = found
        return weights

    def _options(self, kept: str = NEWEST) -> tuple[str, ...]:
        numbers = map(str, reversed(self._checkpoints.iterations()))
        return tuple(dict.fromkeys((NEWEST, *numbers, kept)))

    def _read(self) -> tuple[int, Weights] | None:
        chosen = self._choice.value
        if (options := self._options(chosen)) != self._choice.options:
            self._choice.options = options
        newest = max(self._checkpoints.iterations(), default=0)
        wanted = newest if chosen == NEWEST else int(chosen)
        self._unreadable = 0
        if wanted == self.iteration:
            return None
        with contextlib.suppress(InputError):
            if saved := self._checkpoints.at(wanted, "agent"):
                return wanted, saved.restore({"actor": self._like})["actor"]
        self._unreadable = wanted
        return None
