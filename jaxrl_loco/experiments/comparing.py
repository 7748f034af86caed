"""One table of groups of runs: how each trained and how it evaluates, over its seeds."""

import dataclasses
import os
from collections.abc import Iterator, Sequence

import numpy as np

from jaxrl_loco.config.validation import validate
from jaxrl_loco.errors import printable, warn
from jaxrl_loco.evaluation.figures import figure_path
from jaxrl_loco.evaluation.loading import load_weights
from jaxrl_loco.evaluation.scenarios import Trials, chosen_scenarios
from jaxrl_loco.experiments.groups import find_runs, group_runs
from jaxrl_loco.experiments.intervals import Estimate, estimate
from jaxrl_loco.experiments.page import write_comparison
from jaxrl_loco.paths import PathLike
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import METRICS, Run, newest_agent
from jaxrl_loco.tasks.evaluation import Results

_USUAL_CONDITIONS = ("nominal", "all")
_UNSHOWN = ("episodes", "peak_torque", "peak_joint_speed")


@dataclasses.dataclass(frozen=True)
class RunGroup:
    """Runs that differ only by seed."""

    label: str  # the settings that set it apart
    runs: list[Run]
    seconds: Estimate  # of training
    results: dict[str, dict[str, Estimate]]  # by conditions, and then as `evaluate_run` names them


def compare_runs(
    runs: PathLike | Sequence[PathLike],
    *,
    report: PathLike | None = None,
    conditions: Sequence[str] = (),
    episodes: int = 16,
    config: Config | PathLike | None = None,
) -> list[RunGroup]:
    """Group finished runs by their settings, and evaluate each on the same episodes.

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
    groups = [_measure(label, group, trials) for label, group in group_runs(found).items()]
    if path:
        write_comparison(path, {group.label: group.runs for group in groups}, table(groups))
    return groups


def table(groups: Sequence[RunGroup]) -> list[list[str]]:
    """A header, and a row for each group under each of the conditions."""
    names = [name for group in groups for row in group.results.values() for name in row]
    columns = [name for name in dict.fromkeys(names) if name not in _UNSHOWN]
    rows = [["group", "seeds", "steps", "seconds", "conditions", *columns]]
    for group in groups:
        steps = f"{group.runs[0].config.total_steps:,}"
        lead = [printable(group.label), str(len(group.runs)), steps, str(group.seconds)]
        for conditions, row in group.results.items():
            rows.append([*lead, conditions, *_cells(row, columns, len(group.runs))])
            lead = [""] * len(lead)
    return rows


def _cells(row: dict[str, Estimate], columns: list[str], seeds: int) -> Iterator[str]:
    """A figure that some seeds lack says how many it rests on."""
    for found in map(row.get, columns):
        note = f" ({found.seeds} of {seeds})" if found and found.seeds < seeds else ""
        yield f"{found or '-'}{note}"


def _measure(label: str, runs: list[Run], trials: Trials) -> RunGroup:
    """One compiled evaluation serves every seed."""
    loaded = load_weights(runs[0])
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
    return RunGroup(label, runs, seconds, results)


def _over_seeds(rows: list[Results]) -> dict[str, Estimate]:
    columns = {name: [x for row in rows if (x := row[name]) is not None] for name in rows[0]}
    return {name: estimate(values) for name, values in columns.items() if values}
