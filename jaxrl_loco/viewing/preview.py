"""A clip's own poses, to watch before training on it. Nothing is simulated."""

import dataclasses
from typing import NamedTuple

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.clip import Clip, read_clip
from jaxrl_loco.motion.library import MotionLibrary
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.tracking.task import Tracking
from jaxrl_loco.viewing.stage import dress


class Preview(NamedTuple):
    model: mujoco.MjModel
    qpos: np.ndarray  # [T, nq]
    dt: float


def preview_clip(
    config: Config, file: str | None, seconds: float | None, meshes: str | None = None
) -> Preview:
    """The config's robot on its floor. `file` takes the place of any that the config has."""
    task = config.robot_task()
    if not file and not isinstance(task, Tracking):
        raise InputError("That config has no clip. Give --clip=FILE, or a run, as in --run=latest.")
    clip = task.clip if isinstance(task, Tracking) else Clip()
    clip = dataclasses.replace(clip, file=file or clip.file)
    robot = dataclasses.replace(config.robot, driven=())
    rows = read_clip(clip, robot, task.control_dt)

    scene = LeggedScene(robot, Physics(contacts="all", self_collision=False))
    motion = MotionLibrary([rows], robot, task.control_dt)
    steps = None if seconds is None else max(1, round(seconds / task.control_dt))
    return Preview(dress(scene, scene.model.nq, meshes), motion.qpos[:steps], task.control_dt)
