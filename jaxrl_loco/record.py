"""Record a run's transitions, as demonstrations for SAC or TD3.

python -m jaxrl_loco.record --run=RUN --out=FILE.npz [--rewards_from=CONFIG]
"""

from collections.abc import Sequence

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import define_run_flags, parse_run_flags, run, start_jax
from jaxrl_loco.errors import InputError, printable


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    define_run_flags(given, "A run folder, or 'latest'.")
    flags.DEFINE_string("out", None, "The .npz file to write.", given)
    flags.DEFINE_integer("steps", 50_000, "About how many transitions.", flag_values=given)
    flags.DEFINE_float("noise", 0.2, "The deviation added to each action.", flag_values=given)
    flags.DEFINE_integer("seed", 0, "Chooses the episodes.", flag_values=given)
    flags.DEFINE_string("rewards_from", None, "Pay this config's rewards, not the run's.", given)
    parse_run_flags(given, arguments, __doc__)
    if not given.out:
        raise InputError("Say where to write, as in --out=demonstrations.npz.")
    start_jax(given.device)

    options: dict = {
        name: given[name].value for name in ("steps", "noise", "seed", "rewards_from", "config")
    }
    jaxrl_loco.record_demonstrations(given.run, given.out, **options)
    print(f"Wrote {printable(given.out)}. Give it as --config.algorithm.demonstrations=FILE.")


if __name__ == "__main__":
    run(main)
