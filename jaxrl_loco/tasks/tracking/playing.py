"""Playing a library's clips: the terms that the tracking task's settings stand for."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.mdp.terms import Intervention
from jaxrl_loco.mdp.views import Senses, Situation, Tick
from jaxrl_loco.motion.library import library_of
from jaxrl_loco.physics.state import Bodies
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.resets import on_clip
from jaxrl_loco.tasks.tracking.settings import CHOICE, TrackingSettings

RUN_UP_SECONDS = (0.5, 2.0)  # before a failure, for another try at it


class Player:
    def __init__(self, task: TrackingSettings, robot: Robot) -> None:
        self._task = task
        self._lead = robot.per_joint(robot.kd) / robot.per_joint(robot.kp)
        clips = tuple(task.all_clips())
        self.library = library_of(clips, robot, task.control_dt, task.bodies, task.hold_seconds)

    def clock(self, s: Senses, state: jax.Array) -> tuple[Tick, jax.Array]:
        """Count frames. The neutral pose leads the clip by what the motors' damping costs."""
        last = self._last_frame(_choice(s))
        now = self.library.at(self.row(state, _choice(s)))
        ahead = round(self._task.look_ahead / s.control_dt)
        tick = Tick(
            neutral=now.joint_pos + (state < last) * self._lead * now.joint_vel,
            frame=state,
            reference=now,
            upcoming=self.library.at(self.row(state + ahead, _choice(s))),
        )
        return tick, jnp.minimum(state + 1, last)

    def start(self, s: Situation, key: jax.Array) -> Intervention:
        """Start at a clip's opening, anywhere along it, or shortly before the last failure."""
        task = self._task
        kind, place, run_up, pick = jax.random.uniform(key, (4,))
        choice = jnp.floor(pick * len(self.library.lengths))
        frame = jnp.where(kind < task.opening_share, 0, place * self._last_frame(choice))

        failed, last_frame, last_choice = jnp.asarray(s.task_state.get("ending", jnp.zeros(3)))
        retries = (failed > 0) & (1 - kind <= task.retry_share)
        earlier = (RUN_UP_SECONDS[0] + run_up * np.ptp(RUN_UP_SECONDS)) / s.control_dt
        frame = jnp.floor(jnp.where(retries, jnp.maximum(last_frame - earlier, 0), frame))
        choice = jnp.where(retries, last_choice, choice)
        return on_clip(self.library, self.row(frame, choice)).replace(
            clock=frame,
            draws={CHOICE: choice} if task.more_clips else None,
            task_state={"ending": jnp.zeros(3)},
        )

    def record_ending(self, s: Situation) -> Intervention:
        return Intervention(task_state={"ending": jnp.stack([s.fallen, s.frame, _choice(s)])})

    def has_ended(self, s: Situation) -> jax.Array:
        return s.frame >= self._last_frame(_choice(s))

    def bodies(self, s: Situation) -> Bodies:
        return s.body_poses(self.library.bodies)

    def pose(self, s: Situation) -> jax.Array:
        """Return the reference's qpos."""
        return self.library.pose_at(self.row(s.frame, _choice(s)))

    def row(self, frame: jax.Array, choice: jax.Array) -> jax.Array:
        """Past its end, a clip stays at its last frame."""
        first = _chosen(self.library.first_rows, choice)
        return first + jnp.minimum(frame, self._last_frame(choice))

    def _last_frame(self, choice: jax.Array) -> jax.Array:
        return _chosen(self.library.lengths - 1, choice)


def _choice(s: Senses) -> jax.Array:
    return s.command_parts[CHOICE][0] if CHOICE in s.command_parts else jnp.zeros(())


def _chosen(values: np.ndarray, choice: jax.Array) -> jax.Array:
    if len(values) == 1:
        return jnp.float32(values[0])
    index = jnp.clip(jnp.floor(choice + 0.5), 0, len(values) - 1)
    return jnp.where(index == np.arange(len(values)), np.float32(values), 0).sum()
