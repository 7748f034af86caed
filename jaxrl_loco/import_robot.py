"""Turn a URDF, xacro or MJCF file into a scene and a config that are ready to train.

python -m jaxrl_loco.import_robot FILE --out=DIR [--agile]
"""

import shlex
from collections.abc import Sequence

from absl import flags

from jaxrl_loco.command_line import parse_flags, run
from jaxrl_loco.errors import InputError, printable
from jaxrl_loco.importing.facing import YAWS
from jaxrl_loco.paths import drafting, expand_home, writable


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    flags.DEFINE_string("out", None, "The folder for scene.xml, config.py and robot.png.", given)
    flags.DEFINE_string("mesh_dir", None, "Where else to look for meshes and packages.", given)
    flags.DEFINE_list("feet", [], "Foot links; detected by default.", given)
    flags.DEFINE_float("height", None, "Standing base height, m.", 0.01, 10, flag_values=given)
    flags.DEFINE_enum("forward", "x", list(YAWS), "The robot's forward axis.", given)
    flags.DEFINE_bool("agile", False, "Write the longer recipe: running, climbing, pushes.", given)
    files = parse_flags(given, arguments, __doc__, most_files=1)
    if not files or not given.out:
        raise InputError("Say which file to import, and where to, as in: robot.urdf --out=my_robot")
    out = expand_home(given.out)
    for name in ("scene.xml", "config.py", "robot.png"):
        if (out / name).exists():
            raise InputError(f"{out} already has a {name}. Choose another --out.")

    from jaxrl_loco.importing.config_file import config_text
    from jaxrl_loco.importing.importer import import_file
    from jaxrl_loco.importing.picture import draw_robot

    mesh_dir = expand_home(given.mesh_dir) if given.mesh_dir else None
    if mesh_dir and not mesh_dir.is_dir():
        raise InputError(f"--mesh_dir: {mesh_dir} is not a folder. Check the path.")
    imported = import_file(expand_home(files[0]), mesh_dir, given.feet, given.height, given.forward)
    with drafting(writable(out / "config.py").parent) as draft:
        (draft / "scene.xml").write_text(imported.robot.model, encoding="utf-8")
        (draft / "config.py").write_text(config_text(imported, given.agile), encoding="utf-8")
        (draft / "robot.png").write_bytes(draw_robot(imported))

    sections = {
        "Found": imported.findings,
        "Repaired": imported.repairs,
        "Checked": imported.checks,
        "Doubtful": [f"WARNING: {doubt}" for doubt in imported.doubts],
    }
    for title, lines in sections.items():
        if lines:
            print(f"{title}:", *(f"  {printable(line)}" for line in lines), sep="\n")
    print(f"Look at {printable(out / 'robot.png')}, which shows its feet, axes and IMU.")
    config = shlex.quote(printable(out / "config.py"))
    print(f"Train it with:\n  python -m jaxrl_loco.train --config={config}")


if __name__ == "__main__":
    run(main)
