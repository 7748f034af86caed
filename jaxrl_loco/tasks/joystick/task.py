"""The joystick task: follow a commanded velocity."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Self

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from chex import ArrayTree

from jaxrl_loco.config.schema import settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.terms import Clock, Event, Metric, Reset, Sensor, Termination
from jaxrl_loco.mdp.views import Senses, Situation, Tick
from jaxrl_loco.networks.spaces import Mirror
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Inertials
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks import clocks, observations
from jaxrl_loco.tasks.conditions import COURSES
from jaxrl_loco.tasks.evaluation import Results, Scenario, StepRecord
from jaxrl_loco.tasks.joystick import measures
from jaxrl_loco.tasks.joystick.commands import Commands
from jaxrl_loco.tasks.joystick.levels import Levels
from jaxrl_loco.tasks.joystick.settings import JoystickSettings
from jaxrl_loco.tasks.robot_task import Traces, Velocity


@settings
class Joystick(JoystickSettings):
    UNITS = measures.UNITS

    def with_own_entries(self, robot: Robot) -> Self:
        task = self.with_entries(
            clock=Clock(self._gait),
            command_parts={"command": self.commands.part()},
            sensors={"height_scan": self.height_scan.sensor()},
        )
        if self.terrain is None:
            return task.with_entries(sensors={"roughness": Sensor(_flat, privileged=True)})
        levels = Levels(self.terrain, self.commands.approach_angle)
        return task.with_entries(
            sensors={"roughness": Sensor(levels.roughness, privileged=True)},
            resets={"terrain/place": Reset(levels.place)},
            events={"terrain/progress": Event(levels.record_progress)},
            terminations={"terrain/edge": Termination(levels.is_at_edge, time_out=True)},
            metrics={"terrain/level": Metric(levels.level)},
        )

    def make_scene(
        self,
        robot: Robot,
        physics: Physics,
        requests: Collection[str],
        add_objects: Callable[[mujoco.MjSpec], None],
    ) -> Scene:
        return LeggedScene(robot, physics, self.terrain, requests, add_objects)

    def first_task_state(
        self, scene: Scene, inertials: Inertials, seed: int
    ) -> dict[str, ArrayTree]:
        count = len(inertials["body_mass"])
        return {"terrain": Levels(self.terrain).first(count, seed)} if self.terrain else {}

    def mirror_rules(self, robot: Robot) -> dict[str, Mirror]:
        return observations.mirror_rules(robot.mirror_feet()) | {"scan": self.height_scan.mirror()}

    def resolved(self, robot: Robot) -> Self:
        return dataclasses.replace(self, terrain=self.terrain and self.terrain.loaded())

    def scenarios(self) -> dict[str, Scenario]:
        return super().scenarios() | {name: self.on_course(x) for name, x in COURSES.items()}

    def on_course(self, terrain: Terrain) -> Scenario:
        """A robot is steered along a user's own course, and on others if it trained so."""
        forward, left, yaw = self.showcase()
        command = (min(forward, self.commands.rough_speed or forward), left, yaw)
        angle = 0.0 if "course" in terrain.kinds else self.commands.approach_angle
        return Scenario(command=command, terrain=terrain, approach_angle=angle)

    def usual_scenarios(self) -> list[str]:
        kinds = self.terrain.kinds if self.terrain else ()
        courses = [x for x in COURSES if x in kinds or (kinds and x in Terrain().kinds)]
        return [name for name in self.scenarios() if name in courses or name not in COURSES]

    def training_scenario(self) -> Scenario:
        """Evaluate on the top level of any rough ground, with other bumps."""
        scenario = super().training_scenario()
        if self.terrain is None:
            return scenario
        seed = (self.terrain.seed + 1) % 2**32
        top_level = dataclasses.replace(self.terrain, levels=1, seed=seed)
        return dataclasses.replace(scenario, terrain=top_level)

    def for_evaluation(self, scenario: Scenario) -> Self:
        commands = dataclasses.replace(self.commands, hold_seconds=scenario.hold_seconds)
        if scenario.command is not None:
            commands = Commands.always(scenario.command)
        seconds = measures.SECONDS
        if scenario.terrain and scenario.command and scenario.approach_angle is not None:
            forward = scenario.command[0]
            commands = dataclasses.replace(
                commands,
                low=(forward, 0.0, self.commands.low[2]),
                high=(forward, 0.0, self.commands.high[2]),
                approach_angle=scenario.approach_angle,
            )
            seconds = max(seconds, 2 * scenario.terrain.crossing / max(forward, 0.1))
        return dataclasses.replace(
            self, commands=commands, terrain=scenario.terrain, episode_seconds=seconds
        )

    def showcase(self) -> Velocity:
        """Walk straight ahead, at a pace that shows the gait."""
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
        if self.terrain and self.commands.approach_angle is not None:
            results["return"] = measures.return_in_full(records)
        return results

    def traces(self, situations: Situation) -> Traces:
        pairs = zip(measures.velocity(situations).T, np.transpose(situations.command), strict=True)
        return dict(zip(("forward, m/s", "left, m/s", "yaw, rad/s"), pairs, strict=True))

    def _gait(self, s: Senses, state: jax.Array) -> tuple[Tick, jax.Array]:
        frequency = self._gait_part(s, "frequency", (self.gait_frequency,))[0]
        if self.gait_quickening:
            frequency += self.gait_quickening * jnp.sqrt(jnp.square(s.command[:2]).sum())
        return clocks.gait(
            s,
            state,
            frequency,
            assist=self.gait_assist * self._gait_part(s, "lift", (1.0,))[0],
            moving=self.standing_below is None or jnp.abs(s.command).max() > self.standing_below,
            stops=self.clock_stops,
            offsets=jnp.asarray(self._gait_part(s, "offsets", s.gait_offsets)),
        )

    def _gait_part(
        self, s: Senses, role: str, usual: tuple[float, ...]
    ) -> jax.Array | tuple[float, ...]:
        if (name := getattr(self.gait_parts, role)) is None:
            return usual
        if s.part(name).size != len(usual):
            raise InputError(
                f"task.gait_parts.{role}: {name!r} has {s.part(name).size} numbers. Name a part "
                f"that has {len(usual)}."
            )
        return s.part(name)


def _flat(s: Situation) -> jax.Array:
    return jnp.zeros(())
