"""The control loops that an export carries, with the safety rules of `hardware.control`."""

from importlib import resources
from pathlib import Path
from string import Template

from jaxrl_loco.controller.export.to_c import template
from jaxrl_loco.errors import warn
from jaxrl_loco.hardware import control
from jaxrl_loco.hardware.control import controller, safety, states, watchdog

RUNTIME = "robot_runtime"


def loop_files(folder: Path, prefix: str) -> dict[str, str]:
    """Their text, by path. The `robot_loop` files are the user's to edit, and so never replaced."""
    constants = vars(controller) | vars(safety) | vars(states) | vars(watchdog)
    in_c = Template(template("robot_loop.c", prefix)).substitute(constants)
    files = _runtime()
    for name, text, marks in (
        ("robot_loop.c", in_c, (f"{prefix}_damping_kd", "BUTTON_START")),
        ("robot_loop.py", template("robot_loop.py"), (RUNTIME,)),
    ):
        path = folder / name
        if not path.exists():
            files[name] = text
        elif lacks := [x for x in marks if path.is_file() and x.encode() not in path.read_bytes()]:
            warn(
                f"{path} is kept, but makes no use of {lacks[0]}, so it may lack this export's "
                "safety rules or prefix. Move it away and export again, to get a new one."
            )
    return files


def _runtime() -> dict[str, str]:
    """The very loop that run_robot runs, as a package that needs nothing of the trainer."""
    modules = [x for x in resources.files(control).iterdir() if x.name.endswith(".py")]
    files = {}
    for module in (*modules, resources.files("jaxrl_loco") / "errors.py"):
        text = module.read_text(encoding="utf-8").replace(control.__name__, RUNTIME)
        files[f"{RUNTIME}/{module.name}"] = text.replace("jaxrl_loco.errors", f"{RUNTIME}.errors")
    return files
