"""What a run takes from other runs: a teacher, and demonstrations."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

from jaxrl_loco.config.own_code import with_code_of
from jaxrl_loco.core.env import Env
from jaxrl_loco.core.learner import Agent, Teacher
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.paths import expand_home
from jaxrl_loco.runs import compatibility
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.demonstrations import read_demonstrations
from jaxrl_loco.runs.fingerprints import refuse_edited_inputs
from jaxrl_loco.runs.folders import (
    DEMONSTRATIONS,
    TEACHER,
    Run,
    actor_in,
    checkpoints_of,
    edited_in,
    newest_agent,
    open_run,
)
from jaxrl_loco.runs.manifest import stored_fingerprints, write_manifest
from jaxrl_loco.runtime import hosts


class Sources:
    """A run keeps copies, so that it resumes whatever becomes of the originals."""

    def __init__(self, config: Config, env: Env, folder: Path | None) -> None:
        algorithm = config.algorithm
        self.teacher = self.demonstrations = None
        if teacher := algorithm.teacher_run():
            self._teacher_run = open_run(folder / TEACHER if folder else teacher.path)
            self.teacher = _open_teacher(self._teacher_run, config, env, teacher.encoder)
        if file := algorithm.demonstrations_file():
            self._file = folder / DEMONSTRATIONS if folder else expand_home(file)
            self.demonstrations = read_demonstrations(self._file, config, env)

    def copy_to(self, folder: Path) -> None:
        """Every host must call this."""
        if self.teacher:
            copy = Run(folder / TEACHER, self._teacher_run.config)
            checkpoints_of(copy).save(0, {"agent": Agent(self.teacher.weights)}, keep=1)
            if hosts.is_writer():
                write_manifest(copy.path, copy.config, stored_fingerprints(self._teacher_run.path))
        if self.demonstrations is not None and hosts.is_writer():
            shutil.copyfile(self._file, folder / DEMONSTRATIONS)


def _open_teacher(run: Run, config: Config, env: Env, encoder: Any) -> Teacher:
    source = f"The teacher {run.path}"
    networks = run.config.networks
    with_own_code = Run(run.path, with_code_of(run.config, config, partly=True))
    refuse_edited_inputs(edited_in(with_own_code), networks.actor_inputs)
    theirs, ours = (
        compatibility.of_task(each, networks.actor_inputs)
        for each in (with_own_code.config, config)
    )
    compatibility.require_same(theirs, ours, source)
    compatibility.warn_of_tuning(compatibility.of_tuning(with_own_code.config), config, source)
    for name in ("distribution", "tanh_limit"):
        if (wanted := getattr(networks, name)) != getattr(config.networks, name):
            raise InputError(f"{source} has networks.{name}={wanted}. Give the student the same.")
    if networks.actor_encoder:
        if encoder is None:
            raise InputError(
                f"{source} has your own encoder. Give it as algorithm.teacher_encoder."
            )
        networks = dataclasses.replace(networks, actor_encoder=encoder)
    actor = Actor(networks, env.observation_spaces, env.action_space)
    return Teacher(actor, actor_in(newest_agent(run), actor))
