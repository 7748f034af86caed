"""One page on a controller: its table, how it learned, how it follows commands, and its gait."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl_loco.errors import printable
from jaxrl_loco.evaluation.evaluator import Evaluator
from jaxrl_loco.evaluation.figures import drawing, figure_path
from jaxrl_loco.evaluation.fitness import Fitness
from jaxrl_loco.evaluation.loading import LoadedRun
from jaxrl_loco.evaluation.table import cells, header, with_unit
from jaxrl_loco.paths import PathLike
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import METRICS
from jaxrl_loco.tasks.evaluation import Results, Scenario

_SECONDS = 20.0
_HOLD_SECONDS = 4.0
_GAIT_SECONDS = 3.0
_A4 = (8.27, 11.69)  # inches
_FITNESS_HEIGHT = 4.5
_AXES = ("first trace", "second trace", "third trace")
_LAYOUT: Any = [
    ["table", "table"],
    ["return", "shares"],
    ["errors", "shares"],
    *([axis, axis] for axis in _AXES),
    ["gait", "gait"],
]


def report_path(path: PathLike, loaded: LoadedRun) -> Path:
    """Where a report will go, once it is known that one can."""
    loaded.config.robot_task()
    return figure_path(path)


def write_report(
    path: Path,
    loaded: LoadedRun,
    table: dict[str, Results],
    seed: int,
    fitness: Fitness | None = None,
) -> None:
    rows = read_rows(loaded.run.path / METRICS) if loaded.run else []
    heights = [_A4[1], _FITNESS_HEIGHT] if fitness else [_A4[1]]
    title = printable(loaded.config.name) + (
        f"\n{printable(loaded.run.path)}" if loaded.run else ""
    )
    with drawing(path, title, (_A4[0], sum(heights))) as page:
        parts: Any = page.subfigures(len(heights), height_ratios=heights, squeeze=False).ravel()
        if fitness:
            _draw_fitness(parts[1], fitness)
        axes = parts[0].subplot_mosaic(_LAYOUT, height_ratios=[1.5, 1.2, 1.2, 0.8, 0.8, 0.8, 0.8])
        _draw_table(axes["table"], loaded.config, table)
        _draw_learning(axes, loaded.config, rows)
        _draw_following(axes, loaded, seed)
        _draw_gait(axes["gait"], loaded)


def _draw_table(axes: Any, config: Config, table: dict[str, Results]) -> None:
    labels = [
        label.strip().replace(" ", "\n", 1) if len(label) > 16 else label
        for label in header(config)
    ]
    drawn = axes.table(
        [cells(config, *row) for row in table.items()], colLabels=labels, bbox=(0, 0, 1, 1)
    )
    drawn.auto_set_font_size(False)
    for column in range(len(labels)):
        drawn[0, column].set(height=3 * drawn[0, column].get_height(), facecolor="0.92")
    axes.set_axis_off()


def _draw_learning(axes: dict[str, Any], config: Config, rows: list[Row]) -> None:
    if not rows:
        for name in ("return", "errors", "shares"):
            axes[name].set_axis_off()
        axes["return"].set_title("There are no training logs beside this controller.")
        return
    units = config.task.units()
    curves = {
        "return": ("episode/return", "evaluation/return"),
        "errors": (*(tag for tag in rows[-1] if tag.startswith("task/")), "episode/fall_rate"),
    }
    for name, tags in curves.items():
        for tag in tags:
            if points := [(row["steps"] / 1e6, row[tag]) for row in rows if tag in row]:
                axes[name].plot(
                    *zip(*points, strict=True), label=with_unit(tag, units), linewidth=1
                )
                axes[name].legend()
    axes["return"].set(title="Learning", ylabel="reward an episode")
    axes["errors"].set_xlabel("million steps")

    recent = rows[-max(1, len(rows) // 10) :]
    tags = tuple(tag for tag in rows[-1] if tag.startswith("reward/"))
    rates = np.array([np.mean([row[tag] for row in recent]) for tag in tags])
    shares = 100 * rates / (np.abs(rates).sum() or 1)
    order = np.argsort(rates)
    names = [tags[index].removeprefix("reward/") for index in order]
    bars = axes["shares"].barh(names, shares[order], color=np.where(rates[order] < 0, "C3", "C0"))
    axes["shares"].bar_label(bars, fmt="%.1f", padding=2)
    axes["shares"].margins(x=0.15)
    axes["shares"].set(title="Each reward term's share, at the end", xlabel="% of all, by size")


def _draw_following(axes: dict[str, Any], loaded: LoadedRun, seed: int) -> None:
    evaluator = loaded.evaluator(Scenario(hold_seconds=_HOLD_SECONDS))
    time, s = _episode(evaluator, loaded, _SECONDS, seed)
    for name, (label, (actual, wanted)) in zip(
        _AXES, loaded.config.robot_task().traces(s).items(), strict=False
    ):
        axes[name].plot(time, actual, linewidth=0.8, label="actual")
        if wanted is not None:
            axes[name].plot(time, wanted, "k--", linewidth=1, label="wanted")
        axes[name].set(ylabel=label, xlim=(0, time[-1]))
    axes[_AXES[0]].set_title("One episode")
    axes[_AXES[0]].legend(ncols=2)
    axes[_AXES[-1]].set_xlabel("seconds")


def _draw_gait(axes: Any, loaded: LoadedRun) -> None:
    command = loaded.config.robot_task().showcase()
    feet = loaded.config.robot.feet
    if not feet:
        axes.set_axis_off()
        return
    evaluator = loaded.evaluator(Scenario(command=command))
    time, s = _episode(evaluator, loaded, _GAIT_SECONDS if command else _SECONDS, seed=0)
    for row, down in enumerate(s.foot_contact.T):
        axes.broken_barh(
            [(t, loaded.config.robot_task().control_dt) for t in time[down]],
            (row - 0.35, 0.7),
            antialiased=False,
        )
    axes.set_yticks(range(len(feet)), list(map(printable, feet)))
    pace = f", at {command[0]:.2g} m/s" if command else ""
    axes.set(title=f"Feet on the floor{pace}", xlabel="seconds", xlim=(0, time[-1]))


def _draw_fitness(part: Any, fitness: Fitness) -> None:
    first, second = np.reshape(list(fitness.curves), (-1, 2)).T
    axes = part.subplot_mosaic([["figures", *row] for row in zip(first, second, strict=True)])
    *figures, verdict = fitness.lines()
    part.suptitle(verdict, wrap=True)
    axes["figures"].text(0, 1, "\n".join(figures), family="monospace", size=6, va="top")
    axes["figures"].set_axis_off()
    for title, (tried, found) in fitness.curves.items():
        axes[title].plot(tried, found, ".-", linewidth=1)
        for fall in np.compress(np.isnan(found), tried):
            axes[title].axvline(fall, color="C3", linewidth=0.8)
        axes[title].set_ylim(bottom=0)
        axes[title].set_title(title, size=7)


def _episode(
    evaluator: Evaluator, loaded: LoadedRun, seconds: float, seed: int
) -> tuple[np.ndarray, Any]:
    task = loaded.config.robot_task()
    steps = task.steps_within(seconds, evaluator.evaluation)
    situations = evaluator.record(loaded.weights, 1, steps, seed).situation
    return task.control_dt * np.arange(steps), jax.tree.map(lambda x: x[:, 0], situations)
