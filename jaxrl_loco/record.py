"""Record a run: as demonstrations for SAC or TD3, or as a clip.

python -m jaxrl_loco.record --run=RUN --out=FILE.npz [--rewards_from=CONFIG]
python -m jaxrl_loco.record --run=RUN --out=FILE.csv [--seconds=120]
"""

from collections.abc import Sequence

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import define_run_flags, parse_run_flags, run, start_jax
from jaxrl_loco.errors import InputError, printable

_OF_DEMONSTRATIONS = ("steps", "noise", "rewards_from")
_OF_CLIPS = ("seconds",)


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    define_run_flags(given, "A run folder, or 'latest'.")
    flags.DEFINE_string("out", None, "An .npz file of demonstrations, or a .csv clip.", given)
    flags.DEFINE_integer("steps", 50_000, "About how many transitions.", flag_values=given)
    flags.DEFINE_float("noise", 0.2, "Action noise std.", flag_values=given)
    flags.DEFINE_integer("seed", 0, "Episode seed.", flag_values=given)
    flags.DEFINE_string("rewards_from", None, "Use this config's rewards, not the run's.", given)
    flags.DEFINE_float("seconds", 120.0, "Clip length, s.", flag_values=given)
    parse_run_flags(given, arguments, __doc__)
    if not given.out:
        raise InputError("Say where to write, as in --out=demonstrations.npz.")
    is_clip = given.out.lower().endswith(".csv")
    own, others = (_OF_CLIPS, _OF_DEMONSTRATIONS) if is_clip else (_OF_DEMONSTRATIONS, _OF_CLIPS)
    for name in others:
        if given[name].present:
            raise InputError(
                f"--{name} is for {'an .npz' if is_clip else 'a .csv'} file. Leave it out."
            )
    start_jax(given.device)

    options: dict = {name: given[name].value for name in (*own, "seed", "config")}
    record = jaxrl_loco.record_clip if is_clip else jaxrl_loco.record_demonstrations
    record(given.run, given.out, **options)
    setting = "task.clips.style.file" if is_clip else "algorithm.demonstrations"
    print(f"Wrote {printable(given.out)}. Give it as --config.{setting}=FILE.")


if __name__ == "__main__":
    run(main)
