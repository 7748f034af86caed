"""The joystick task: follow a commanded velocity."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxrl_loco.config.schema import settings
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.evaluation import Results, Scenario, StepRecord
from jaxrl_loco.tasks.joystick import measures
from jaxrl_loco.tasks.joystick.commands import Commands
from jaxrl_loco.tasks.joystick.env import JoystickEnv, JoystickPipeline
from jaxrl_loco.tasks.joystick.settings import JoystickSettings
from jaxrl_loco.tasks.robot.conditions import COURSES
from jaxrl_loco.tasks.robot.task import Velocity


@settings
class Joystick(JoystickSettings):
    UNITS = measures.UNITS

    def make_pipeline(self, robot: Robot) -> JoystickPipeline:
        return JoystickPipeline(self, robot)

    def make_env(self, robot: Robot, physics: Physics) -> JoystickEnv:
        return JoystickEnv(self.make_pipeline(robot), physics)

    def resolved(self, robot: Robot) -> Self:
        return dataclasses.replace(self, terrain=self.terrain and self.terrain.loaded())

    def scenarios(self) -> dict[str, Scenario]:
        forward, left, yaw = self.showcase()
        command = (min(forward, self.commands.rough_speed or forward), left, yaw)
        courses = {name: Scenario(command=command, terrain=x) for name, x in COURSES.items()}
        return super().scenarios() | courses

    def usual_scenarios(self) -> list[str]:
        kinds = self.terrain.kinds if self.terrain else ()
        courses = [x for x in COURSES if x in kinds or (kinds and x in Terrain().kinds)]
        return [name for name in self.scenarios() if name in courses or name not in COURSES]

    def training_scenario(self) -> Scenario:
        """On the top level of any rough ground, with other bumps."""
        if self.terrain is None:
            return Scenario()
        seed = (self.terrain.seed + 1) % 2**32
        return Scenario(terrain=dataclasses.replace(self.terrain, levels=1, seed=seed))

    def for_evaluation(self, scenario: Scenario) -> Self:
        commands = dataclasses.replace(self.commands, hold_seconds=scenario.hold_seconds)
        if scenario.command is not None:
            commands = Commands.always(scenario.command)
        return dataclasses.replace(
            self, commands=commands, terrain=scenario.terrain, episode_seconds=measures.SECONDS
        )

    def showcase(self) -> Velocity:
        """Straight ahead, at a pace that shows the gait."""
        low = self.commands.low
        high = self.commands.high
        return tuple(np.clip((0.7 * high[0], 0, 0), low, high).tolist())

    def command_range(self) -> tuple[Velocity, Velocity]:
        return self.commands.low, self.commands.high

    def most_cornering(self) -> float | None:
        return self.commands.most_cornering

    def instructions(self) -> str:
        limit = self.most_cornering()
        cornering = f",\nwith speed times yaw rate at most {limit:g} m/s^2" if limit else ""
        return (
            "The command is forward m/s, left m/s and yaw rad/s. It was trained on those from\n"
            f"{self.commands.low} to {self.commands.high}{cornering}.\n{super().instructions()}"
        ).strip()

    def measure(self, records: StepRecord, scene: Scene) -> Results:
        results = measures.measure(records, self.control_dt, scene.mass)
        if self.terrain:
            results["crossed"] = measures.count_crossed(records, self.terrain.crossing)
        return results

    def traces(self, situations: Any) -> dict[str, tuple[Any, Any]]:
        pairs = zip(measures.velocity(situations).T, situations.command.T, strict=True)
        return dict(zip(("forward, m/s", "left, m/s", "yaw, rad/s"), pairs, strict=True))
