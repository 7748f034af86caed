"""Running the real commands, each in a process of its own, as a user would."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Trained(NamedTuple):
    seconds: float  # the whole command's wall clock
    peak_megabytes: float
    rows: list[dict[str, float]]


def train(config: str, run: Path, cache: Path, flags: Sequence[str]) -> Trained:
    command = [sys.executable, "-m", "jaxrl_loco.train", f"--config={config}", f"--run_dir={run}"]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    start = time.perf_counter()
    process = subprocess.Popen([*command, "--quiet", *flags], env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"Training {config} failed.")
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return Trained(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), rows)


def evaluate(run: Path, episodes: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "jaxrl_loco.evaluate", f"--run={run}", "--json"]
    return json.loads(subprocess.check_output([*command, f"--episodes={episodes}"]))
