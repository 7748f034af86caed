"""An imported robot's config.py: a built-in robot's recipe, scaled to its size."""

import dataclasses
from typing import Any

from jaxrl_loco.importing.importer import Imported
from jaxrl_loco.importing.scaling import scaled
from jaxrl_loco.runs.recipes import load_config

# By whether it is a biped, and whether it is to be agile: the recipe, and any steps of its own.
_RECIPES = {
    (False, False): ("appo_go1", 1_000_000),
    (False, True): ("appo_go2_agile", 20_000_000),
    (True, False): ("appo_g1", None),
    (True, True): ("appo_g1_agile", None),
}
_COMMENTS = {
    "joint_names": "Each tuple of one value a joint is in this order, as are the controller's.",
    "driven": "The policy drives these. The other joints are held at home.",
    "home": "The standing pose, rad.",
    "kp": "The motors' gains, in N m/rad and N m s/rad.",
    "feet": "Spheres in scene.xml, and each foot's place in the gait cycle.",
    "joint_feet": "The foot that each joint moves, and the change from home that lifts it.",
    "mirror_joints": "Each joint's twin on the other side, and -1 where that turns the other way.",
    "top_speed": "The file's speed limits, rad/s, where a motor's torque has fallen to nothing.",
    "corner_share": "It has all its torque up to this share of that speed.",
    "joint_damping": "The servos' own, beside kd, N m s/rad.",
    "wheels": "Their targets are speeds, and the policy never sees their angles.",
    "imu_quat": "The controller takes gyro and gravity in this frame. None is the base's.",
}
_TEMPLATE = '''\
"""An imported robot. Every value here is a first guess, and yours to change."""

from pathlib import Path

from jaxrl_loco import Config, Layout, Robot, load_config, scale_recipe

STEPS = {steps:_}  # on a CPU

ROBOT = Robot(
    model=Path(__file__).with_name("scene.xml").read_text(encoding="utf-8-sig"),
{robot}
)


def get_config(layout: Layout) -> Config:
    # A built-in robot's recipe, scaled to {mass:.3g} kg and {height:.2f} m.
    changes = {{
        "layout": "cpu",
        "robot": ROBOT,
        "total_steps": STEPS,
{changes}
    }}
    return scale_recipe(load_config("{recipe}", changes), layout)
'''


def config_text(imported: Imported, agile: bool = False) -> str:
    name, steps = _RECIPES[len(imported.robot.feet) == 2, agile]
    recipe = load_config(name, {"layout": "cpu"})
    lines = []
    for field in dataclasses.fields(imported.robot)[1:]:
        is_idle = field.name == "corner_share" and imported.robot.top_speed is None
        if (value := getattr(imported.robot, field.name)) not in ((), None) and not is_idle:
            lines += [f"    # {_COMMENTS[field.name]}"] if field.name in _COMMENTS else []
            lines += _wrap(f"    {field.name}=", value)
    changes = [
        line
        for path, value in scaled(imported, recipe, agile).items()
        for line in _wrap(f'        "{path}": ', value)
    ]
    return _TEMPLATE.format(
        robot="\n".join(lines),
        changes="\n".join(changes),
        recipe=name,
        steps=steps or recipe.total_steps,
        mass=imported.mass,
        height=imported.height,
    )


def _wrap(start: str, value: Any) -> list[str]:
    """Lines break only between items, so a name with spaces stays whole."""
    if len(line := f"{start}{value!r},") <= 100:
        return [line]
    indent = " " * (len(start) - len(start.lstrip()))
    rows = [""]
    for item in value:
        if rows[-1] and len(rows[-1]) + len(repr(item)) > 93 - len(indent):
            rows.append("")
        rows[-1] += f" {item!r},"
    return [f"{start}(", *(f"{indent}   {row}" for row in rows), f"{indent}),"]
