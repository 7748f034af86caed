"""Running a sweep: each run is a process, on cores or a GPU of its own."""

import contextlib
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple, TextIO

import filelock
import jax

from jaxrl_loco.config.files import find_config
from jaxrl_loco.config.own_code import lacks_code
from jaxrl_loco.errors import InputError, TrainingError, printable, warn
from jaxrl_loco.experiments.plan import Job, plan, require_same_run
from jaxrl_loco.fitting import FREE_ON_RESUME
from jaxrl_loco.paths import PathLike, expand_home, writable
from jaxrl_loco.runs.folders import (
    Run,
    claim,
    discard_if_unstarted,
    is_finished,
    open_run,
)
from jaxrl_loco.runs.manifest import read_manifest
from jaxrl_loco.runtime.machine import usable_cores

_POLL_SECONDS = 0.2
_WARNING = re.compile(r"(?:warning: |\S+:\d+: \w*Warning: )(.*)")  # ours, and Python's


class _Slot(NamedTuple):
    cores: list[int]  # none where a process cannot be held to some
    environment: dict[str, str]


def run_sweep(
    config: PathLike,
    vary: Mapping[str, Sequence[object]],
    out: PathLike,
    *,
    overrides: Mapping[str, object] | None = None,
    checkpoint: PathLike | None = None,
    jobs: int | None = None,
    quiet: bool = False,
) -> list[Run]:
    """Train every combination of some settings. Called again, it does only what is left.

    A run that fails does not stop the others. Once they have ended, a `TrainingError` names it.

    Args:
        config: a config file, or a bundled config's name.
        vary: by dotted path, the values to try. Each must be one that a command line can spell.
        out: a folder, which gets a run and a log for each combination.
        overrides: for every run.
        checkpoint: a run, or `"latest"`, whose weights every run starts from.
        jobs: how many train at once. The default is one for each GPU, or else for each core.
        quiet: print nothing.
    """
    if not isinstance(config, str | os.PathLike):
        raise InputError("Each run of a sweep is a process, so give a config's file or its name.")
    if jobs is not None and not 1 <= jobs <= 1024:
        raise InputError(f"jobs cannot be {jobs}. Give a number from 1 to 1,024.")
    file = find_config(config).absolute()
    folder = expand_home(out).absolute()
    planned = plan(file, vary, overrides or {}, checkpoint, folder)
    writable(folder / "run.log")
    left = [job for job in planned if not _is_finished(job)]

    def say(line: str) -> None:
        if not quiet:
            print(printable(line), flush=True)

    slots = _slots(min(jobs or _most_jobs(), len(left)))
    say(f"{len(planned)} runs in {folder}: {len(left)} left, {len(slots)} at a time.")
    if failures := _Runner(file, slots, say).run(left):
        lines = [
            f"{len(failures)} of {len(planned)} runs failed, and the rest are done:",
            *failures,
        ]
        raise TrainingError("\n  ".join(lines))
    for job in left:  # Its file may have been edited since, or another sweep have trained it.
        require_same_run(job)
    return [open_run(job.folder) for job in planned]


