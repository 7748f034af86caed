"""The bundled robot recipes, each ready to train with nothing else at hand."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl_loco import Config, load_config
from jaxrl_loco.config.files import bundled_configs
from jaxrl_loco.paths import PathLike, writable
from jaxrl_loco.runs.folders import checkpoints_of, create_run
from jaxrl_loco.tasks.robot_task import RobotTask
from jaxrl_loco.training.building import Trainer


def robot_presets() -> list[str]:
    return [name for name in bundled_configs() if isinstance(load_config(name).task, RobotTask)]


def load_preset(name: str, changes: Mapping[str, Any], folder: PathLike) -> Config:
    """A student gets an untrained teacher, and AMP a clip, in this empty folder.

    The general tracker gets the built-in clip.
    """
    if name.startswith("amp"):
        clip = writable(Path(folder, "standing.csv"))
        np.savetxt(
            clip, [[0, 0, 0.3, 0, 0, 0, 1, *load_config(name).robot.home]] * 30, delimiter=","
        )
        return load_config(name, {**changes, "task.clips.style.file": str(clip)})
    if name.endswith("general"):
        return load_config(name, {**changes, "task.clip.file": None})
    if not name.startswith("distillation"):
        return load_config(name, changes)
    sized = {"layout": changes.get("layout", "auto"), "physics.backend": "native", "num_envs": 8}
    trainer = Trainer(load_config("ppo_go1_teacher", sized))
    teacher = create_run(trainer.config, folder)
    agent = jax.jit(trainer.learner.new_agent)(jax.random.PRNGKey(0))
    checkpoints_of(teacher).save(1, {"agent": agent}, keep=1)
    return load_config(name, {**changes, "algorithm.teacher": str(teacher.path)})
