"""A comparison as one page: its table, and each group's curves against steps and seconds."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_loco.errors import printable
from jaxrl_loco.evaluation.figures import drawing
from jaxrl_loco.evaluation.table import with_unit
from jaxrl_loco.experiments.intervals import estimate
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.runs.compatibility import of_rewards
from jaxrl_loco.runs.folders import METRICS, Run

_WIDTH = 12.0  # inches
_PLOT_HEIGHT = 2.3
_LINE_HEIGHT = 0.3
_BINS = 40
_AXES = {"steps": "environment steps", "seconds": "seconds, from the first iteration's end"}


def write_comparison(
    path: Path, groups: Mapping[str, Sequence[Run]], table: list[list[str]], verdict: list[str]
) -> None:
    logs = {label: [read_rows(x.path / METRICS) for x in runs] for label, runs in groups.items()}
    seen = {tag: None for group in logs.values() for rows in group for row in rows for tag in row}
    tags = ["episode/return", "episode/fall_rate", *(x for x in seen if x.startswith("task/"))]
    if len({of_rewards(runs[0].config) for runs in groups.values()}) > 1:
        tags.remove("episode/return")  # Each logged the sum of its own rewards.
    units = {k: x for runs in groups.values() for k, x in runs[0].config.task.units().items()}
    lines = [line for text in verdict for line in textwrap.wrap(printable(text), 150)]
    heights = [
        0.7 * _LINE_HEIGHT * (len(lines) + 1),
        _LINE_HEIGHT * (len(table) + 2),
        *[_PLOT_HEIGHT] * len(tags),
    ]
    with drawing(path, "Means over seeds, with 95% intervals", (_WIDTH, sum(heights))) as page:
        layout = [
            ["verdict"] * 2,
            ["table"] * 2,
            *([f"{tag} {axis}" for axis in _AXES] for tag in tags),
        ]
        axes = page.subplot_mosaic(layout, height_ratios=heights)
        axes["verdict"].text(0, 1, "\n".join(lines), va="top", size=10)
        axes["verdict"].set_axis_off()
        _draw_table(axes["table"], table)
        for tag in tags:
            for axis, meaning in _AXES.items():
                plot = axes[f"{tag} {axis}"]
                plot.set(xlabel=meaning, ylabel=printable(with_unit(tag, units)))
                for index, (label, group) in enumerate(logs.items()):
                    _draw_curve(plot, group, axis, tag, f"C{index}", printable(label))
        if (first := axes[f"{tags[0]} steps"]).lines:
            first.legend()


def resampled(x: np.ndarray, y: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return a curve at even places: its mean around each, or between rows where they are few."""
    half = (places[1] - places[0]) / 2
    edges = np.append(places - half, places[-1] + half)
    totals, counts = (np.histogram(x, edges, weights=weights)[0] for weights in (y, None))
    return np.where(counts > 1, totals / np.maximum(counts, 1), np.interp(places, x, y))


def _draw_curve(
    plot: Any, group: list[list[Row]], axis: str, tag: str, colour: str, label: str
) -> None:
    """Only where every seed has rows. Compiling is left out, since it varies with the cache."""
    curves = []
    for rows in filter(None, group):
        began = rows[0]["seconds"] if axis == "seconds" else 0
        points = [(row[axis] - began, row[tag]) for row in rows if tag in row]
        curves += [np.transpose(points)] if points else []
    if not curves or (first := max(x[0] for x, _ in curves)) >= (
        last := min(x[-1] for x, _ in curves)
    ):
        return
    places = np.linspace(first, last, _BINS)
    values = np.transpose([resampled(x, y, places) for x, y in curves])
    mean, half_width, _ = np.transpose([estimate(seeds) for seeds in values])
    plot.plot(places, mean, color=colour, label=f"{label}; seeds: {len(curves)}")
    plot.fill_between(places, mean - half_width, mean + half_width, color=colour, alpha=0.2, lw=0)


def _draw_table(axes: Any, table: list[list[str]]) -> None:
    header, *rows = table
    rows = [[textwrap.fill(label, 44), *rest] for label, *rest in rows]
    labels = [name.replace("_", "\n", 1).replace(", ", "\n") for name in header]
    drawn = axes.table(rows, colLabels=labels, bbox=(0, 0, 1, 1))
    drawn.auto_set_font_size(False)
    drawn.set_fontsize(7)
    for column in range(len(header)):
        drawn[0, column].set(height=2 * drawn[0, column].get_height(), facecolor="0.92")
    drawn.auto_set_column_width(range(len(header)))
    axes.set_axis_off()
