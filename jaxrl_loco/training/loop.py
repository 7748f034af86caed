"""The one training loop: iterate, report and save, until done or told to stop."""

import contextlib
import itertools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from jaxrl_loco.config.storage import to_json
from jaxrl_loco.core.learner import Agent
from jaxrl_loco.errors import STOP_SIGNALS, Interrupted, import_extra
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.reporting.hardware import HardwareMonitor
from jaxrl_loco.reporting.jsonl import MetricsFile
from jaxrl_loco.reporting.logger import Logger, Row
from jaxrl_loco.reporting.tensorboard import TensorBoard
from jaxrl_loco.reporting.terminal import terminal_view
from jaxrl_loco.reporting.weights_and_biases import WeightsAndBiases
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import METRICS, Run
from jaxrl_loco.runs.manifest import note_resume
from jaxrl_loco.runtime import devices, hosts
from jaxrl_loco.runtime.layout import CPU_BACKENDS
from jaxrl_loco.training.building import Trainer
from jaxrl_loco.training.session import Session

Callback = Callable[[Row], object]
# From the weights and their iteration, to metrics. Every host calls it.
Evaluate = Callable[[Agent, int], Row]

_ECHO_SECONDS = 0.2  # Wrappers such as `timeout` deliver one signal twice.


def train(
    run: Run,
    trainer: Trainer,
    evaluate: Evaluate | None,
    on_iteration: Callback | None,
    own: Sequence[Logger],
    quiet: bool,
    resumed: bool = False,
) -> None:
    config = run.config
    start = time.perf_counter()
    with contextlib.ExitStack() as stack:
        stack.enter_context(hosts.watching_peers())
        stack.callback(devices.forget_programs)

        def opened(resource: Any) -> Any:
            return stack.enter_context(contextlib.closing(resource))

        # Until the session exists there is nothing to save, so a signal need not wait.
        loggers: list[Logger] = []
        if hosts.is_writer():
            loggers += map(opened, itertools.chain(own, _live_loggers(run, trainer, quiet)))
        session = Session(trainer, run)
        signals = stack.enter_context(_deferred_signals())
        opened(session)
        monitor = opened(HardwareMonitor()) if config.monitor_hardware else None
        if hosts.is_writer():
            if resumed:  # Only now has it been seen to work.
                note_resume(run.path, config, session.iteration, trainer.fingerprints)
            metrics_file = opened(MetricsFile(run.path / METRICS, session.iteration))
            loggers.insert(0, metrics_file)
            start -= metrics_file.earlier_seconds
            if "tensorboard" in config.log_to:
                steps = session.iteration * config.steps_per_iteration
                loggers.append(opened(TensorBoard(run.path, steps)))

        previous = time.perf_counter()
        stop_signal = 0
        while session.iteration < config.iterations and not stop_signal:
            metrics = session.iterate()
            now = time.perf_counter()
            row = {
                "iteration": session.iteration,
                "steps": session.iteration * config.steps_per_iteration,
                "seconds": now - start,
                "time/steps_per_second": config.steps_per_iteration / (now - previous),
            } | metrics
            previous = now
            if monitor:
                row |= monitor.sample()
            is_last = session.iteration == config.iterations
            if evaluate and (is_last or session.iteration % config.evaluate_every == 0):
                row |= evaluate(session.agent(), session.iteration)
            for logger in loggers:
                logger.report(row)
            if session.iteration % config.checkpoint_every == 0:
                session.save()
            if on_iteration:
                on_iteration(row)
            stop_signal = hosts.largest(signals[0] if signals else 0)
        session.save()

    if stop_signal:
        raise Interrupted(f"Stopped and saved. Go on with --resume={run.path}", stop_signal)


def _live_loggers(run: Run, trainer: Trainer, quiet: bool) -> Iterator[Logger]:
    """Those that start before the compiler does."""
    config = run.config
    if "wandb" in config.log_to:  # First, since it may ask for a login.
        yield WeightsAndBiases(run.path, config.name, to_json(config))
    if not quiet:
        yield terminal_view(
            run.path, config.iterations * config.steps_per_iteration, _banner(trainer)
        )


def _banner(trainer: Trainer) -> str:
    config = trainer.config
    parts = [f"{config.num_envs:,} environments"]
    note = ""
    if isinstance(trainer.env, RobotEnv):
        where = "the CPU" if config.physics.backend in CPU_BACKENDS else "the learner's devices"
        parts.append(f"{config.physics.backend} physics on {where}")
        if config.physics.engine:
            parts[-1] = "your own engine"
        if reason := trainer.env.simulator.fallback_reason:
            note = f"\nMuJoCo simulates, more slowly, since the vector engine cannot run: {reason}."
    parts.append(f"the learner on {devices.count()} x {jax.devices()[0].device_kind}")
    return f"Layout: {config.layout} ({'; '.join(parts)}){note}"


def check_logger(config: Config) -> None:
    if "wandb" in config.log_to:
        import_extra("wandb", "wandb")


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note a first signal to stop in a list. A second one is handled as it would have been."""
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
        for number in STOP_SIGNALS:
            previous[number] = signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
