"""A comparison as one page: its table, and each group's curves against steps and seconds."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_loco.errors import printable
from jaxrl_loco.evaluation.figures import drawing
from jaxrl_loco.experiments.intervals import estimate
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.runs.compatibility import of_rewards
from jaxrl_loco.runs.folders import METRICS, Run

_WIDTH = 12.0  # inches
_PLOT_HEIGHT = 2.3
_LINE_HEIGHT = 0.3
_BINS = 40
_AXES = {"steps": "environment steps", "seconds": "seconds"}


def write_comparison(
    path: Path, groups: Mapping[str, Sequence[Run]], table: list[list[str]]
) -> None:
    logs = {label: [read_rows(x.path / METRICS) for x in runs] for label, runs in groups.items()}
    seen = {tag: None for group in logs.values() for rows in group for row in rows for tag in row}
    tags = ["episode/return", "episode/fall_rate", *(x for x in seen if x.startswith("task/"))]
    if len({of_rewards(runs[0].config) for runs in groups.values()}) > 1:
        tags.remove("episode/return")  # Each logged the sum of its own rewards.
    heights = [_LINE_HEIGHT * (len(table) + 1), *[_PLOT_HEIGHT] * len(tags)]
    with drawing(path, "Means over seeds, with 95% intervals", (_WIDTH, sum(heights))) as page:
        layout = [["table", "table"], *([f"{tag} {axis}" for axis in _AXES] for tag in tags)]
        axes = page.subplot_mosaic(layout, height_ratios=heights)
        _draw_table(axes["table"], table)
        for tag in tags:
            for axis, meaning in _AXES.items():
                plot = axes[f"{tag} {axis}"]
                plot.set(xlabel=meaning, ylabel=printable(tag))
                for index, (label, group) in enumerate(logs.items()):
                    _draw_curve(plot, group, axis, tag, f"C{index}", printable(label))
        if (first := axes[f"{tags[0]} steps"]).lines:
            first.legend()


def binned(rows: Sequence[Row], axis: str, tag: str, edges: np.ndarray) -> np.ndarray:
    """The mean of a tag between each two edges, or NaN where it has no rows."""
    x, y = np.reshape([(row[axis], row[tag]) for row in rows if tag in row], (-1, 2)).T
    totals, counts = (np.histogram(x, edges, weights=weights)[0] for weights in (y, None))
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)


def _draw_curve(
    plot: Any, group: list[list[Row]], axis: str, tag: str, colour: str, label: str
) -> None:
    """Only where every seed has rows, so that each point rests on them all."""
    logged = [rows for rows in group if rows]
    end = min((rows[-1][axis] for rows in logged), default=0)
    if not end:
        return
    edges = np.linspace(0, end, _BINS + 1)
    values = np.array([binned(rows, axis, tag, edges) for rows in logged]).T
    is_whole = np.isfinite(values).all(axis=1)
    if is_whole.any():
        mean, half_width, _ = np.transpose([estimate(seeds) for seeds in values[is_whole]])
        x = ((edges[1:] + edges[:-1]) / 2)[is_whole]
        plot.plot(x, mean, color=colour, label=f"{label}; {len(logged)} seeds")
        plot.fill_between(x, mean - half_width, mean + half_width, color=colour, alpha=0.2, lw=0)


def _draw_table(axes: Any, table: list[list[str]]) -> None:
    header, *rows = table
    rows = [[textwrap.fill(label, 44), *rest] for label, *rest in rows]
    labels = [name.replace("_", "\n", 1) for name in header]
    drawn = axes.table(rows, colLabels=labels, bbox=(0, 0, 1, 1))
    drawn.auto_set_font_size(False)
    drawn.set_fontsize(7)
    drawn.auto_set_column_width(range(len(header)))
    axes.set_axis_off()
