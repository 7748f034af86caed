"""The joystick task with clips of how to move: examples for AMP, and states to start from."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
import optax

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.terms import Intervention, Reset
from jaxrl_loco.mdp.views import Situation, view_of
from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.motion.library import MotionLibrary, library_of
from jaxrl_loco.physics.rotations import heading, inverse, multiply
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.evaluation import Scenario
from jaxrl_loco.tasks.joystick.task import Joystick
from jaxrl_loco.tasks.resets import on_clip


@settings
class StyledJoystick(Joystick):
    clips: dict[str, Clip] = setting({"style": Clip()}, "Reference motions, by name.")
    clip_share: float = setting(
        0.8, "Fraction of episodes reset to a clip's state.", at_least=0, at_most=1
    )

    def with_own_entries(self, robot: Robot) -> Self:
        library = self._library(robot)

        def start_on_clip(s: Situation, key: jax.Array) -> Intervention:
            """Start where the joystick task put the robot, and facing that way."""
            chance, moment = jax.random.uniform(key, (2,))
            clip = on_clip(library, moment * (len(library.qpos) - 1))
            turn = multiply(heading(s.base_quat), inverse(heading(jnp.asarray(clip.base_quat))))
            moved = clip.replace(
                base_pos=s.base_pos.at[2].add(jnp.asarray(clip.base_pos)[2] - s.standing_height),
                base_quat=multiply(turn, jnp.asarray(clip.base_quat)),
            )
            usual = {name: getattr(s, name) for name, x in vars(clip).items() if x is not None}
            return optax.tree.where(chance < self.clip_share, moved, Intervention(**usual))

        resets = {"clips/start": Reset(start_on_clip)} if self.clip_share else {}
        return Joystick.with_own_entries(self.with_entries(resets=resets), robot)

    def examples(self, robot: Robot) -> list[Situation]:
        library = self._library(robot)
        ends = zip(library.first_rows, library.first_rows + library.lengths, strict=True)
        clips = (jax.vmap(library.at)(jnp.arange(*rows)) for rows in ends)
        return [view_of(Situation, **vars(x), base_height=x.base_pos[:, 2]) for x in clips]

    def resolved(self, robot: Robot) -> Self:
        clips = {
            name: clip.loaded(robot, self.control_dt, f"task.clips.{name}") if clip.file else clip
            for name, clip in self.clips.items()
        }
        return dataclasses.replace(super().resolved(robot), clips=clips)

    def for_evaluation(self, scenario: Scenario) -> Self:
        return dataclasses.replace(super().for_evaluation(scenario), clip_share=0.0)

    def _library(self, robot: Robot) -> MotionLibrary:
        if not self.clips or not all(x.file for x in self.clips.values()):
            raise InputError(
                "Each of task.clips needs a file, as in --config.task.clips.style.file=trot.csv. "
                "To record one from a run: python -m jaxrl_loco.record --run=RUN --out=trot.csv"
            )
        return library_of(tuple(self.clips.values()), robot, self.control_dt)
