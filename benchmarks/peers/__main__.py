"""The time to a walk of this trainer, rsl_rl's PPO and Brax's, on one task and each engine.

python -m benchmarks.peers [--seeds 3] [--only rsl_rl]

On `native` every trainer has MuJoCo's C engine, and on `simd` every one has the vector engine. So
the rows of one engine compare the learners, and the rows of one trainer compare the engines.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import jaxrl_loco
from benchmarks.commands import Verdict, judge, judge_actor, train
from benchmarks.peers.process import run_peer
from benchmarks.peers.recipes import CONFIG, RECIPES
from benchmarks.report import print_table

OURS = "this one"
# Brax's users have MJX, so it also runs on that.
ENTRIES = [(trainer, backend) for backend in ("simd", "native") for trainer in (OURS, *RECIPES)]
ENTRIES.append(("brax", "mjx"))


class Result(NamedTuple):
    seconds: float
    steps: int
    pace: float  # steps a second, once started
    verdict: Verdict


def run_ours(backend: str, seed: int) -> Result:
    flags = [f"--config.physics.backend={backend}", f"--config.seed={seed}"]
    with tempfile.TemporaryDirectory() as folder:
        trained = train(CONFIG, Path(folder, "run"), Path(folder, "cache"), flags)
        verdict = judge(Path(folder, "run"))
    return Result(trained.seconds, int(trained.rows[-1]["steps"]), trained.pace, verdict)


def run_theirs(peer: str, backend: str, seed: int) -> Result:
    changes = RECIPES[peer] | {"physics.backend": backend, "seed": seed}
    config = jaxrl_loco.load_config(CONFIG, changes)
    first, *_, last = run_peer(peer, config)
    pace = (last.steps - first.steps) / (last.seconds - first.seconds)
    return Result(last.seconds, last.steps, pace, judge_actor(config, last.actor))


def race(trainer: str, backend: str, seeds: range) -> list[str]:
    """Medians over the seeds. Every run starts with nothing compiled."""
    results = [
        run_ours(backend, seed) if trainer == OURS else run_theirs(trainer, backend, seed)
        for seed in seeds
    ]
    seconds = statistics.median(result.seconds for result in results)
    pace = statistics.median(result.pace for result in results)
    walks = f"{sum(result.verdict.walks for result in results)} of {len(results)}"
    return [trainer, backend, f"{results[0].steps:,}", f"{pace:,.0f}", f"{seconds:.0f}", walks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first_seed", type=int, default=100)
    parser.add_argument("--only", default="", help="the rows whose trainer or engine has this text")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    entries = [entry for entry in ENTRIES if arguments.only in " ".join(entry)]
    header = ["trainer", "physics", "steps", "steps a second", "seconds", "seeds that walk"]
    print_table(header, (race(*entry, seeds) for entry in entries))


if __name__ == "__main__":
    main()
