"""Running a sweep: each run is a process, on cores or a GPU of its own."""

import contextlib
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax

from jaxrl_loco.config.files import find_config
from jaxrl_loco.config.own_code import lacks_code
from jaxrl_loco.errors import InputError, TrainingError, printable
from jaxrl_loco.experiments.plan import Job, plan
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


class _Slot(NamedTuple):
    cores: list[int]  # none where a process cannot be held to some
    environment: dict[str, str]


def run_sweep(
    config: PathLike,
    vary: Mapping[str, Sequence[object]],
    out: PathLike,
    *,
    overrides: Mapping[str, object] | None = None,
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
        jobs: how many train at once. The default is one for each GPU, or else for each core.
        quiet: print nothing.
    """
    if not isinstance(config, str | os.PathLike):
        raise InputError("Each run of a sweep is a process, so give a config's file or its name.")
    if jobs is not None and not 1 <= jobs <= 1024:
        raise InputError(f"jobs cannot be {jobs}. Give a number from 1 to 1,024.")
    file = find_config(config).absolute()
    folder = expand_home(out).absolute()
    planned = plan(file, vary, overrides or {}, folder)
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
                return list(filter(None, pool.map(self._train, jobs)))
            finally:
                self._stopping.set()

    def _train(self, job: Job) -> str | None:
        while _is_being_trained(job):  # By a process that outlived an earlier sweep.
            if self._stopping.wait(_POLL_SECONDS):
                return None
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
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        with log.open("ab") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, env=os.environ | paths | slot.environment
            )
        if slot.cores:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(process.pid, slot.cores)
        while process.poll() is None:
            if self._stopping.wait(_POLL_SECONDS):
                process.terminate()
                break
        return process.wait()

    def _flags(self, job: Job) -> list[str]:
        config = f"--config={self._file}"
        if read_manifest(job.folder):
            free = {path: x for path, x in job.overrides.items() if path in FREE_ON_RESUME}
            free["total_steps"] = str(job.config.total_steps)
            needs_code = lacks_code(open_run(job.folder).config)
            return [f"--resume={job.folder}", *_as_flags(free), *[config] * needs_code]
        discard_if_unstarted(Run(job.folder, job.config), keep_folder=False)
        return [config, f"--run_dir={job.folder}", *_as_flags(job.overrides)]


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
