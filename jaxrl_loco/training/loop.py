"""The one training loop: iterate, report and save, until done or told to stop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from jaxrl_loco.errors import Interrupted, TrainingError
from jaxrl_loco.reporting.jsonl import MetricsFile
from jaxrl_loco.reporting.reporter import Reporter, Row
from jaxrl_loco.reporting.tensorboard import TensorBoard
from jaxrl_loco.reporting.terminal import terminal_view
from jaxrl_loco.training import hosts
from jaxrl_loco.training.runs import Run, write_config
from jaxrl_loco.training.session import Session
from jaxrl_loco.training.trainer import Trainer

Callback = Callable[[Row], object]

_ECHO_SECONDS = 0.2  # Wrappers such as `timeout` deliver one signal twice.


def train(run: Run, trainer: Trainer, on_iteration: Callback | None, quiet: bool) -> None:
    config, start = run.config, time.perf_counter()
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(_deferred_signals())
        stack.enter_context(hosts.watching_peers())
        reporters: list[Reporter] = []

        def add(reporter: Reporter) -> None:
            reporters.append(stack.enter_context(contextlib.closing(reporter)))

        if hosts.is_writer() and not quiet:
            add(terminal_view(run.path, config.iterations * config.steps_per_iteration))
        session = stack.enter_context(contextlib.closing(Session(trainer, run)))
        if hosts.is_writer():
            write_config(run)  # A resume may have changed it, and has now been seen to work.
            add(log := MetricsFile(run.path / "metrics.jsonl", session.iteration))
            add(TensorBoard(run.path, session.iteration * config.steps_per_iteration))
            start -= log.earlier_seconds

        previous, stop_signal = time.perf_counter(), 0
        while session.iteration < config.iterations and not stop_signal:
            metrics, now = session.iterate(), time.perf_counter()
            _check_health(metrics, session.iteration, config.steps_per_iteration)
            row = {
                "iteration": session.iteration,
                "steps": session.iteration * config.steps_per_iteration,
                "seconds": now - start,
                "time/steps_per_second": config.steps_per_iteration / (now - previous),
            } | metrics
            previous = now
            for reporter in reporters:
                reporter.report(row)
            if session.iteration % config.checkpoint_every == 0:
                session.save()
            if on_iteration:
                on_iteration(row)
            stop_signal = hosts.largest(signals[0] if signals else 0)
        session.save()

    if stop_signal:
        raise Interrupted(f"Stopped and saved. Go on with --resume={run.path}", stop_signal)


def _check_health(metrics: Row, iteration: int, steps: int) -> None:
    if not all(map(math.isfinite, metrics.values())):
        raise TrainingError(
            f"The loss is not finite at iteration {iteration}. Lower algorithm.learning_rate, or "
            "look for a reward term that can be huge."
        )
    if metrics["episode/diverged"] > steps / 2:
        raise TrainingError(
            f"Most steps of iteration {iteration} were not finite. Look for a reward or "
            "observation term that can give NaN, or shorten physics.timestep."
        )


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note a first SIGINT or SIGTERM in a list. A second one is handled as it would have been."""
    received: list[int] = []
    previous: dict[int, Any] = {}
    first_time = math.inf

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, frame: object) -> None:
        nonlocal first_time
        received.append(number)
        first_time = min(first_time, time.monotonic())
        if time.monotonic() > first_time + _ECHO_SECONDS:
            restore()
            signal.raise_signal(number)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            previous[number] = signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
