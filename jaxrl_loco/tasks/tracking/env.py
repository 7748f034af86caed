"""The tracking task's own parts: a controller that carries its clip, and starts along it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.scene import FREE_BODY, Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.clips.motion import Motion
from jaxrl_loco.tasks.robot.env import RobotEnv
from jaxrl_loco.tasks.robot.pipeline import CommandSignals, RobotPipeline
from jaxrl_loco.tasks.robot.sampling import Drawn, Ranges, Uniform
from jaxrl_loco.tasks.robot.state import EnvParams, RobotState, Start
from jaxrl_loco.tasks.robot.views import Situation
from jaxrl_loco.tasks.tracking.settings import CHOICE, TrackingSettings

_RUN_UP_SECONDS = (0.5, 2.0)  # before a failure, for another try at it
_BESIDE = (0.65, 0.65)  # m: where viewers show the reference


class ClipPipeline(RobotPipeline):
    """The neutral pose is the clip's, and the clock is the number of its frame."""

    task: TrackingSettings

    def __init__(self, task: TrackingSettings, robot: Robot) -> None:
        super().__init__(task, robot)
        scene = LeggedScene(robot, Physics())
        self.bodies = _tracked_bodies(task.bodies, scene)
        motions = [
            Motion(clip.rows(robot), task.control_dt, scene, self.bodies, task.hold_seconds)
            for clip in task.all_clips()
        ]
        self.motion = Motion.joined(motions)
        self._lengths = np.array([x.last_frame + 1 for x in motions], np.float32)
        self._start_poses = [x.qpos[0, scene.joint_qpos] for x in motions]
        self._first_rows = np.cumsum(self._lengths) - self._lengths
        steered = task.steered or robot.joint_names
        self.moved = np.flatnonzero(np.isin(self.robot.joint_names, steered))
        self.mirrors = None  # A clip is not its own mirror image.

    def last_frame(self, commands: CommandSignals) -> jax.Array:
        return self._of_chosen(self._lengths - 1, commands)

    def row(self, frame: jax.Array, commands: CommandSignals) -> jax.Array:
        """Of `motion`. Past its end, a clip stays at its last frame."""
        first = self._of_chosen(self._first_rows, commands)
        return first + jnp.minimum(frame, self.last_frame(commands))

    def tick(self, frame: jax.Array, commands: CommandSignals) -> jax.Array:
        return jnp.minimum(frame + 1, self.last_frame(commands))

    def neutral(self, frame: jax.Array, commands: CommandSignals) -> jax.Array:
        """Ahead of the clip, by as much as the motors' damping would hold them back."""
        clip = self.motion.at(self.row(frame, commands))
        lead = self.robot.per_joint(self.robot.kd) / self.robot.per_joint(self.robot.kp)
        return clip.joint_pos + (frame < self.last_frame(commands)) * lead * clip.joint_vel

    def knowledge(self, frame: jax.Array, commands: CommandSignals) -> dict[str, Any]:
        ahead = round(self.task.look_ahead / self.task.control_dt)
        return {
            "frame": frame,
            "reference": self.motion.at(self.row(frame, commands)),
            "upcoming": self.motion.at(self.row(frame + ahead, commands)),
        }

    def start_pose(self) -> np.ndarray:
        return self._start_poses[0]

    def facts(self) -> dict[str, Any]:
        seconds = [x + self.task.hold_seconds for x in self.task.clip_seconds()]
        starts = [pose.tolist() for pose in self._start_poses]
        return super().facts() | {"clip_seconds": seconds, "clip_starts": starts}

    def _of_chosen(self, values: np.ndarray, commands: CommandSignals) -> jax.Array:
        if len(values) == 1:
            return jnp.asarray(values[0])
        index = jnp.clip(jnp.floor(commands[CHOICE][0] + 0.5), 0, len(values) - 1)
        return jnp.where(index == np.arange(len(values)), values, 0).sum()


class TrackingEnv(RobotEnv):
    """Its task state is whether the robot has failed."""

    task: TrackingSettings
    pipeline: ClipPipeline

    def ranges(self) -> tuple[Ranges, Ranges]:
        start = {
            "kind": Uniform(),
            "frame": Uniform(),
            "run_up": Uniform(*np.divide(_RUN_UP_SECONDS, self.task.control_dt)),
        }
        if self.task.more_clips:
            start["clip"] = Uniform(0, len(self.task.all_clips()), shape=1)
        return {"start": start}, {}

    def start(self, env_params: EnvParams, drawn: Drawn, last: RobotState | None) -> Start:
        own = drawn["start"]
        chosen = {CHOICE: jnp.floor(own["clip"])} if self.task.more_clips else {}
        anywhere = own["frame"] * self.pipeline.last_frame(chosen)
        frame = jnp.where(own["kind"] < self.task.opening_share, 0, anywhere)
        if last is not None:
            retries = last.task_state & (1 - own["kind"] <= self.task.retry_share)
            frame = jnp.where(retries, last.pipeline.clock - own["run_up"], frame)
            chosen = {k: jnp.where(retries, last.parts[k].drawn, x) for k, x in chosen.items()}
        frame = jnp.floor(jnp.maximum(frame, 0))
        on_clip = self.pipeline.motion.state_at(self.pipeline.row(frame, chosen))
        physics = self.randomiser.start(drawn["episode"], *on_clip)
        return Start(physics, clock=frame, task_state=jnp.array(False), parts=chosen)

    def complete(self, situation: Situation, state: RobotState, is_first: bool) -> Situation:
        if situation.reference is None:  # Its clip has not yet been chosen.
            return situation
        return situation.replace(bodies=situation.body_poses(self.pipeline.bodies))

    def follow(self, state: RobotState, situation: Situation, drawn: Drawn) -> RobotState:
        return state.replace(task_state=situation.fallen)

    def times_out(self, state: RobotState) -> jax.Array:
        return state.pipeline.clock >= self.pipeline.last_frame(state.commands())

    def qpos_to_show(self, state: RobotState) -> jax.Array:
        row = self.pipeline.row(state.pipeline.clock, state.commands())
        reference, _ = self.pipeline.motion.state_at(row)
        return jnp.concatenate([state.physics.qpos, reference.at[:2].add(jnp.array(_BESIDE))])


def _tracked_bodies(named: tuple[str, ...], scene: Scene) -> tuple[str, ...]:
    """Unless they are named: the base, the end of each limb, and wherever limbs branch."""
    model = scene.model
    known = [model.body(index).name for index in range(FREE_BODY, model.nbody)]
    for name in named:
        if name not in known:
            raise InputError(f"task.bodies: the model has no {name!r}. {suggest(name, known)}")
    children = np.bincount(model.body_parentid, minlength=model.nbody)[FREE_BODY:]
    return named or tuple(x for x, count in zip(known, children, strict=True) if x and count != 1)
