"""From a log and a recipe to a folder with a fitted config and a plot."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxrl_loco.config.files import find_config
from jaxrl_loco.config.overrides import override
from jaxrl_loco.errors import InputError, import_extra, warn
from jaxrl_loco.hardware.identification.config_file import config_text
from jaxrl_loco.hardware.identification.fit import Fit, fit_log
from jaxrl_loco.hardware.identification.log import read_log
from jaxrl_loco.hardware.identification.plot import write_plot
from jaxrl_loco.paths import drafting, writable
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.runs.recipes import load_config
from jaxrl_loco.tasks.robot_task import RobotTask

_CONFIG = "config.py"
_PLOT = "fit.png"


def identify(log_path: Path, recipe: str, gains: Mapping[str, str], out: Path) -> Fit:
    """`gains` has any of kp and kd, as text."""
    if (out / _CONFIG).exists() or (out / _PLOT).exists():
        raise InputError(f"{out} already has a {_CONFIG} or a {_PLOT}. Choose another --out.")
    config = load_config(recipe)
    if not isinstance(config.task, RobotTask):
        raise InputError(f"{recipe} has no robot. Give the --config of the robot that was logged.")
    if config.robot.wheels:
        raise InputError(
            "identify replays angles, and a wheel's targets are speeds. Give a config without "
            "robot.wheels, and a log of the legs alone."
        )
    given = {name: _parse_gain(config.robot, name, text) for name, text in gains.items()}
    log = read_log(log_path, config.robot, given)
    writable(out / _CONFIG)
    can_plot = _can_plot()

    fit = fit_log(log, config.robot)
    with drafting(out) as draft:
        text = config_text(fit, config, find_config(recipe))
        (draft / _CONFIG).write_text(text, encoding="utf-8")
        if can_plot:
            write_plot(draft / _PLOT, fit)
    return fit


def _parse_gain(robot: Robot, name: str, text: str) -> np.ndarray:
    """[J], within the bounds of the robot's own setting."""
    try:
        value = getattr(override(robot, {name: text}), name)
    except InputError as error:
        raise InputError(f"--{error}") from None
    return np.full(len(robot.joint_names), value, float)


def _can_plot() -> bool:
    try:
        import_extra("matplotlib", "view")
    except InputError as error:
        warn(f"There will be no {_PLOT}. {error}")
        return False
    return True
