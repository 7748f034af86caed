"""Write a run's whole controller as ONNX and as C, checked against JAX.

python -m jaxrl_loco.export --run=RUN --out=DIR [--prefix=NAME] [--plain]
"""

from collections.abc import Sequence

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import define_run_flags, parse_run_flags, run, start_jax
from jaxrl_loco.errors import InputError, printable


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    define_run_flags(given, "A run folder, or 'latest'.")
    flags.DEFINE_string("out", None, "The folder to write to.", given)
    flags.DEFINE_string("prefix", "controller", "Prefix of C symbols.", given)
    flags.DEFINE_bool("plain", False, "Also export for rl_sar and unitree_rl_lab.", given)
    parse_run_flags(given, arguments, __doc__)
    if not given.out:
        raise InputError("Say where to write, as in --out=controller.")
    start_jax(given.device)

    from jaxrl_loco.runs.folders import locate_run

    differences = jaxrl_loco.export_run(
        given.run, given.out, config=given.config, prefix=given.prefix, plain=given.plain
    )
    for language, difference in differences.items():
        if difference is None:
            print("No C compiler works here, so the C is unchecked. Run check.c where one does.")
        else:
            print(f"The {language.upper()} controller follows JAX to {difference:.1e} a step.")
    print(printable(f"Wrote {given.out}, from {locate_run(given.run)}. Start with its README.txt."))


if __name__ == "__main__":
    run(main)
