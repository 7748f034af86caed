"""The joystick task's own parts: a gait that stops, velocity commands, and rough ground."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.ground import RoughGround
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Readings
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.joystick.commands import command_ranges, new_command, next_command
from jaxrl_loco.tasks.joystick.curriculum import TerrainCurriculum, TerrainProgress
from jaxrl_loco.tasks.joystick.settings import JoystickSettings
from jaxrl_loco.tasks.robot.env import RobotEnv
from jaxrl_loco.tasks.robot.pipeline import CommandSignals, GaitPipeline
from jaxrl_loco.tasks.robot.sampling import Drawn, Ranges, Uniform
from jaxrl_loco.tasks.robot.state import EnvParams, RobotState, Start
from jaxrl_loco.tasks.robot.views import Situation


class JoystickPipeline(GaitPipeline):
    SIGNALS = (*GaitPipeline.SIGNALS, "command")

    task: JoystickSettings

    def __init__(self, task: JoystickSettings, robot: Robot) -> None:
        super().__init__(task, robot, frequency=task.gait_frequency, assist=task.gait_assist)
        if task.height_scan.measured:
            self.signal_sizes["height_scan"] = task.height_scan.size
            self.signal_lags["height_scan"] = task.height_scan.delay
        if self.mirrors:
            self.mirrors.named["scan"] = task.height_scan.mirror()

    def frequency(self, commands: CommandSignals) -> jax.Array | float:
        part = self._part("frequency", commands, 1)
        frequency = self.task.gait_frequency if part is None else part[0]
        if not self.task.gait_quickening:
            return frequency
        speed = jnp.sqrt(jnp.square(commands["command"][:2]).sum())
        return frequency + self.task.gait_quickening * speed

    def offsets(self, commands: CommandSignals) -> jax.Array | np.ndarray:
        part = self._part("offsets", commands, len(self.robot.feet))
        return super().offsets(commands) if part is None else part

    def assist(self, commands: CommandSignals) -> jax.Array | float:
        part = self._part("lift", commands, 1)
        return self.task.gait_assist if part is None else self.task.gait_assist * part[0]

    def clock_runs(self, commands: CommandSignals) -> jax.Array:
        return self.moving(commands) if self.task.clock_stops else jnp.array(True)

    def moving(self, commands: CommandSignals) -> jax.Array:
        if self.task.standing_below is None:
            return jnp.array(True)
        return jnp.abs(commands["command"]).max() > self.task.standing_below

    def _part(self, role: str, commands: CommandSignals, size: int) -> jax.Array | None:
        if (name := getattr(self.task.gait_parts, role)) is None:
            return None
        if commands[name].size != size:
            raise InputError(
                f"task.gait_parts.{role}: {name!r} has {commands[name].size} numbers. Name a part "
                f"that has {size}."
            )
        return commands[name]


class JoystickEnv(RobotEnv):
    """On rough ground, its task state is a robot's progress through the levels."""

    task: JoystickSettings

    def make_scene(self, robot: Robot, physics: Physics, requests: Collection[str]) -> Scene:
        return LeggedScene(robot, physics, self.task.terrain, requests)

    def ranges(self) -> tuple[Ranges, Ranges]:
        at_start: Ranges = {"command": command_ranges(self.task.commands)}
        at_step = dict(at_start)
        if (scan := self.task.height_scan).measured:
            at_step["noise"] = {"height_scan": Uniform(-scan.noise, scan.noise, scan.size)}
        if self._levels:
            at_start["tile"] = self._levels.ranges
        return at_start, at_step

    def start(self, env_params: EnvParams, drawn: Drawn, last: RobotState | None) -> Start:
        physics = self.randomiser.start(drawn["episode"], self.scene.home_qpos)
        progress = None
        if self._levels:
            progress = self._levels.begin(last.task_state if last else None, drawn["tile"])
            physics = self._levels.place(physics, progress, drawn["tile"])
        command = new_command(self.task.commands, drawn["command"], self._roughness(progress))
        return Start(physics, command, task_state=progress)

    def read(self, state: RobotState, readings: Readings) -> Readings:
        scan = self.task.height_scan.read(state.physics.qpos, self.scene.ground.height)
        return readings.replace(signals=readings.signals.replace(height_scan=scan))

    def complete(self, situation: Situation, state: RobotState, is_first: bool) -> Situation:
        return situation.replace(roughness=self._roughness(state.task_state))

    def follow(self, state: RobotState, situation: Situation, drawn: Drawn) -> RobotState:
        dt = self.task.control_dt
        if self._levels:
            state = state.replace(task_state=self._levels.follow(state.task_state, situation, dt))
        command = next_command(self.task.commands, situation, drawn["command"], dt)
        return state.replace(command=command)

    def own_metrics(self, state: RobotState) -> dict[str, jax.Array]:
        return {"terrain/level": state.task_state.level} if self._levels else {}

    def times_out(self, state: RobotState) -> jax.Array:
        return self.scene.ground.is_at_edge(state.physics.qpos[:2])

    def _roughness(self, progress: TerrainProgress | None) -> jax.Array:
        return self._levels.roughness(progress) if self._levels and progress else jnp.zeros(())

    @property
    def _levels(self) -> TerrainCurriculum | None:
        ground = self.scene.ground
        if self.task.terrain and isinstance(ground, RoughGround):
            return TerrainCurriculum(self.task.terrain, ground)
        return None
