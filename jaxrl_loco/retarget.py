"""Retarget human BVH motion capture to a clip for the G1 or another humanoid.

python -m jaxrl_loco.retarget FILE.bvh --out=FILE.csv [--config=my_robot/config.py]
"""

from collections.abc import Sequence

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import parse_flags, run, start_jax
from jaxrl_loco.errors import InputError, printable


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    flags.DEFINE_string("out", None, "The .csv file to write.", given)
    flags.DEFINE_string("config", None, "The target robot's config; default G1.", given)
    files = parse_flags(given, arguments, __doc__, most_files=1)
    if not (files and given.out):
        raise InputError("Name a BVH file and where to write, as in: walk.bvh --out=walk.csv")
    start_jax("cpu")
    robot = jaxrl_loco.load_config(given.config).robot if given.config else jaxrl_loco.g1()
    seconds = jaxrl_loco.retarget_clip(files[0], given.out, robot)
    print(printable(f"Wrote {seconds:.1f} s to {given.out}. Look at it with play --clip."))


if __name__ == "__main__":
    run(main)
