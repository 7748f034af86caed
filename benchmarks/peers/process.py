"""Timing a peer, and judging its actors by this project's own evaluation."""

import importlib
import multiprocessing
import signal
import time
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import jaxrl_loco


class Snapshot(NamedTuple):
    seconds: float  # since the process was started
    steps: int
    actor: Any


def run_peer(peer: str, config: jaxrl_loco.Config) -> list[Snapshot]:
    """In a process of its own."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_train_peer, args=(peer, config, sender))
    start = time.perf_counter()
    snapshots = []
    process.start()
    sender.close()
    try:
        while receiver.poll(None):
            snapshots.append(Snapshot(time.perf_counter() - start, *receiver.recv()))
    except EOFError:
        process.join()
        if (status := process.exitcode or 0) < 0:
            raise SystemExit(f"{peer} crashed with {signal.Signals(-status).name}.") from None
        if status:
            raise SystemExit(f'{peer} failed. It needs: pip install ".[peers]"') from None
    finally:
        process.kill()
    return snapshots


def _train_peer(peer: str, config: jaxrl_loco.Config, sender: Connection) -> None:
    adapter = importlib.import_module(f"benchmarks.peers.{peer}_ppo")
    adapter.train(config, lambda *note: sender.send(note))
