"""One table of groups of runs: how each trained and how it evaluates, over its seeds."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence

import numpy as np

from jaxrl_loco.config.validation import validate
from jaxrl_loco.errors import InputError, printable, warn
from jaxrl_loco.evaluation.figures import figure_path
from jaxrl_loco.evaluation.loading import LoadedRun, load_weights
from jaxrl_loco.evaluation.scenarios import Trials, chosen_scenarios
from jaxrl_loco.evaluation.table import with_unit
from jaxrl_loco.experiments.groups import find_runs, group_runs
from jaxrl_loco.experiments.intervals import Estimate, difference, estimate
from jaxrl_loco.experiments.page import write_comparison
from jaxrl_loco.paths import PathLike
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import METRICS, Run, newest_agent
from jaxrl_loco.tasks.evaluation import Results

_USUAL_CONDITIONS = ("nominal", "all")
_ONE_SEED = "With one seed that may be chance: train three or more."
_UNSHOWN = ("episodes", "peak_torque", "peak_joint_speed")


@dataclasses.dataclass(frozen=True)
class RunGroup:
    """Runs that differ only by seed."""

    label: str  # the settings that set it apart
    runs: list[Run]
    seconds: Estimate  # of training
    results: dict[str, dict[str, Estimate]]  # by conditions, and then as `evaluate_run` names them
    judged_as: str  # the label of the group whose task it was evaluated on


def compare_runs(
    runs: PathLike | Sequence[PathLike],
    *,
    report: PathLike | None = None,
    conditions: Sequence[str] = (),
    episodes: int = 16,
    config: Config | PathLike | None = None,
) -> list[RunGroup]:
    """Group finished runs by their settings, and evaluate each on the same episodes.

    The commands and rewards are the first group's. A group that cannot take its task, such as one
    of another robot, gives the task for its own kind.

    Args:
        runs: runs, or folders of them.
        report: a page of curves and results to write: .html, .pdf, .png or .svg.
        conditions: as for `evaluate_run`. The default is `nominal`, and `all` for a robot.
        episodes: for each run under each of them.
        config: for runs that used your own functions, the config that defines them.
    """
    trials = validate(Trials(conditions=conditions, episodes=episodes, seed=0))  # type: ignore[arg-type]
    path = None if report is None else figure_path(report)
    found = find_runs([runs] if isinstance(runs, str | os.PathLike) else runs, config)
    judges: dict[str, Config] = {}
    groups = []
    for label, group in group_runs(found).items():
        judge, loaded = _under_a_judge(group[0], judges) or (label, load_weights(group[0]))
        judges.setdefault(judge, group[0].config)
        groups.append(RunGroup(label, group, *_measure(label, group, loaded, trials), judge))
    if path:
        write_comparison(
            path, {group.label: group.runs for group in groups}, table(groups), verdict(groups)
        )
    return groups


def table(groups: Sequence[RunGroup]) -> list[list[str]]:
    """A header, and a row for each group under each of the conditions."""
    names = [name for group in groups for row in group.results.values() for name in row]
    columns = [name for name in dict.fromkeys(names) if name not in _UNSHOWN]
    has_several_tasks = len({group.judged_as for group in groups}) > 1
    header = ["group", "seeds", "steps", "seconds", *["task of"] * has_several_tasks, "conditions"]
    units = {k: x for group in groups for k, x in group.runs[0].config.task.units().items()}
    rows = [[*header, *(with_unit(name, units) for name in columns)]]
    for group in groups:
        steps = f"{group.runs[0].config.total_steps:,}"
        lead = [printable(group.label), str(len(group.runs)), steps, str(group.seconds)]
        lead += [printable(group.judged_as)] * has_several_tasks
        for conditions, row in group.results.items():
            rows.append([*lead, conditions, *_cells(row, columns, len(group.runs))])
            lead = [""] * len(lead)
    return rows


def verdict(groups: Sequence[RunGroup]) -> list[str]:
    """Say for each of the conditions which group is best, by how much and how surely."""
    lines = []
    for task, name in {(x.judged_as, name): None for x in groups for name in x.results}:
        rivals = [x for x in groups if x.judged_as == task and "return" in x.results.get(name, {})]
        if len(rivals) < 2:
            continue
        best, second, *_ = sorted(rivals, key=lambda x: -x.results[name]["return"].mean)
        gap, chance = difference(best.results[name]["return"], second.results[name]["return"])
        sureness = "The seeds do not tell them apart" if chance >= 0.05 else "That is a clear lead"
        lines.append(
            f"Under {name}, {best.label} has the best return, "
            f"{best.results[name]['return'].mean:.3g}, which is {gap} more than that of "
            f"{second.label}. "
            + (f"{sureness} (Welch's p = {chance:.2g})." if gap.seeds > 1 else _ONE_SEED)
        )
    return lines


def _cells(row: dict[str, Estimate], columns: list[str], seeds: int) -> Iterator[str]:
    """A figure that some seeds lack says how many it rests on."""
    for found in map(row.get, columns):
        note = f" ({found.seeds} of {seeds})" if found and found.seeds < seeds else ""
        yield f"{found or '-'}{note}"


def _under_a_judge(run: Run, judges: dict[str, Config]) -> tuple[str, LoadedRun] | None:
    """Returns the first of them whose task the run can take, and the run in that task."""
    for label, judge in judges.items():
        has_same_joints = set(judge.robot.joint_names) == set(run.config.robot.joint_names)
        if has_same_joints and (task := run.config.task.judged_as(judge.task)):
            with contextlib.suppress(InputError):  # A reward needs what this robot lacks.
                config = dataclasses.replace(run.config, task=task)
                return label, load_weights(Run(run.path, config))
    return None


def _measure(
    label: str, runs: list[Run], loaded: LoadedRun, trials: Trials
) -> tuple[Estimate, dict[str, dict[str, Estimate]]]:
    """Returns the seconds of training, and the results. One compilation serves every seed."""
    task = loaded.config.task
    usual = [name for name in _USUAL_CONDITIONS if name in task.scenarios()]
    weights = [newest_agent(run).restore({"actor": loaded.weights})["actor"] for run in runs]
    results = {}
    for name, scenario in chosen_scenarios(task, trials.conditions or usual).items():
        evaluator = loaded.evaluator(scenario)
        results[name] = _over_seeds([evaluator.evaluate(x, trials.episodes) for x in weights])
    logs = [read_rows(run.path / METRICS) for run in runs]
    if not all(logs):
        warn(f"Some runs of {label} have no {METRICS}, so no curves or times.")
    seconds = estimate([rows[-1]["seconds"] for rows in logs if rows] or [np.nan])
    return seconds, results


def _over_seeds(rows: list[Results]) -> dict[str, Estimate]:
    columns = {name: [x for row in rows if (x := row[name]) is not None] for name in rows[0]}
    return {name: estimate(values) for name, values in columns.items() if values}
