"""The joystick task with clips of how to move: examples for AMP, and states to start from."""

import dataclasses
import functools
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.rotations import heading, inverse, multiply, rotate
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.clips.clip import Clip
from jaxrl_loco.tasks.clips.motion import Motion
from jaxrl_loco.tasks.evaluation import Scenario
from jaxrl_loco.tasks.joystick.env import JoystickEnv
from jaxrl_loco.tasks.joystick.task import Joystick
from jaxrl_loco.tasks.robot.sampling import Drawn, Ranges, Uniform
from jaxrl_loco.tasks.robot.state import EnvParams, RobotState, Start
from jaxrl_loco.tasks.robot.views import Situation, view_of


@settings
class StyledJoystick(Joystick):
    clips: dict[str, Clip] = setting({"style": Clip()}, "Named examples of how to move.")
    clip_share: float = setting(
        0.8, "Episodes that start as at some moment of a clip.", at_least=0, at_most=1
    )

    def make_env(self, robot: Robot, physics: Physics) -> "StyledEnv":
        if not self.clips or not all(x.file for x in self.clips.values()):
            raise InputError(
                "Each of task.clips needs a file, as in --config.task.clips.style.file=trot.csv. "
                "To record one from a run: python -m jaxrl_loco.record --run=RUN --out=trot.csv"
            )
        return StyledEnv(self.resolved(robot).make_pipeline(robot), physics)

    def resolved(self, robot: Robot) -> Self:
        clips = {
            name: clip.loaded(robot, self.control_dt, f"task.clips.{name}") if clip.file else clip
            for name, clip in self.clips.items()
        }
        return dataclasses.replace(super().resolved(robot), clips=clips)

    def for_evaluation(self, scenario: Scenario) -> Self:
        return dataclasses.replace(super().for_evaluation(scenario), clip_share=0.0)


class StyledEnv(JoystickEnv):
    task: StyledJoystick

    def examples(self, group: str) -> np.ndarray:
        """The group's own terms, shown the clips in place of a robot."""
        groups = self.task.observations
        if group not in groups:
            raise InputError(f"There is no observation group {group!r}. {suggest(group, groups)}")
        if groups[group].history > 1 or groups[group].smoothing:
            raise InputError(
                f"Clips are judged in pairs of frames. Set task.observations.{group}.history=1, "
                "with no smoothing."
            )

        def observe(motion: Motion, frame: jax.Array) -> jax.Array:
            view = view_of(
                Situation,
                **vars(motion.at(frame)),
                base_height=motion.at(frame).base_pos[2],
                home=jnp.asarray(self.pipeline.home),
                joint_names=self.pipeline.robot.joint_names,
                control_dt=self.task.control_dt,
            )
            return jnp.concatenate(self.pipeline.frame(group, {}, view)[0])

        pairs = []
        for motion in self._motions:
            frames = np.arange(motion.last_frame + 1)
            seen = jax.jit(jax.vmap(functools.partial(observe, motion)))(frames)
            pairs.append(np.stack([seen[:-1], seen[1:]], axis=1))
        return np.concatenate(pairs)

    def ranges(self) -> tuple[Ranges, Ranges]:
        at_start, at_step = super().ranges()
        return at_start | {"from_clip": Uniform(), "moment": Uniform()}, at_step

    def start(self, env_params: EnvParams, drawn: Drawn, last: RobotState | None) -> Start:
        start = super().start(env_params, drawn, last)
        if not self.task.clip_share:
            return start
        motion = Motion.joined(self._motions)
        qpos, qvel = motion.state_at(drawn["moment"] * motion.last_frame)

        # Where the joystick task put it, and facing that way.
        usual = start.physics.qpos
        turn = multiply(heading(usual[3:7]), inverse(heading(qpos[3:7])))
        place = usual[:3].at[2].add(qpos[2] - self.scene.home_qpos[2])
        is_used = drawn["from_clip"] < self.task.clip_share
        qpos = jnp.concatenate([place, multiply(turn, qpos[3:7]), qpos[7:]])
        qvel = qvel.at[:3].set(rotate(turn, qvel[:3]))
        physics = start.physics.replace(
            qpos=jnp.where(is_used, qpos, usual), qvel=jnp.where(is_used, qvel, start.physics.qvel)
        )
        return start._replace(physics=physics)

    @functools.cached_property
    def _motions(self) -> list[Motion]:
        robot = self.pipeline.whole_robot
        scene = self.scene
        assert isinstance(scene, LeggedScene)
        driven = [*range(7), *(7 + robot.driven_indices())]
        return [
            Motion(clip.rows(robot)[:, driven], self.task.control_dt, scene, scene.body_names[:1])
            for clip in self.task.clips.values()
        ]
