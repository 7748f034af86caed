"""What a controller is evaluated under. It is the same for every run of a task."""

import dataclasses
from typing import Any

import numpy as np

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.mdp.randomisation import Randomisation
from jaxrl_loco.physics.terrain import Terrain, course_of

LONGEST_DELAY = 0.1  # s: the room in the delay lines of the stress tests and the viewer

NOMINAL = Randomisation(
    mass_scale=(1.0, 1.0),
    payload_share=(0.0, 0.0),
    centre_of_mass_shift=0.0,
    friction=(0.8, 0.8),
    twist_friction=(0.02, 0.02),
    gain_scale=(1.0, 1.0),
    action_delay=(0.0, 0.0),
    gyro_noise=0.0,
    gravity_noise=0.0,
    joint_pos_noise=0.0,
    joint_vel_noise=0.0,
    push_speed=0.0,
)

_STRESSES: dict[str, dict[str, Any]] = {
    "noise": {
        "gyro_noise": 0.2,
        "gravity_noise": 0.05,
        "joint_pos_noise": 0.01,
        "joint_vel_noise": 1.0,
    },
    "delay": {"action_delay": (0.02, 0.02)},
    "payload": {"payload_share": (0.15, 0.15)},
    "friction": {"friction": (0.4, 0.4)},
    "pushes": {"push_speed": 0.5, "push_seconds": 3.0},
}


def stressed(
    nominal: Randomisation, stresses: dict[str, dict[str, Any]]
) -> dict[str, Randomisation]:
    """Return the conditions with no stress, with each alone, and with all together."""
    together = {name: value for stress in stresses.values() for name, value in stress.items()}
    every = {"nominal": {}, **stresses, "all": together}
    return {name: dataclasses.replace(nominal, **stress) for name, stress in every.items()}


CONDITIONS = stressed(NOMINAL, _STRESSES)

# Crossed under nominal conditions. The risers are near upright, and the treads and bumps are not
# those of the default terrain.
_COURSE = Terrain(
    levels=1,
    step_height=0.08,
    step_depth=0.34,
    slope=float(np.radians(15)),
    bump_height=0.06,
    cell_size=0.02,
    seed=1,
)
COURSES: dict[str, Terrain] = {
    kind: dataclasses.replace(_COURSE, kinds=(kind,)) for kind in _COURSE.kinds
} | {
    "kerbs": Terrain(("kerbs",), levels=1, step_height=0.12),
    "blocks": Terrain(("blocks",), levels=1, step_height=0.12, seed=1),
    "gaps": Terrain(("gaps",), levels=1, gap_width=0.15),
    "stones": Terrain(("stones",), levels=1, gap_width=0.2),
    "platforms": Terrain(("platforms",), levels=1, platform_height=0.25),
    "hurdles": Terrain(("hurdles",), levels=1, platform_height=0.15),
    # A building's: four risers up, and four down.
    "staircase": Terrain(("staircase",), levels=1, step_height=0.17, step_depth=0.3),
}


def find_course(name_or_file: str) -> Terrain:
    """Return one of `COURSES`, or the ground in a user's file."""
    if name_or_file.lower() in COURSES:
        return COURSES[name_or_file.lower()]
    if "." not in name_or_file:
        raise InputError(f"There is no course {name_or_file!r}. {suggest(name_or_file, COURSES)}")
    return course_of(name_or_file)
