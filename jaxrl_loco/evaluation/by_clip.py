"""A general tracker's results on each file of its clips, worst first."""

import jax
import numpy as np

from jaxrl_loco.evaluation.loading import LoadedRun
from jaxrl_loco.tasks.evaluation import Results, Scenario
from jaxrl_loco.tasks.tracking.streaming import held_out, takes_of
from jaxrl_loco.tasks.tracking.task import Tracking

_STRETCHES = 3  # of each file
_MOST_EPISODES = 1024


def evaluate_clips(loaded: LoadedRun, seed: int) -> dict[str, dict[str, Results]]:
    """Returns the results of the `training` files and of any `held_out`, by their names."""
    task = loaded.config.task
    if not (isinstance(task, Tracking) and task.clip.is_folder):
        return {}
    takes = takes_of(task.clip, loaded.config.robot, task.control_dt)
    unseen = held_out(takes, task.held_out_share)
    tables = {}
    for label, is_held_out in (("training", False), ("held_out", True)):
        names = [take.name for take in takes if (take.name in unseen) == is_held_out]
        if names:
            tables[label] = _table(loaded, Scenario(held_out=is_held_out), names, seed)
    return tables


def _table(
    loaded: LoadedRun, scenario: Scenario, names: list[str], seed: int
) -> dict[str, Results]:
    """Robots take the files in turn."""
    evaluator = loaded.evaluator(scenario)
    episodes = len(names) * np.clip(_MOST_EPISODES // len(names), 1, _STRETCHES)
    records = evaluator.record(loaded.weights, int(episodes), evaluator.evaluation.steps, seed)
    rows = {
        name: evaluator.evaluation.measure(
            jax.tree.map(lambda x, index=index: x[:, index :: len(names)], records)
        )
        for index, name in enumerate(names)
    }
    return dict(sorted(rows.items(), key=lambda x: (x[1]["finished"], -(x[1]["joint_error"] or 0))))
