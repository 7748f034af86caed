"""The in-hand task's own parts: a ball, stable grasps to start from, and an axis to spin about."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.physics.rotations import as_vector, inverse, multiply
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import PhysicsState
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.in_hand.grasps import GRASPS, find_grasps
from jaxrl_loco.tasks.in_hand.scene import HandScene
from jaxrl_loco.tasks.in_hand.settings import InHandSettings
from jaxrl_loco.tasks.robot.env import RobotEnv
from jaxrl_loco.tasks.robot.pipeline import RobotPipeline
from jaxrl_loco.tasks.robot.randomisation import Randomiser
from jaxrl_loco.tasks.robot.sampling import Drawn, Ranges, Uniform
from jaxrl_loco.tasks.robot.state import EnvParams, RobotState, Start
from jaxrl_loco.tasks.robot.views import HeldBall, Situation


class HandPipeline(RobotPipeline):
    """Its targets stay within the joints' limits, as a hand's own driver would keep them."""

    SIGNALS = ("joint_pos", "command")

    def __init__(self, task: InHandSettings, robot: Robot) -> None:
        super().__init__(task, robot)
        limits = self._joint_limits.astype(np.float32)
        low, high = np.clip((limits.T - self.home) / self.scale, *self.action_range)
        self.action_range = (low, high)
        self.mirrors = None


class BallRandomiser(Randomiser):
    scene: HandScene

    def scales(
        self, rng: np.random.Generator, count: int
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        masses, _ = super().scales(rng, count)
        masses[:, self.scene.ball_body] = rng.uniform(*self.config.ball_mass_scale, count)
        return masses, {self.scene.ball_geom: rng.uniform(*self.config.ball_size_scale, count)}


class Holding(struct.PyTreeNode):
    orientation: jax.Array  # [4] the ball's, after the last step
    radius: jax.Array
    mass: jax.Array


class InHandEnv(RobotEnv):
    RANDOMISER = BallRandomiser

    task: InHandSettings
    scene: HandScene

    def make_scene(self, robot: Robot, physics: Physics, requests: Collection[str]) -> HandScene:
        return HandScene(robot, physics, self.task.ball, requests)

    def ranges(self) -> tuple[Ranges, Ranges]:
        return {"grasp": Uniform(0, GRASPS), "axis": Uniform(0, len(self.task.axes))}, {}

    def draw_params(self, seed: int, count: int) -> EnvParams:
        inertials = super().draw_params(seed, count).inertials
        grasps = find_grasps(
            self.scene, self.pipeline.robot, self.task.randomisation, inertials, seed
        )
        return EnvParams(inertials, grasps)

    def start(self, env_params: EnvParams, drawn: Drawn, last: RobotState | None) -> Start:
        qpos = env_params.starts[drawn["grasp"].astype(int)]
        rest = jnp.zeros(self.scene.model.nv)
        radius = env_params.inertials["geom_size"][self.scene.ball_geom, 0]
        mass = env_params.inertials["body_mass"][self.scene.ball_body]
        axes = np.float32(self.task.axes / np.linalg.norm(self.task.axes, axis=1, keepdims=True))
        axis = jnp.asarray(axes)[drawn["axis"].astype(int)]
        return Start(
            PhysicsState(qpos, rest, rest), axis, task_state=Holding(qpos[3:7], radius, mass)
        )

    def complete(self, situation: Situation, state: RobotState, is_first: bool) -> Situation:
        qpos = state.physics.qpos
        holding = state.task_state
        spin = as_vector(multiply(qpos[3:7], inverse(holding.orientation))) / self.task.control_dt
        offset = qpos[:3] - self.scene.home_qpos[:3]
        ball = HeldBall(offset, state.physics.qvel[:3], spin, holding.radius, holding.mass)
        return situation.replace(ball=ball)

    def follow(self, state: RobotState, situation: Situation, drawn: Drawn) -> RobotState:
        holding = state.task_state.replace(orientation=state.physics.qpos[3:7])
        return state.replace(task_state=holding)
