"""usage: jaxrl-loco COMMAND [--help] [--flag=VALUE ...]"""

import ast
import runpy
import sys
from collections.abc import Sequence

from jaxrl_loco import __version__
from jaxrl_loco.command_line import run
from jaxrl_loco.errors import InputError, printable, suggest

COMMANDS = {
    "train": "train a controller, or resume a run",
    "play": "watch and steer one; try: jaxrl-loco play --run=pretrained:go2 --live",
    "evaluate": "evaluate and stress-test it",
    "export": "write it as ONNX and C",
    "sweep": "train every combination of some settings",
    "compare": "tabulate and plot runs, over their seeds",
    "record": "record a run as a clip or as demonstrations",
    "retarget": "retarget BVH motion capture to a humanoid",
    "import_robot": "turn a URDF, xacro or MJCF file into a config",
    "identify": "fit a robot's joints to a log",
    "rehearse": "simulate a Unitree robot, on its own protocol",
    "run_robot": "drive a Unitree robot",
}
_LISTS = {"configs": "list the bundled configs", "runs": "list the runs under runs/"}


def main(arguments: Sequence[str]) -> None:
    """All but the commands that have modules of their own."""
    match arguments:
        case [] | ["-h" | "--help" | "help"]:
            print(__doc__, end="\n\n")
            for name, meaning in (COMMANDS | _LISTS).items():
                print(f"  {name:<14}{meaning}")
        case ["--version"]:
            print(__version__)
        case ["configs"]:
            _list_configs()
        case ["runs"]:
            _list_runs()
        case [name, *_] if name in _LISTS:
            raise InputError(f"{name} takes no arguments: it will {_LISTS[name]}.")
        case [name, *_]:
            raise InputError(f"There is no command {name!r}. {suggest(name, COMMANDS | _LISTS)}")


def _list_configs() -> None:
    from jaxrl_loco.config.files import bundled_configs

    for name, path in bundled_configs().items():
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        print(f"{name:<19}{summary.splitlines()[0]}")


def _list_runs() -> None:
    from jaxrl_loco.reporting.jsonl import read_rows
    from jaxrl_loco.runs.folders import METRICS, runs_under
    from jaxrl_loco.runs.manifest import read_manifest

    runs = list(runs_under())
    if not runs:
        print("There are no runs under runs/. Start one with: jaxrl-loco train --config=appo_go1")
    for path in reversed(runs):
        rows = read_rows(path / METRICS)
        total = (read_manifest(path) or {}).get("total_steps", 0)
        progress = f"{min(rows[-1]['steps'], total) if rows else 0:,} of {total:,} steps"
        returns = [row["episode/return"] for row in rows if "episode/return" in row]
        print(printable(path), progress, *(f"return {x:.4g}" for x in returns[-1:]), sep="  ")


def start() -> None:
    name = sys.argv[1].replace("-", "_") if sys.argv[1:] else ""
    if name not in COMMANDS:
        run(main)
    del sys.argv[1]
    runpy.run_module(f"jaxrl_loco.{name}", run_name="__main__")


if __name__ == "__main__":
    start()
