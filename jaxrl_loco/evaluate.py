"""Measure how well a run walks, on finer physics than it trained on.

python -m jaxrl_loco.evaluate --run=RUN [--json]
"""

import json
from collections.abc import Sequence

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import parse_flags, run
from jaxrl_loco.errors import InputError

_UNITS = {"speed_error": " m/s", "turn_error": " rad/s"}


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    flags.DEFINE_string("run", None, "A run folder, or 'latest'.", given)
    flags.DEFINE_string("config", None, "If the run used your own functions, their file.", given)
    flags.DEFINE_integer(
        "episodes", 64, "Ten-second trials, each with one command.", flag_values=given
    )
    flags.DEFINE_integer("seed", 0, "Chooses the commands.", flag_values=given)
    flags.DEFINE_bool("json", False, "Print one JSON object.", given)
    parse_flags(given, arguments, __doc__)
    if given.run is None:
        raise InputError("Say which run to evaluate, as in --run=latest.")

    results = jaxrl_loco.evaluate_run(
        given.run, episodes=given.episodes, seed=given.seed, config=given.config
    )
    if given.json:
        print(json.dumps(results))
        return
    for name, value in results.items():
        shown = "-" if value is None else f"{value:.4g}{_UNITS.get(name, '')}"
        print(f"{name.replace('_', ' '):<13}{shown}")


if __name__ == "__main__":
    run(main)
