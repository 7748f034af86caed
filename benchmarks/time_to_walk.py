"""Wall clock from typing the command to a controller that walks.

python -m benchmarks.time_to_walk [--config ppo_go1_quick] [--seeds 5]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import judge, train
from benchmarks.report import print_table


def measure(config: str, seeds: int, folder: Path) -> Iterator[list[object]]:
    """The first seed finds the compilation cache empty, and fills it for the rest."""
    for seed in range(seeds):
        run = folder / str(seed)
        trained = train(config, run, folder / "cache", [f"--config.seed={seed}"])
        learning = trained.rows[-1]["seconds"] - trained.rows[0]["seconds"]
        costs = [f"{learning / trained.seconds:.0%}", f"{trained.peak_megabytes:.0f}"]
        yield [seed, "warm" if seed else "cold", f"{trained.seconds:.1f}", *costs, judge(run)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="ppo_go1_quick")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    header = ["seed", "cache", "seconds", "of which learning", "peak MB", "result"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, measure(arguments.config, arguments.seeds, Path(folder)))


if __name__ == "__main__":
    main()