class _Runner:
    def __init__(self, file: Path, slots: list[_Slot], say: Callable[[str], None]) -> None:
        self._file = file
        self._say = say
        self._free: queue.SimpleQueue[_Slot] = queue.SimpleQueue()
        for slot in slots:
            self._free.put(slot)
        self._stopping = threading.Event()

    def run(self, jobs: list[Job]) -> list[str]:
        """Gives a line for each that failed. If it is interrupted, each saves before it ends."""
        with ThreadPoolExecutor(max(1, self._free.qsize())) as pool:
            try:
                results = [pool.submit(self._train, job) for job in jobs]
                while wait(results, _POLL_SECONDS).not_done:  # On Windows, Ctrl-C ends no wait.
                    pass
                return [line for result in results if (line := result.result())]
            finally:
                self._stopping.set()

    def _train(self, job: Job) -> str | None:
        """Another sweep into the same folder may come to the job too, so they take turns."""
        turn = filelock.FileLock(job.folder.with_name(f".{job.folder.name}.lock"))
        while not self._stopping.is_set():
            with contextlib.suppress(filelock.Timeout), turn.acquire(blocking=False):
                if not _is_being_trained(job):  # By a process that outlived an earlier sweep.
                    return None if _is_finished(job) else self._attempt(job)
            self._stopping.wait(_POLL_SECONDS)
        return None

    def _attempt(self, job: Job) -> str | None:
        log = job.folder.with_name(f"{job.folder.name}.log")
        began = time.monotonic()
        slot = self._free.get()
        try:
            status = self._run_process(job, slot, log)
        finally:
            self._free.put(slot)
        if status == 0:
            self._say(f"Done in {time.monotonic() - began:.0f} s: {job.folder.name}")
        if status == 0 or self._stopping.is_set():
            return None
        last = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        self._say(f"Failed: {job.folder.name}")
        return f"{log}: status {status}; {last}"

    def _run_process(self, job: Job, slot: _Slot, log: Path) -> int:
        command = [sys.executable, "-m", "jaxrl_loco.train", *self._flags(job)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | slot.environment
        # On Windows SIGTERM kills at once, and Ctrl-Break goes to a whole group of processes.
        group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        stop = getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM)
        with log.open("ab") as file, log.open(encoding="utf-8", errors="replace") as reader:
            reader.seek(0, os.SEEK_END)
            process = subprocess.Popen(
                command, stdout=file, stderr=file, env=environment, creationflags=group
            )
            if slot.cores:
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(process.pid, slot.cores)
            while process.poll() is None and not self._stopping.wait(_POLL_SECONDS):
                _repeat_warnings(reader, job)
            if process.poll() is None:
                process.send_signal(stop)
            status = process.wait()
            _repeat_warnings(reader, job)
        return status

    def _flags(self, job: Job) -> list[str]:
        config = f"--config={self._file}"
        if read_manifest(job.folder):
            free = {path: x for path, x in job.overrides.items() if path in FREE_ON_RESUME}
            free["total_steps"] = str(job.config.total_steps)
            needs_code = lacks_code(open_run(job.folder).config)
            return [f"--resume={job.folder}", *_as_flags(free), *[config] * needs_code]
        discard_if_unstarted(Run(job.folder, job.config), keep_folder=False)
        source = [f"--checkpoint={job.origin['run']}"] if job.origin else []
        return [config, f"--run_dir={job.folder}", *source, *_as_flags(job.overrides)]


def _repeat_warnings(log: TextIO, job: Job) -> None:
    """Print those that the run has added to its log since the last call."""
    for found in filter(None, map(_WARNING.match, log.read().splitlines())):
        warn(f"{job.folder.name}: {found[1]}")


def _as_flags(overrides: dict[str, str]) -> list[str]:
    return [f"--config.{path}={value}" for path, value in overrides.items()]


def _is_finished(job: Job) -> bool:
    return is_finished(Run(job.folder, job.config))


def _is_being_trained(job: Job) -> bool:
    if not read_manifest(job.folder) or not os.access(job.folder, os.W_OK):
        return False
    try:
        with claim(Run(job.folder, job.config)):
            return False
    except InputError:
        return True


def _most_jobs() -> int:
    platform = jax.default_backend()
    return {"cpu": usable_cores(), "gpu": jax.local_device_count()}.get(platform, 1)


def _slots(count: int) -> list[_Slot]:
    """The cores and the GPUs, dealt out."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    cores = cores[: usable_cores()]
    slots = []
    for index in range(count):
        environment = {}
        if jax.default_backend() == "gpu":
            environment["JAX_CUDA_VISIBLE_DEVICES"] = gpu = str(index % jax.local_device_count())
            environment["JAX_ROCM_VISIBLE_DEVICES"] = gpu
            environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        slots.append(_Slot(cores[index::count] if count <= len(cores) else [], environment))
    return slots
