"""Fit each joint's armature, friction and damping to a log of a hanging robot.

python -m jaxrl_loco.identify LOG --config=CONFIG [--kp=X --kd=X] --out=DIR [--json]
"""

import json
import shlex
from collections.abc import Sequence

from absl import flags

from jaxrl_loco.command_line import parse_flags, run
from jaxrl_loco.errors import InputError, printable, warn
from jaxrl_loco.paths import expand_home


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    flags.DEFINE_string("config", None, "The recipe whose robot was logged.", given)
    for gain in ("kp", "kd"):
        flags.DEFINE_string(gain, None, "Logged gain: one value, or per joint (1,2,3).", given)
    flags.DEFINE_string("out", None, "The folder for config.py and fit.png.", given)
    flags.DEFINE_bool("json", False, "Print one JSON object.", given)
    files = parse_flags(given, arguments, __doc__, most_files=1)
    if not files or not given.config or not given.out:
        raise InputError(
            "Give a log, its robot's config and a folder, as in: log.csv --config=appo_go2 "
            "--out=my_go2"
        )

    from jaxrl_loco.hardware.identification.identifying import identify
    from jaxrl_loco.hardware.identification.summary import summary_json, summary_text

    out = expand_home(given.out)
    gains = {name: str(given[name].value) for name in ("kp", "kd") if given[name].present}
    fit = identify(expand_home(files[0]), given.config, gains, out)
    for note in fit.notes:
        warn(note)
    if given.json:
        print(json.dumps(summary_json(fit)))
        return
    print(summary_text(fit))
    config = shlex.quote(printable(out / "config.py"))
    print(f"Train it with:\n  python -m jaxrl_loco.train --config={config}")


if __name__ == "__main__":
    run(main)
