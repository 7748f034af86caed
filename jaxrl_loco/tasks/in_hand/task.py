"""The in-hand task: spin a ball about a commanded axis, by feel alone."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxrl_loco.config.schema import settings
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.evaluation import Results, Scenario, StepRecord
from jaxrl_loco.tasks.in_hand.env import HandPipeline, InHandEnv
from jaxrl_loco.tasks.in_hand.settings import InHandSettings, check_axes
from jaxrl_loco.tasks.robot.evaluation import EFFORT_UNITS, peaks
from jaxrl_loco.tasks.robot.task import Velocity

_EVALUATION_SECONDS = 20.0


@settings
class InHand(InHandSettings):
    UNITS = {
        "drops": "",
        "spin": "rad/s",
        "least_spin": "rad/s",
        "stray_spin": "rad/s",
    } | EFFORT_UNITS

    def make_pipeline(self, robot: Robot) -> HandPipeline:
        return HandPipeline(self, robot)

    def make_env(self, robot: Robot, physics: Physics) -> InHandEnv:
        return InHandEnv(self.make_pipeline(robot), physics)

    def for_evaluation(self, scenario: Scenario) -> Self:
        task = super().for_evaluation(dataclasses.replace(scenario, command=None))
        axes = self.axes if scenario.command is None else (scenario.command,)
        task = dataclasses.replace(task, axes=axes, episode_seconds=_EVALUATION_SECONDS)
        check_axes(axes)
        return task

    def showcase(self) -> Velocity:
        return self.axes[0]

    def instructions(self) -> str:
        return (
            "Start with the ball on the fingertips, in the home pose. The command is a unit axis,\n"
            f"with z up. It was trained on {self.axes}.\n{super().instructions()}"
        ).strip()

    def measure(self, records: StepRecord, scene: Scene) -> Results:
        """A dropped ball counts as still for the rest of its episode."""
        held = records.standing()
        spins, strays = (np.where(held, x, 0).mean(axis=0) for x in _spins(records.situation))
        _, axis = np.unique(records.situation.command[0], axis=0, return_inverse=True)
        results: Results = {
            "drops": int(records.falls().sum()),
            "spin": float(spins.mean()),
            "stray_spin": float(strays.mean()),
        }
        if axis.any():
            results["least_spin"] = float((np.bincount(axis, spins) / np.bincount(axis)).min())
        return results | peaks(records, held)

    def traces(self, situations: Any) -> dict[str, tuple[Any, Any]]:
        spin, stray = _spins(situations)
        offset = np.linalg.norm(situations.ball.offset, axis=-1)
        return {
            "spin, rad/s": (spin, None),
            "stray spin, rad/s": (stray, 0 * stray),
            "offset, m": (offset, 0 * offset),
        }


def _spins(s: Any) -> tuple[np.ndarray, np.ndarray]:
    """About the commanded axis, and across it."""
    across = np.linalg.norm(np.cross(s.ball.spin, s.command), axis=-1)
    return (s.ball.spin * s.command).sum(axis=-1), across
