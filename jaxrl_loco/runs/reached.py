"""The commands that a run's weights were trained on, if it stopped before its curricula ended."""

import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.schema import leaves
from jaxrl_loco.mdp.terms import Curriculum, Progress
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.runs.folders import BEST, METRICS, Run, checkpoints_of
from jaxrl_loco.tasks.curricula import by_steps
from jaxrl_loco.tasks.robot_task import RobotTask

_COMMANDS = ("task.commands.", "task.command_parts.")


def with_reached_commands(run: Run, iteration: int) -> Run:
    """Returns the run with each command setting where its curriculum had it at this iteration."""
    task = run.config.task
    if not isinstance(task, RobotTask):
        return run
    finals = dict(leaves(task, "task"))
    changes = {}
    for name, term in task.curricula.items():
        if term.path.startswith(_COMMANDS):
            final = np.array(finals[term.path])
            value = _recorded(run, iteration, name)
            if value is None:
                value = _planned(term, iteration * run.config.steps_per_iteration, final)
            value = np.reshape(value, final.shape)
            if not np.allclose(value, final):
                changes[term.path] = value.astype(float).round(5).tolist()
    return Run(run.path, override(run.config, changes)) if changes else run


def _planned(term: Curriculum, steps: int, final: np.ndarray) -> np.ndarray:
    """Of weights alone, only a curriculum that goes by steps is known to have left its start."""
    start = np.reshape(term.start, final.shape)
    if term.function is not by_steps:
        return start
    progress = Progress(jnp.float32(steps), {}, *map(jnp.asarray, (start, start, final)))
    return np.asarray(term.function(progress, **term.params))


def _recorded(run: Run, iteration: int, name: str) -> np.ndarray | None:
    """The best weights are kept without the training state, so their run's log is read instead."""
    if run.path.name != BEST:
        saved = checkpoints_of(run).at(iteration, "state")
        return saved.arrays[f"learner:curriculum:values:{name}"][0] if saved else None
    for row in read_rows(run.path.parent / METRICS):
        if row["iteration"] == iteration:
            tag = f"curriculum/{name}"
            parts = [row[x] for index in range(len(row)) if (x := f"{tag}_{index}") in row]
            return np.array(row.get(tag, parts))
    return None
