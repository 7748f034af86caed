"""Train every combination of some settings. Rerun it to finish what is left.

python -m jaxrl_loco.sweep --config=CONFIG --vary=PATH=A,B [--vary=...] --out=DIR
"""

import shlex
import signal
from collections.abc import Sequence
from typing import NoReturn

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import parse_flags, run, start_jax
from jaxrl_loco.config.overrides import split_overrides
from jaxrl_loco.errors import STOP_SIGNALS, InputError, Interrupted, printable


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    flags.DEFINE_string("config", None, "A config file, or a bundled config's name.", given)
    flags.DEFINE_multi_string("vary", [], "A setting and its values, as in seed=0,1,2.", given)
    flags.DEFINE_string("out", None, "The folder for the runs.", given)
    flags.DEFINE_string("checkpoint", None, "Start every run from this run's weights.", given)
    flags.DEFINE_integer(
        "jobs", None, "Parallel runs; default one per GPU or core.", flag_values=given
    )
    overrides, arguments = split_overrides(arguments)
    parse_flags(given, arguments, __doc__, advice=" Write a setting as --config.NAME=VALUE.")
    if not given.config or not given.out:
        raise InputError("Say what to train, and where, as in --config=appo_go1 --out=runs/sweep.")
    start_jax(None)

    from jaxrl_loco.experiments.plan import split_values

    vary: dict[str, list[str]] = {}
    for text in given.vary:
        path, _, values = text.removeprefix("config.").partition("=")
        vary.setdefault(path.strip(), []).extend(split_values(values))
    jaxrl_loco.run_sweep(
        given.config,
        vary,
        given.out,
        overrides=overrides,
        checkpoint=given.checkpoint,
        jobs=given.jobs,
    )
    print(f"Compare them with:\n  python -m jaxrl_loco.compare {shlex.quote(printable(given.out))}")


def _stop(number: int, frame: object) -> NoReturn:
    raise Interrupted("Stopped and saved. Give the same command to go on.", number)


if __name__ == "__main__":
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    run(main)
