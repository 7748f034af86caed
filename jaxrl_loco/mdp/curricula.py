"""A task's curricula. Their state is one for all robots, and moves between iterations."""

from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.config.overrides import replace_at
from jaxrl_loco.config.schema import leaves
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.calls import TermCalls, TermStates
from jaxrl_loco.mdp.tables import Tables
from jaxrl_loco.mdp.terms import Progress

Settings = TypeVar("Settings", bound=Tables)


class Stage(struct.PyTreeNode):
    values: dict[str, jax.Array]  # of each curriculum's setting, by the curriculum's name
    states: TermStates


def first_stage(task: Tables) -> Stage | None:
    if not task.curricula:
        return None
    finals = dict(leaves(task, "task"))
    terms = task.curricula.items()
    values = {k: jnp.asarray(x.start, float).reshape(np.shape(finals[x.path])) for k, x in terms}
    states = {k: jnp.zeros(np.shape(x.initial_state)) for k, x in terms if x.takes("state")}
    return Stage(values, {"curricula": states})


def next_stage(
    task: Tables, stage: Stage, steps: jax.Array, metrics: dict[str, jax.Array]
) -> Stage:
    finals = dict(leaves(task, "task"))
    calls = TermCalls(stage.states)
    values = {}
    for name, term in task.curricula.items():
        now = stage.values[name]
        start = jnp.asarray(term.start, float).reshape(now.shape)
        progress = Progress(steps, metrics, now, start, jnp.asarray(finals[term.path], float))
        values[name] = calls.array("curricula", name, term, progress)

    following = Stage(values, calls.states)
    pairs = zip(jax.tree.leaves_with_path(stage), jax.tree.leaves(following), strict=True)
    for (path, old), new in pairs:
        if new.shape != old.shape:
            raise InputError(
                f"task.curricula.{path[-1].key} gives shape {new.shape} for {old.shape}. Keep the "
                "shapes of its setting and of its initial_state."
            )
    # What is computed from an unknown metric stays as it was.
    any_unknown = jnp.isnan(jnp.array(list(metrics.values()))).any()
    return jax.tree.map(
        lambda old, new: jnp.where(any_unknown & jnp.isnan(new), old, new), stage, following
    )


def stage_metrics(stage: Stage) -> dict[str, jax.Array]:
    metrics: dict[str, jax.Array] = {}
    for name, value in stage.values.items():
        labels = [f"{name}_{index}" for index in range(value.size)] if value.ndim else [name]
        metrics |= {f"curriculum/{k}": x for k, x in zip(labels, value.ravel(), strict=True)}
    return metrics


def tuned_task(task: Settings, values: dict[str, jax.Array]) -> Settings:
    """Return the task with arrays in place of the numbers that its curricula set."""
    for name, value in values.items():
        task = replace_at(task, task.curricula[name].path.removeprefix("task."), value)
    return task
