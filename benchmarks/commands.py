"""Running the real commands, each in a process of its own, as a user would."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxrl_loco import Config, Trainer
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.runs.folders import checkpoints_of, create_run

EPISODES = 16


class Trained(NamedTuple):
    seconds: float  # the whole command's wall clock
    peak_megabytes: float
    rows: list[dict[str, float]]

    @property
    def pace(self) -> float:
        """Steps a second, after the first iteration."""
        first, last = self.rows[0], self.rows[-1]
        return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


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


class Verdict(NamedTuple):
    falls: int
    speed_error: float | None
    turn_error: float | None

    @property
    def walks(self) -> bool:
        return not self.falls and (self.speed_error or 0) <= 0.15 and (self.turn_error or 0) <= 0.2

    def __str__(self) -> str:
        text = f"{'walks' if self.walks else 'does not walk'}: {self.falls} falls"
        if self.falls < EPISODES:
            text += f", {self.speed_error:.3f} m/s, {self.turn_error:.3f} rad/s"
        return text


def judge(run: Path) -> Verdict:
    command = [sys.executable, "-m", "jaxrl_loco.evaluate", f"--run={run}", "--json"]
    result = json.loads(
        subprocess.check_output([*command, f"--episodes={EPISODES}", "--conditions=nominal"])
    )["nominal"]
    return Verdict(*(result[name] for name in Verdict._fields))


def judge_actor(config: Config, actor: Weights) -> Verdict:
    """Judge weights that were trained outside any run."""
    with tempfile.TemporaryDirectory() as folder:
        run = create_run(Trainer(config).config, folder)
        checkpoints_of(run).save(1, {"agent": {"actor": actor}}, keep=1)
        return judge(run.path)
