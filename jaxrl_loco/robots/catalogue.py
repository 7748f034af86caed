"""The built-in models, by name."""

import mujoco

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.robots.go1 import go1_spec

_MODELS = {"go1": go1_spec}


def robot_spec(model: str) -> mujoco.MjSpec:
    """A new spec whose first body is the robot's free base."""
    if model not in _MODELS:
        raise InputError(f"robot.model cannot be {model!r}. {suggest(model, _MODELS)}")
    return _MODELS[model]()
