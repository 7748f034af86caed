"""Printing a benchmark's table, with the machine that it ran on."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, since each can take a while."""
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)

    import jax  # Only now, or it would hold a GPU that the measured processes need.

    print(
        f"\n{jax.device_count()} x {jax.devices()[0].device_kind}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, JAX {version('jax')}, MuJoCo {version('mujoco')}"
    )


def seconds_of(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start
