"""One page on a controller: its table, how it learned, how it follows commands, and its gait."""

import html
import io
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl_loco.deploy.evaluation import HEADER, cells
from jaxrl_loco.deploy.subjects import Subject
from jaxrl_loco.errors import import_extra, printable
from jaxrl_loco.paths import PathLike, writable
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.tasks.conditions import NOMINAL
from jaxrl_loco.tasks.measures import Figures, velocity
from jaxrl_loco.training.exam import Exam

_SECONDS, _HOLD_SECONDS, _GAIT_SECONDS = 20.0, 4.0, 3.0
_AXES = ("forward, m/s", "left, m/s", "yaw, rad/s")
_LAYOUT: Any = [
    ["table", "table"],
    ["return", "shares"],
    ["errors", "shares"],
    *([axis, axis] for axis in _AXES),
    ["gait", "gait"],
]


def report_path(path: PathLike) -> Path:
    """Where a report will go, once it is known that one can."""
    import_extra("matplotlib", "view")
    return writable(path, (".html", ".pdf", ".png", ".svg"))


def write_report(path: Path, subject: Subject, table: dict[str, Figures], seed: int) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    title = printable(subject.config.name)
    rows = read_rows(subject.run.path / "metrics.jsonl") if subject.run else []
    with mpl.rc_context({"text.parse_math": False, "font.size": 8}):
        page = Figure(figsize=(8.27, 11.69), layout="constrained")  # A4
        page.suptitle(title, fontsize=14)
        axes = page.subplot_mosaic(_LAYOUT, height_ratios=[1.5, 1.2, 1.2, 0.8, 0.8, 0.8, 0.8])
        _draw_table(axes["table"], table)
        _draw_learning(axes, rows)
        _draw_following(axes, subject, seed)
        _draw_gait(axes["gait"], subject)
        if path.suffix.lower() != ".html":
            page.savefig(path, dpi=130)
            return
        page.savefig(drawing := io.StringIO(), format="svg")
    svg = "<svg" + drawing.getvalue().partition("<svg")[2]
    head = f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{html.escape(title)}</title>\n'
    path.write_text(head + svg, encoding="utf-8")


def _draw_table(axes: Any, table: dict[str, Figures]) -> None:
    labels = [label.strip().replace(" ", "\n", 1) if len(label) > 16 else label for label in HEADER]
    drawn = axes.table([cells(*row) for row in table.items()], colLabels=labels, bbox=(0, 0, 1, 1))
    drawn.auto_set_font_size(False)
    for column in range(len(labels)):
        drawn[0, column].set(height=3 * drawn[0, column].get_height(), facecolor="0.92")
    axes.set_axis_off()


def _draw_learning(axes: dict[str, Any], rows: list[Row]) -> None:
    if not rows:
        for name in ("return", "errors", "shares"):
            axes[name].set_axis_off()
        axes["return"].set_title("There are no training logs beside this controller.")
        return
    curves = {
        "return": ("episode/return", "evaluation/return"),
        "errors": ("tracking/speed_error", "tracking/turn_error", "episode/fall_rate"),
    }
    for name, tags in curves.items():
        for tag in tags:
            if points := [(row["steps"] / 1e6, row[tag]) for row in rows if tag in row]:
                axes[name].plot(*zip(*points, strict=True), label=tag, linewidth=1)
                axes[name].legend()
    axes["return"].set_title("Learning")
    axes["errors"].set_xlabel("million steps")

    recent = rows[-max(1, len(rows) // 10) :]
    tags = tuple(tag for tag in rows[-1] if tag.startswith("reward/"))
    rates = np.array([np.mean([row[tag] for row in recent]) for tag in tags])
    shares, order = 100 * rates / (np.abs(rates).sum() or 1), np.argsort(rates)
    names = [tags[index].removeprefix("reward/") for index in order]
    bars = axes["shares"].barh(names, shares[order], color=np.where(rates[order] < 0, "C3", "C0"))
    axes["shares"].bar_label(bars, fmt="%.1f", padding=2)
    axes["shares"].margins(x=0.15)
    axes["shares"].set(title="Each reward term's share, at the end", xlabel="% of all, by size")


def _draw_following(axes: dict[str, Any], subject: Subject, seed: int) -> None:
    exam = Exam(subject.config, subject.driver, NOMINAL, hold_seconds=_HOLD_SECONDS)
    time, s = _episode(exam, subject, _SECONDS, seed)
    for label, actual, commanded in zip(_AXES, velocity(s).T, s.command.T, strict=True):
        axes[label].plot(time, actual, linewidth=0.8, label="actual")
        axes[label].plot(time, commanded, "k--", linewidth=1, label="commanded")
        axes[label].set(ylabel=label, xlim=(0, _SECONDS))
    axes[_AXES[0]].set_title("Commanded and actual velocity")
    axes[_AXES[0]].legend(ncols=2)
    axes[_AXES[-1]].set_xlabel("seconds")


def _draw_gait(axes: Any, subject: Subject) -> None:
    command, feet = subject.config.task.commands.cruising(), subject.config.robot.feet
    exam = Exam(subject.config, subject.driver, NOMINAL, command)
    time, s = _episode(exam, subject, _GAIT_SECONDS, seed=0)
    for row, down in enumerate(s.foot_contact.T):
        axes.broken_barh([(t, exam.dt) for t in time[down]], (row - 0.35, 0.7), antialiased=False)
    axes.set_yticks(range(len(feet)), list(map(printable, feet)))
    axes.set(title=f"Feet on the floor, at {command[0]:.2g} m/s", xlabel="seconds")
    axes.set_xlim(0, _GAIT_SECONDS)


def _episode(exam: Exam, subject: Subject, seconds: float, seed: int) -> tuple[np.ndarray, Any]:
    steps = round(seconds / exam.dt)
    situations = exam.record(subject.weights, 1, steps, seed).situation
    return exam.dt * np.arange(steps), jax.tree.map(lambda x: x[:, 0], situations)
