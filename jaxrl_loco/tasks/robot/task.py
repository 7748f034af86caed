"""A robot's task: tables of terms, and the environment, pipeline and evaluation that run them."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from jaxrl_loco.config.own_code import absent_functions, function_name, own_functions
from jaxrl_loco.config.schema import Ignored, leaves, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.evaluation import Evaluation, Results, Scenario, StepRecord
from jaxrl_loco.tasks.rewards import alive, collision
from jaxrl_loco.tasks.robot.commands import describe_parts
from jaxrl_loco.tasks.robot.conditions import CONDITIONS
from jaxrl_loco.tasks.robot.env import RobotEnv
from jaxrl_loco.tasks.robot.evaluation import (
    EFFORT_UNITS,
    RobotEvaluation,
    fine_physics,
    peaks,
    totals,
)
from jaxrl_loco.tasks.robot.pipeline import RobotPipeline
from jaxrl_loco.tasks.robot.randomisation import Randomisation
from jaxrl_loco.tasks.robot.settings import RobotSettings
from jaxrl_loco.tasks.robot.terms import Event, Reset, Reward, Termination
from jaxrl_loco.tasks.task import Signature, Task
from jaxrl_loco.tasks.terminations import touching

Velocity = tuple[float, float, float]
Change = TypeVar("Change", Reset, Event)

_OF_ROBOT = ("joint_names", "driven", "home", "lift", "mirror_joints", "mirror_signs")
T = TypeVar("T")


@settings
class RobotTask(RobotSettings):
    """With tables alone, it is a legged robot that starts at home on a floor.

    A subclass may also give its own `make_pipeline` and `make_env`, and for evaluation, `UNITS`,
    `measure` and `for_evaluation`.
    """

    # What `measure` gives, with units, and the conditions to measure it under.
    UNITS: ClassVar[dict[str, str]] = {"falls": ""} | EFFORT_UNITS
    CONDITIONS: ClassVar[dict[str, Randomisation]] = CONDITIONS
    # What counts as a failure in evaluation, unless the task has resets. None is its terminations.
    FAILURES: ClassVar[dict[str, Termination] | None] = None
    HAS_AN_END: ClassVar[bool] = False

    def make_pipeline(self, robot: Robot) -> RobotPipeline:
        """The controller's side: its signals, its clock, and the pose that actions add to."""
        return RobotPipeline(self, robot)

    def make_env(self, robot: Robot, physics: Physics) -> RobotEnv:
        """The simulator's side."""
        return RobotEnv(self.make_pipeline(robot), physics)

    def for_evaluation(self, scenario: Scenario) -> Self:
        """With `episode_seconds` as long as an evaluation's episode, and its commands."""
        if scenario.terrain:
            raise InputError("Only the joystick task goes on rough ground. Leave out the course.")
        if scenario.command is not None:
            raise InputError("This task takes no such command. Leave it out.")
        return self

    def measure(self, records: StepRecord, scene: Scene) -> Results:
        """The results in `UNITS`. The return is added to them."""
        return {"falls": int(records.falls().sum())} | peaks(records, records.standing())

    def showcase(self) -> Velocity | None:
        """A command that shows the controller at work."""
        return None

    def most_cornering(self) -> float | None:
        """The largest product of commanded speed and yaw rate, m/s^2, if there is a limit."""
        return None

    def command_range(self) -> tuple[Velocity, Velocity] | None:
        """Within which a person may steer it."""
        return None

    def traces(self, situations: Any) -> dict[str, tuple[np.ndarray, np.ndarray | None]]:
        """Up to three things to plot over an episode, by label: what happened, and was wanted."""
        forward, left, _ = situations.base_vel.T
        return {"forward, m/s": (forward, None), "left, m/s": (left, None)}

    def steps_within(self, seconds: float, evaluation: Evaluation) -> int:
        """Of an episode that lasts this long, unless the task comes to an end first."""
        steps = max(1, round(seconds / self.control_dt))
        return min(steps, evaluation.steps) if self.HAS_AN_END else steps

    def controller_pipeline(self, robot: Robot, groups: Sequence[str]) -> RobotPipeline:
        sizes = {}
        if self.command_parts:  # Only their functions know how long they are.
            sizes = self.evaluation(robot, Physics(), (), Scenario()).env.part_sizes()
        pipeline = self.make_pipeline(robot)
        pipeline.prepare_for_controller(groups, sizes)
        return pipeline

    def evaluation(
        self, robot: Robot, physics: Physics, groups: Sequence[str], scenario: Scenario
    ) -> RobotEvaluation:
        """It does without any rewards and metrics whose functions were not given."""
        resets = _evaluated(self.resets)
        has_rewards = not absent_functions(self.rewards)
        conditions = scenario.conditions
        task = dataclasses.replace(
            self.for_evaluation(scenario),
            observations={name: self.observations[name] for name in groups},
            rewards=self.rewards if has_rewards else {"alive": Reward(alive, 1.0)},
            terminations=self.terminations if resets or self.FAILURES is None else self.FAILURES,
            resets=resets,
            events=_evaluated(self.events),
            curricula={},
            metrics=_present(self.metrics),
            randomisation=self.CONDITIONS[conditions]
            if isinstance(conditions, str)
            else conditions,
        )
        env = task.make_env(robot, fine_physics(physics, self.control_dt, scenario.backend))
        return RobotEvaluation(
            env, functools.partial(task._results, env.scene, self.units(), has_rewards)
        )

    def judged_as(self, other: Task) -> Task | None:
        """The policy keeps its observations, and the settings that say what its actions do."""
        if (
            not isinstance(other, RobotTask)
            or type(other).make_pipeline != type(self).make_pipeline
        ):
            return None
        own = ["observations", *self.ACTION_SETTINGS, *self.TUNING_SETTINGS]
        if self.command_parts.keys() != other.command_parts.keys():
            own.append("command_parts")
        return dataclasses.replace(other, curricula={}, **{x: getattr(self, x) for x in own})

    def without_absent_terms(self) -> Self:
        """For probing those that are left."""
        if not absent_functions(self):
            return self
        groups = {
            name: dataclasses.replace(group, terms=terms)
            for name, group in self.observations.items()
            if (terms := _present(group.terms))
        }
        rewards = {k: dataclasses.replace(x, gate=None) for k, x in _present(self.rewards).items()}
        return dataclasses.replace(
            self,
            observations=groups,
            rewards=rewards or {"alive": Reward(alive, 1.0)},
            terminations=_present(self.terminations),
            resets=_present(self.resets),
            events=_present(self.events),
            curricula={},
            metrics=_present(self.metrics),
        )

    def scenarios(self) -> dict[str, Scenario]:
        return {name: Scenario(name) for name in self.CONDITIONS}

    def units(self) -> dict[str, str]:
        return self.UNITS | {name: "" for name in self.metrics if name not in self.UNITS}

    def instructions(self) -> str:
        return "\n".join(describe_parts(self.command_parts))

    def check_config(self, robot: Robot, physics: Physics, networks: Networks) -> None:
        substeps = self.control_dt / physics.timestep
        if not math.isclose(substeps, round(substeps)):
            raise InputError(
                f"task.control_dt ({self.control_dt}) must be a whole number of "
                f"physics.timestep ({physics.timestep}). Change one of them."
            )
        if np.size(self.action_scale) not in (1, len(robot.joint_names)):
            raise InputError(
                f"task.action_scale has {np.size(self.action_scale)} values. Give one, or "
                f"{len(robot.joint_names)} in the order of robot.joint_names."
            )
        scale = robot.per_joint(self.action_scale)
        if (
            networks.symmetric
            and robot.mirror_joints
            and (scale != scale.take(robot.mirror_joints)).any()
        ):
            raise InputError(
                "task.action_scale differs between left and right. Make it the same, or set "
                "networks.symmetric=False."
            )

    def ignored(self, physics: Physics) -> Ignored:
        randomisation = self.randomisation
        ignored = physics.ignored() | {
            "task.randomisation.ball_*": "this task has no ball",
            "networks.*_convolutions": "this task has no images",
        }
        if 0 < randomisation.action_delay[1] <= physics.timestep / 2:
            ignored["task.randomisation.action_delay"] = (
                f"delays are whole physics steps of {physics.timestep:g} s, and that rounds to none"
            )
        if not randomisation.push_speed:
            ignored["task.randomisation.push_seconds"] = "task.randomisation.push_speed is 0"
        reads_forces = {collision, touching} & {x for _, x in leaves(self) if callable(x)}
        may_collide = physics.self_collision or reads_forces or own_functions(self)
        if physics.contacts == "feet" and not may_collide:
            ignored["physics.round_*"] = "only the feet collide"
        return ignored

    def action_signature(self, robot: Robot) -> Signature:
        of_robot = {f"robot.{name}": getattr(robot, name) for name in _OF_ROBOT}
        return of_robot | {f"task.{name}": getattr(self, name) for name in self.ACTION_SETTINGS}

    def tuning_signature(self, robot: Robot) -> Signature:
        signature = {
            f"robot.{k}": getattr(robot, k) for k in ("kp", "kd", "gait_offsets", "joint_feet")
        }
        signature |= {f"task.{name}": getattr(self, name) for name in self.TUNING_SETTINGS}
        for name, part in self.command_parts.items():
            signature[f"task.command_parts.{name}"] = function_name(part.function), part.params
        for path, _, term in self.observation_terms():
            rule = term.mirror
            signature[f"{path}.mirror"] = function_name(rule) if callable(rule) else rule
        return signature

    def observation_signature(self, groups: Sequence[str]) -> Signature:
        signature: Signature = {}
        for name in groups:
            if group := self.observations.get(name):
                terms = [(function_name(x.function), x.params) for x in group.terms.values()]
                averaged = [("smoothing", group.smoothing)] if group.smoothing else []
                signature[f"task.observations.{name}.terms"] = [*terms, *averaged]
                signature[f"task.observations.{name}.history"] = group.history
        return signature

    def term_signature(self) -> Signature:
        terms = self.observation_terms()
        return {
            path: (function_name(x.function), x.params, x.initial_state, group.smoothing)
            for path, group, x in terms
        }

    def reward_signature(self) -> object:
        terms = [
            (function_name(x.function), x.weight, x.params, *filter(None, [x.gate]))
            for x in self.rewards.values()
        ]
        return sorted(terms, key=lambda x: x[:2]), self.nonnegative_reward

    def _results(
        self, scene: Scene, units: dict[str, str], has_rewards: bool, records: StepRecord
    ) -> Results:
        results: Results = dict.fromkeys(units) | totals(records)
        if (steps := records.standing()).any():
            for name in self.metrics.keys() - self.UNITS.keys():
                results[name] = float(records.metrics[f"task/{name}"][steps].mean())
        results |= self.measure(records, scene)
        return results if has_rewards else results | {"return": None}


def _evaluated(table: dict[str, Change]) -> dict[str, Change]:
    return {name: term for name, term in table.items() if term.in_evaluation}


def _present(table: dict[str, T]) -> dict[str, T]:
    return {name: term for name, term in table.items() if not absent_functions(term)}
