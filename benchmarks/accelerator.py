"""All that there is to measure on a GPU, in under ten minutes.

python -m benchmarks.accelerator            # on one GPU
python -m benchmarks.accelerator --small    # a few robots, to try it on a CPU

Each row has a process of its own, with an empty compilation cache. One that fails, or runs out of
time, is reported, and the rest go on. The exit status is 1 if any did. Without --small,
nothing is measured unless JAX finds a GPU.
"""

import argparse
import functools
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.commands import judge, train
from benchmarks.report import print_table

CONFIG = "appo_go1"
_ITERATIONS = 4
_SMALL = {
    "networks.actor_sizes": (16,),
    "networks.critic_sizes": (16,),
    "algorithm.rollout_steps": 2,
    "algorithm.minibatches": 2,
}

Changes = dict[str, Any]
Cells = dict[str, str]
COLUMNS = ("start-up, s", "steps a second", "peak MB", "result")


class Job(NamedTuple):
    label: str
    measure: Callable[[], Cells]


def throughput(changes: Changes) -> Cells:
    """Start-up is the time to the end of the first iteration, and is nearly all compilation."""
    import jaxrl_loco

    config = jaxrl_loco.load_config(CONFIG, changes)
    config = jaxrl_loco.override(config, {"total_steps": _ITERATIONS * config.steps_per_iteration})
    rows: list[dict[str, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        jaxrl_loco.fit(config, run_dir=folder, on_iteration=rows.append, quiet=True)
    # By the second iteration's end, the collector has no lead left from the learner's compilation.
    cells = _pace([(row["seconds"], row["steps"]) for row in rows[1:]])
    rates = [f"{x} {rows[-1][f'physics/{x}_rate']:.1%}" for x in ("unconverged", "overflow")]
    return cells | {"start-up, s": f"{rows[0]['seconds']:.0f}", "result": ", ".join(rates)}


def brax_throughput(changes: Changes) -> Cells:
    """With our batch, networks and epochs. Brax has no actor that is averaged with its mirror."""
    import jaxrl_loco
    from benchmarks.peers import brax_ppo

    start = time.perf_counter()
    config = jaxrl_loco.load_config("ppo_go1", changes | {"networks.symmetric": False})
    config = jaxrl_loco.override(
        config, {"total_steps": brax_ppo.EPOCHS * config.steps_per_iteration}
    )
    notes: list[tuple[float, float]] = []

    def note(steps: int, actor: object) -> None:
        notes.append((time.perf_counter() - start, steps))

    brax_ppo.train(config, note)
    return _pace(notes[1:]) | {"start-up, s": f"{notes[0][0]:.0f}"}


def agreement(backend: str, robots: int) -> Cells:
    import jaxrl_loco
    from benchmarks.agreement import agreement

    found = agreement(jaxrl_loco.load_config(CONFIG), {"physics.backend": backend}, robots)
    return {"result": f"median {found.median:.1e} rad/s, worst {found.worst:.1e}"}


def time_to_walk(changes: Changes) -> Cells:
    """The whole command. This process must leave the GPU alone, for that command to have."""
    flags = [f"--config.{path}={value}" for path, value in changes.items()]
    with tempfile.TemporaryDirectory() as folder:
        trained = train(CONFIG, Path(folder, "run"), Path(folder, "cache"), flags)
        verdict = judge(Path(folder, "run"))
    return {
        "start-up, s": f"{trained.rows[0]['seconds']:.0f}",
        "steps a second": f"{trained.pace:,.0f}",
        "result": f"after {trained.seconds:.0f} s it {verdict}",
    }


def find_gpu() -> Cells:
    """Name JAX's GPU. Without one, or without its plugin, JAX falls back to the CPU."""
    import jax

    device = jax.local_devices()[0]
    if device.platform != "gpu":
        return {"result": f"FAILED: JAX found only a {device.platform.upper()}."}
    return {"result": f"{jax.local_device_count()} x {device.device_kind}, JAX {jax.__version__}"}


def require_gpu() -> None:
    """Ask in another process, since this one would hold on to the GPU's memory."""
    found = attempt(Job("GPU", find_gpu), seconds=120)["result"]
    if found.startswith("FAILED"):
        sys.exit(
            f"This benchmark needs a GPU. {found.removeprefix('FAILED: ')}\n"
            "Install the cuda12 or cuda13 extra, or give --small to try it on a CPU."
        )
    print(f"On {found}.\n", flush=True)


def jobs(small: bool) -> Iterator[Job]:
    """The most wanted first, in case time runs out."""

    def sized(layout: str, backend: str, robots: int) -> Changes:
        changes = {"layout": layout, "physics.backend": backend, "num_envs": robots}
        return changes | _SMALL if small else changes

    def speed(layout: str, backend: str, robots: int) -> Job:
        measure = functools.partial(throughput, sized(layout, backend, robots))
        return Job(f"{layout} layout, {backend}, {robots:,} robots", measure)

    usual, *others = (8,) if small else (4096, 1024, 16384)
    walk = _SMALL | {"num_envs": usual, "total_steps": 64} if small else {}
    yield Job("time to a walk", functools.partial(time_to_walk, walk))
    yield speed("gpu", "mjx", usual)
    yield speed("gpu", "warp", usual)
    yield speed("hybrid", "simd", usual)
    peer = sized("gpu", "simd" if small else "mjx", usual)
    label = f"Brax's PPO, {peer['physics.backend']}, {usual:,} robots"
    yield Job(label, functools.partial(brax_throughput, peer))
    for backend in ("warp",) if small else ("mjx", "warp"):
        measure = functools.partial(agreement, backend, min(usual, 128))
        yield Job(f"{backend} against native", measure)
    yield speed("cpu", "simd", min(usual, 256))
    for robots in others:
        yield speed("hybrid", "simd", robots)
        yield speed("gpu", "mjx", robots)
        yield speed("gpu", "warp", robots)


def attempt(job: Job, seconds: float) -> Cells:
    """A failure's `result` starts with FAILED."""
    if seconds <= 0:
        return {"result": "FAILED: no time was left. Raise --minutes."}
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(job, sender))
    process.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            return {"result": f"FAILED: it took over {seconds:.0f} s. Raise --minutes."}
        return receiver.recv()
    except EOFError:
        process.join()
        return {"result": f"FAILED: its process ended with status {process.exitcode}."}
    finally:
        process.kill()
        process.join()


def _serve(job: Job, sender: Connection) -> None:
    os.dup2(2, 1)  # Libraries' notices stay out of the table.
    if job.label.startswith("cpu layout"):
        os.environ["JAX_PLATFORMS"] = "cpu"
    # Warp allocates for itself, beside JAX.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        sender.send(job.measure())
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        sender.send({"result": f"FAILED: {cause[:300]}"})


def _pace(marks: list[tuple[float, float]]) -> Cells:
    """From (seconds, steps). On a GPU, the memory is JAX's there, which leaves out Warp's own."""
    import resource

    import jax

    start, steps_then = marks[0]
    end, steps_now = marks[-1]
    resident = 1e3 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", resident)
    pace = (steps_now - steps_then) / (end - start)
    return {"steps a second": f"{pace:,.0f}", "peak MB": f"{peak / 1e6:,.0f}"}


def run_all(work: list[Job], minutes: float) -> bool:
    """Print the table, and say whether every row succeeded. None may take over a third of it."""
    deadline = time.monotonic() + 60 * minutes
    results = []

    def row(job: Job) -> list[str]:
        cells = attempt(job, min(20 * minutes, deadline - time.monotonic()))
        results.append(cells.get("result", ""))
        return [job.label, *(cells.get(column, "") for column in COLUMNS)]

    print_table(["", *COLUMNS], map(row, work))
    return not any(result.startswith("FAILED") for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--minutes", type=float, default=9.5, help="for all the rows together")
    parser.add_argument("--only", default="", help="the rows whose label has this text")
    arguments = parser.parse_args()
    if not arguments.small:
        require_gpu()
    work = [job for job in jobs(arguments.small) if arguments.only in job.label]
    sys.exit(0 if run_all(work, arguments.minutes) else 1)


if __name__ == "__main__":
    main()
