"""The tracking task: follow a reference clip, from its first frame to its last."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxrl_loco.config.schema import settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.clips.motion import LIFTED
from jaxrl_loco.tasks.evaluation import Results, Scenario, StepRecord
from jaxrl_loco.tasks.robot.commands import describe_parts
from jaxrl_loco.tasks.robot.evaluation import EFFORT_UNITS, peaks
from jaxrl_loco.tasks.task import Task
from jaxrl_loco.tasks.tracking.env import ClipPipeline, TrackingEnv
from jaxrl_loco.tasks.tracking.settings import CHOICE, TrackingSettings


@settings
class Tracking(TrackingSettings):
    HAS_AN_END = True
    UNITS = {
        "finished": "",
        "joint_error": "rad",
        "body_error": "m",
        "drift": "m",
        "foot_lift": "of clip's",
    } | EFFORT_UNITS

    def make_pipeline(self, robot: Robot) -> ClipPipeline:
        return ClipPipeline(self.resolved(robot), robot)

    def make_env(self, robot: Robot, physics: Physics) -> TrackingEnv:
        pipeline = self.make_pipeline(robot)
        if pipeline.motion.lies_down:
            physics = dataclasses.replace(physics, contacts="all")
        return TrackingEnv(pipeline, physics)

    def for_evaluation(self, scenario: Scenario) -> Self:
        if scenario.command is not None:
            raise InputError("A tracking controller follows its clip. Leave out the command.")
        task = super().for_evaluation(scenario)
        seconds = max(self.clip_seconds()) + self.hold_seconds
        return dataclasses.replace(task, opening_share=1.0, episode_seconds=seconds)

    def judged_as(self, other: Task) -> Task | None:
        """A policy knows only its own clips."""
        has_same_clips = isinstance(other, Tracking) and other.all_clips() == self.all_clips()
        return super().judged_as(other) if has_same_clips else None

    def instructions(self) -> str:
        lengths = ", ".join(f"{x:.2f} s" for x in self.clip_seconds())
        lines = [f"It carries a clip of {lengths}, whose first frame is the start pose."]
        if self.more_clips:
            lines = [
                f"It carries clips of {lengths}. The signal {CHOICE} chooses one, from 0.",
                "Zero the state when you change it. The start pose below is clip 0's.",
                "The ONNX file's metadata has every clip's, as clip_starts.",
            ]
        if self.hold_seconds:
            lines += [
                f"It then holds the last pose, as it was trained to for {self.hold_seconds:g} s.",
                "If the clip ends in mid-step, it settles into `home` instead.",
            ]
        else:
            lines += [
                "At the end it aims at the last frame, which it was not trained to hold: hand over "
                "to another controller."
            ]
        own_parts = {name: x for name, x in self.command_parts.items() if name != CHOICE}
        return "\n".join(lines + describe_parts(own_parts))

    def measure(self, records: StepRecord, scene: Scene) -> Results:
        """The errors are over every step before a failure."""
        results: Results = {"finished": int((~records.falls()).sum())}
        if (steps := records.standing()).any():
            errors = _errors(records.situation).items()
            results |= {name: float(x[steps].mean()) for name, x in errors} | peaks(records, steps)
            results["foot_lift"] = _foot_lift(records.situation, steps)
        return results

    def traces(self, situations: Any) -> dict[str, tuple[Any, Any]]:
        errors = _errors(situations).items()
        return {f"{name.replace('_', ' ')}, {self.UNITS[name]}": (x, 0 * x) for name, x in errors}


def _errors(s: Any) -> dict[str, np.ndarray]:
    clip = s.reference
    return {
        "joint_error": np.abs(s.joint_pos - clip.joint_pos).mean(axis=-1),
        "body_error": np.linalg.norm(s.bodies.pos - clip.bodies.pos, axis=-1).mean(axis=-1),
        "drift": np.linalg.norm(s.base_pos - clip.base_pos, axis=-1),
    }


def _foot_lift(s: Any, steps: np.ndarray) -> float | None:
    """The feet's height over the clip's, in its steps. A robot can finish without taking them."""
    wanted = s.reference.foot_height[steps]
    in_step = wanted > LIFTED
    if not in_step.any():
        return None
    found = np.clip(s.foot_height[steps], 0, wanted)
    return float(found[in_step].sum() / wanted[in_step].sum())
