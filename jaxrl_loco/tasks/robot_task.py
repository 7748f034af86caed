"""A robot's task: tables of terms, with the entries that every robot has, and its evaluation."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.own_code import absent_functions, function_name
from jaxrl_loco.config.schema import Ignored, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.mdp.pipeline import RobotPipeline
from jaxrl_loco.mdp.randomisation import Randomisation
from jaxrl_loco.mdp.ranging import range_sensors
from jaxrl_loco.mdp.tables import ACTION_SCALE, Tables
from jaxrl_loco.mdp.terms import Action, Event, Reset, Reward, Term, Termination
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.names import matching
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.physics.range_sensors import RangeSensor
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks import actions, randomising
from jaxrl_loco.tasks.conditions import CONDITIONS
from jaxrl_loco.tasks.evaluation import Evaluation, Results, Scenario, StepRecord
from jaxrl_loco.tasks.rewards import alive
from jaxrl_loco.tasks.robot_evaluation import (
    EFFORT_UNITS,
    RobotEvaluation,
    fine_physics,
    peaks,
    totals,
)
from jaxrl_loco.tasks.task import Signature, Task

# By label: what happened over an episode, and what was wanted.
Traces = dict[str, tuple[np.ndarray, np.ndarray | None]]
Velocity = tuple[float, float, float]
Change = TypeVar("Change", Reset, Event)
Ranging = TypeVar("Ranging", bound=RangeSensor)

_OF_ROBOT = ("joint_names", "driven", "home", "lift", "mirror_joints", "mirror_signs")
T = TypeVar("T")


@settings
class RobotTask(Tables, Task):
    """With tables alone, it is a legged robot that starts at home on a floor.

    A subclass may also turn settings of its own into entries, in `with_own_entries`, and for
    evaluation give `UNITS`, `measure` and `for_evaluation`.
    """

    SENSORS: ClassVar[tuple[str, ...]] = ("gyro", "gravity", "joint_pos", "joint_vel")
    # The settings that say what an action does, and those that only change how a policy moves.
    ACTION_SETTINGS: ClassVar[tuple[str, ...]] = ("control_dt", "action_scale", "action_smoothing")
    TUNING_SETTINGS: ClassVar[tuple[str, ...]] = (
        "action_limit",
        "limit_targets",
        "camera",
        "lidar",
    )
    # What `measure` gives, with units, and the conditions to measure it under.
    UNITS: ClassVar[dict[str, str]] = {"falls": ""} | EFFORT_UNITS
    CONDITIONS: ClassVar[dict[str, Randomisation]] = CONDITIONS
    HAS_AN_END: ClassVar[bool] = False

    def with_own_entries(self, robot: Robot) -> Self:
        """Return `self.with_entries(...)`, with those that the task's own settings stand for."""
        return self

    def expanded(self, robot: Robot) -> Self:
        config = self.randomisation
        sensors = randomising.usual_sensors(config, robot)
        task = self.with_entries(
            resets=randomising.episode_draws(config, robot), events=randomising.pushes(config)
        ).with_own_entries(robot)
        sensors = {name: sensors[name] for name in self.SENSORS}
        for name, device in (("depth", self.camera), ("lidar", self.lidar)):
            sensors |= range_sensors(name, device) if device else {}
        task = task.with_entries(sensors=sensors, actions=task._of_other_joints(robot))
        return dataclasses.replace(
            task, actuators=task.actuators | randomising.motor_limits(config, robot)
        )

    def make_env(self, robot: Robot, physics: Physics) -> RobotEnv:
        return RobotEnv(self.resolved(robot), robot, physics)

    def action_scales(self, robot: Robot) -> np.ndarray:
        return robot.per_joint(self.action_scale, ACTION_SCALE)

    def for_evaluation(self, scenario: Scenario) -> Self:
        """Return the task with an evaluation's `episode_seconds` and commands."""
        if scenario.terrain:
            raise InputError("Only the joystick task goes on rough ground. Leave out the course.")
        if scenario.command is not None:
            raise InputError("This task takes no such command. Leave it out.")
        return self

    def failures(self) -> dict[str, Termination]:
        """Return what ends an episode in evaluation, unless the task has resets."""
        return self.terminations

    def measure(self, records: StepRecord, scene: Scene) -> Results:
        """Compute the results in `UNITS`. The return is added to them."""
        return {"falls": int(records.falls().sum())} | peaks(records, records.standing())

    def showcase(self) -> Velocity | None:
        """A command that shows the controller at work."""
        return None

    def most_cornering(self) -> float | None:
        """The largest product of commanded speed and yaw rate, m/s^2, if there is a limit."""
        return None

    def command_range(self) -> tuple[Velocity, Velocity] | None:
        """The commands within which a person may steer it."""
        return None

    def ghost(self, robot: Robot, s: Situation) -> jax.Array:
        """Return the qpos of a second robot for viewers to show, or none."""
        return jnp.zeros(0)

    def traces(self, situations: Situation) -> Traces:
        """Return up to three things to plot over an episode."""
        forward, left, _ = np.transpose(situations.base_vel)
        return {"forward, m/s": (forward, None), "left, m/s": (left, None)}

    def steps_within(self, seconds: float, evaluation: Evaluation) -> int:
        """Count the steps of an episode this long, unless the task comes to an end first."""
        steps = max(1, round(seconds / self.control_dt))
        return min(steps, evaluation.steps) if self.HAS_AN_END else steps

    def controller_pipeline(self, robot: Robot, groups: Sequence[str]) -> RobotPipeline:
        pipeline = RobotPipeline(self.resolved(robot), robot)
        sizes = {name: x.size for name, x in pipeline.task.command_parts.items() if x.size}
        if len(sizes) < len(pipeline.task.command_parts):  # Only their functions can tell.
            sizes = self.evaluation(robot, Physics(), (), Scenario()).env.part_sizes
        pipeline.prepare_for_controller(groups, sizes)
        return pipeline

    def evaluation(
        self, robot: Robot, physics: Physics, groups: Sequence[str], scenario: Scenario
    ) -> RobotEvaluation:
        """Set up a scenario, leaving out rewards and metrics whose functions were not given."""
        resets = _evaluated(self.resets, scenario)
        has_rewards = not absent_functions(self.rewards)
        conditions = scenario.conditions
        task = dataclasses.replace(
            self.for_evaluation(scenario),
            observations={name: self.observations[name] for name in groups},
            rewards=self.rewards if has_rewards else {"alive": Reward(alive, 1.0)},
            terminations=self.terminations if resets or scenario.as_trained else self.failures(),
            resets=resets,
            events=_evaluated(self.events, scenario),
            curricula={},
            camera=_working(self.camera),
            lidar=_working(self.lidar),
            metrics=_present(self.metrics),
            randomisation=self.CONDITIONS[conditions]
            if isinstance(conditions, str)
            else conditions,
        )
        env = task.make_env(robot, fine_physics(physics, self.control_dt, scenario.backend))
        measure = functools.partial(task._results, env.scene, self.units(), has_rewards)
        return RobotEvaluation(env, measure, functools.partial(task.resolved(robot).ghost, robot))

    def judged_as(self, other: Task) -> Task | None:
        """The policy keeps its observations, and the settings that say what its actions do."""
        is_related = isinstance(self, type(other)) or isinstance(other, type(self))
        if not (is_related and isinstance(other, RobotTask)):
            return None
        if other.ACTION_SETTINGS != self.ACTION_SETTINGS:
            return None
        own = ["observations", "sensors", "actions", "clock"]
        if any(x.takes_torque for task in (self, other) for x in task.actuators.values()):
            own.append("actuators")  # They say whether a target is an angle or a torque.
        own += [*self.ACTION_SETTINGS, *self.TUNING_SETTINGS]
        if self.command_parts.keys() != other.command_parts.keys():
            own.append("command_parts")
        return dataclasses.replace(other, curricula={}, **{x: getattr(self, x) for x in own})

    def without_absent_terms(self) -> Self:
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
            actuators=_present(self.actuators),
            curricula={},
            metrics=_present(self.metrics),
        )

    def scenarios(self) -> dict[str, Scenario]:
        return {name: Scenario(name) for name in self.CONDITIONS}

    def units(self) -> dict[str, str]:
        return self.UNITS | {name: "" for name in self.metrics if name not in self.UNITS}

    def instructions(self) -> str:
        sensed = [
            f"The signal {name} is {_spelt(x)}, of shape {x.shape}, "
            f"{np.mean(x.latency):g} s old, and new "
            + (f"{x.hz:g} times a second." if x.hz else "on each step.")
            for name, x in self.sensors.items()
            if not x.privileged
        ]
        commanded = [
            f"The signal {name} is {_spelt(x)}, of a value that was drawn from {x.low} to {x.high}."
            for name, x in self.command_parts.items()
        ]
        mounted = [
            f"Mount the {name} at {x.pos} m in the base's frame, pitched down by {x.pitch:g} rad.\n"
            f"It trained on {x.hz:g} frames a second, {np.mean(x.latency):g} s old. Give the "
            "latest on every step."
            for name, x in (("camera", self.camera), ("lidar", self.lidar))
            if x
        ]
        return "\n".join(sensed + mounted + commanded)

    def check_config(self, robot: Robot, physics: Physics, networks: Networks) -> None:
        substeps = self.control_dt / physics.timestep
        if not math.isclose(substeps, round(substeps)):
            raise InputError(
                f"task.control_dt ({self.control_dt}) must be a whole number of "
                f"physics.timestep ({physics.timestep}). Change one of them."
            )
        if isinstance(self.action_scale, tuple) and len(self.action_scale) not in (
            1,
            len(robot.joint_names),
        ):
            raise InputError(
                f"task.action_scale has {len(self.action_scale)} values. Give one, or "
                f"{len(robot.joint_names)} in the order of robot.joint_names."
            )
        scale = self.action_scales(robot)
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
        ignored = physics.ignored()
        if 0 < randomisation.action_delay[1] <= physics.timestep / 2:
            ignored["task.randomisation.action_delay"] = (
                f"delays are whole physics steps of {physics.timestep:g} s, and that rounds to none"
            )
        for name, sensor in self.sensors.items():
            for fault in ("hz", "latency", "noise", "bias"):
                if sensor.privileged and getattr(sensor, fault):
                    ignored[f"task.sensors.{name}.{fault}"] = "a privileged sensor reads the truth"
        for name, device in (("camera", self.camera), ("lidar", self.lidar)):
            if device and not device.dead_share:
                ignored[f"task.{name}.dead_seconds"] = f"task.{name}.dead_share is 0"
        if not randomisation.push_speed:
            ignored["task.randomisation.push_seconds"] = "task.randomisation.push_speed is 0"
        return ignored

    def action_signature(self, robot: Robot) -> Signature:
        of_robot = {f"robot.{name}": getattr(robot, name) for name in _OF_ROBOT}
        own = {f"task.{name}": getattr(self, name) for name in self.ACTION_SETTINGS}
        for name, x in self.actions.items():
            own[f"task.actions.{name}"] = _spelt(x), x.joints, x.size
        for name, motor in self.actuators.items():
            own |= {f"task.actuators.{name}": motor.joints} if motor.takes_torque else {}
        return of_robot | own

    def tuning_signature(self, robot: Robot) -> Signature:
        signature = {
            f"robot.{k}": getattr(robot, k) for k in ("kp", "kd", "gait_offsets", "joint_feet")
        }
        signature |= {f"task.{name}": getattr(self, name) for name in self.TUNING_SETTINGS}
        for name, part in self.command_parts.items():
            signature[f"task.command_parts.{name}"] = function_name(part.function), part.params
        signature["task.clock"] = self.clock and _spelt(self.clock)
        signature |= {f"task.sensors.{name}": _spelt(x) for name, x in self.sensors.items()}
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
            (function_name(x.function), x.weight, x.params, *x.gates) for x in self.rewards.values()
        ]
        return sorted(terms, key=lambda x: x[:2]), self.nonnegative_reward

    def _of_other_joints(self, robot: Robot) -> dict[str, Action]:
        """Make the action of the driven joints that no entry names."""
        driven = robot.only_driven().joint_names
        patterns = [pattern for x in self.actions.values() for pattern in x.joints]
        named = matching(patterns, driven, "driven joint") if patterns else []
        joints = tuple(name for name in driven if name not in named)
        scale = self.action_scales(robot)[np.isin(robot.joint_names, joints)]
        entry = Action(actions.position, joints, {"scale": tuple(scale.tolist())}, mirror="joints")
        return {"task/joints": entry} if joints else {}

    def _results(
        self, scene: Scene, units: dict[str, str], has_rewards: bool, records: StepRecord
    ) -> Results:
        results: Results = dict.fromkeys(units) | totals(records)
        if (steps := records.standing()).any():
            for name in self.metrics.keys() - self.UNITS.keys():
                values = records.metrics[f"task/{name}"]
                is_goal = self.metrics[name].is_goal
                results[name] = (
                    records.count_ending(values) if is_goal else float(values[steps].mean())
                )
        results |= self.measure(records, scene)
        return results if has_rewards else results | {"return": None}


def _spelt(term: Term) -> str:
    params = ", ".join(f"{key}={x!r}" for key, x in term.params.items())
    return f"{function_name(term.function)}({params})"


def _evaluated(table: dict[str, Change], scenario: Scenario) -> dict[str, Change]:
    return {name: term for name, term in table.items() if term.in_evaluation or scenario.as_trained}


def _working(sensor: Ranging | None) -> Ranging | None:
    return sensor and dataclasses.replace(sensor, dead_share=0.0)


def _present(table: dict[str, T]) -> dict[str, T]:
    return {name: term for name, term in table.items() if not absent_functions(term)}
