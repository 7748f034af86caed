"""The last few seconds, plotted: following, reward terms, torques and footfalls."""

import collections
import colorsys
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.evaluation import StepRecord
from jaxrl_loco.tasks.robot_task import RobotTask

_SECONDS = 4.0
_WANTED = "wanted"

Curves = dict[str, np.ndarray]  # each [T], by label


class Plots:
    """Each is made when it first has something to show."""

    def __init__(self, gui: Any, task: RobotTask, robot: Robot) -> None:
        self._gui = gui
        self._task = task
        self._robot = robot.only_driven()
        self._folders = {
            name: gui.add_folder(name, expand_by_default=name == "Following")
            for name in ("Following", "Footfalls", "Rewards", "Torques")
        }
        self._plots: dict[str, Any] = {}
        length = max(2, round(_SECONDS / task.control_dt))
        self._recent: collections.deque[dict[str, Any]] = collections.deque(maxlen=length)

    def add(self, record: StepRecord) -> None:
        self._recent.append({"situation": record.situation, "metrics": record.metrics})

    def clear(self) -> None:
        self._recent.clear()

    def draw(self) -> None:
        if len(self._recent) < 2:
            return
        recent = jax.tree.map(lambda *steps: np.array(steps), *self._recent)
        s = recent["situation"]
        for label, (actual, wanted) in self._task.traces(s).items():
            curves = {"actual": actual} | ({} if wanted is None else {_WANTED: wanted})
            self._plot("Following", label, curves)
        if self._robot.feet:
            lines = np.arange(len(self._robot.feet)) + 0.7 * ~s.foot_contact
            self._plot(
                "Footfalls",
                "each foot: low on the ground, high in the air",
                _by_name(self._robot.feet, lines),
            )
        rewards = {
            tag.removeprefix("reward/"): x
            for tag, x in recent["metrics"].items()
            if tag.startswith("reward/")
        }
        self._plot("Rewards", "reward a second", rewards)
        shares = s.joint_torque / np.abs(s.torque_limits).max(axis=-1)
        limits = {"y": {"range": (-1.05, 1.05)}}
        self._plot(
            "Torques",
            "torque, as a share of its limit",
            _by_name(self._robot.joint_names, shares),
            limits,
        )

    def _plot(self, folder: str, title: str, curves: Curves, scales: Any = None) -> None:
        time = self._task.control_dt * np.arange(1 - len(self._recent), 1)
        data = (time, *(np.asarray(x, float) for x in curves.values()))
        if title in self._plots:
            self._plots[title].data = data
            return
        series = [_series(label, index / len(curves)) for index, label in enumerate(curves)]
        with self._folders[folder]:
            self._plots[title] = self._gui.add_uplot(
                data,
                ({"label": "s"}, *series),
                title=title,
                scales={"x": {"time": False, "range": (-_SECONDS, 0)}} | (scales or {}),
                axes=({"label": "time, s", "size": 30, "labelSize": 34}, {"size": 46}),
                legend={"live": False},
                height=170 if folder == "Following" else 210,
            )


def _series(label: str, place: float) -> Mapping[str, Any]:
    if label == _WANTED:
        return {"label": label, "stroke": "black", "dash": (5, 4)}
    red, green, blue = (round(255 * x) for x in colorsys.hsv_to_rgb((0.6 + place) % 1, 0.8, 0.8))
    return {"label": label, "stroke": f"rgb({red}, {green}, {blue})", "width": 1.5}


def _by_name(names: tuple[str, ...], columns: np.ndarray) -> Curves:
    return dict(zip(names, columns.T, strict=True))
