"""Group runs by the settings that differ, and show how each group did over its seeds.

python -m jaxrl_loco.compare RUN_OR_FOLDER... [--report=FILE]
"""

import sys
from collections.abc import Sequence

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import define_device_flag, parse_flags, run, start_jax
from jaxrl_loco.errors import InputError, printable


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    flags.DEFINE_string("report", None, "Also write a page: .html, .pdf, .png or .svg.", given)
    flags.DEFINE_list("conditions", [], "Evaluation conditions; default nominal,all.", given)
    flags.DEFINE_integer("episodes", 16, "Episodes per run and condition.", flag_values=given)
    flags.DEFINE_string("config", None, "The file with the runs' custom functions.", given)
    define_device_flag(given)
    paths = parse_flags(given, arguments, __doc__, most_files=sys.maxsize)
    if not paths:
        raise InputError("Say which runs to compare, or a folder of them, as in: runs/sweep")
    start_jax(given.device)

    from jaxrl_loco.experiments.comparing import table, verdict

    options: dict = {
        name: given[name].value for name in ("report", "conditions", "episodes", "config")
    }
    groups = jaxrl_loco.compare_runs(paths, **options)
    rows = table(groups)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(f"Means over seeds, with 95% intervals. Counts are of {given.episodes} episodes.")
    if len({group.judged_as for group in groups}) > 1:
        print("No one task suits them all. Compare only the rows that share a task.")
    elif len(groups) > 1:
        print(f"All had the commands and rewards of {printable(groups[0].label)}.")
    for line in verdict(groups):
        print(printable(line))
    if given.report:
        print(f"Wrote {printable(given.report)}.")


if __name__ == "__main__":
    run(main)
