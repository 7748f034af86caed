"""A clip as a table, with all that follows from its poses: speeds, and where the bodies are."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.state import Bodies
from jaxrl_loco.tasks.clips.files.kinematics import Kinematics
from jaxrl_loco.tasks.robot.views import Reference

_STANCE_PERCENTILE = 30
LIFTED = 0.04  # m: a foot this high is in the middle of a step
_SWINGING = 0.25  # m/s: so is one that rises or falls this fast
_UPRIGHT = np.cos(0.6)
_SETTLING_SECONDS = 0.5
_NEAR_THE_FLOOR = 0.1  # of the standing height


class Motion:
    """The reference at each control step.

    Attributes:
        last_frame: the number of the last row.
        lies_down: whether anything but the feet comes near the floor.
    """

    def __init__(
        self,
        rows: np.ndarray,
        dt: float,
        scene: LeggedScene,
        bodies: tuple[str, ...],
        hold_seconds: float = 0.0,
    ) -> None:
        model = scene.model
        qpos = np.tile(scene.home_qpos.astype(float), (len(rows), 1))
        qpos[:, :7] = rows[:, :7]
        qpos[:, scene.joint_qpos] = rows[:, 7:]

        # A retargeted clip's floor is seldom quite ours.
        lowest = _lowest_points(scene, qpos)
        floor = np.percentile(lowest.min(axis=1), _STANCE_PERCENTILE)
        qpos[:, 2] -= floor
        self.lies_down = bool(lowest[:, 1].min() - floor < _NEAR_THE_FLOOR * scene.home_qpos[2])

        qpos = np.vstack([qpos, _hold(scene, qpos[-2:], round(hold_seconds / dt), dt)])
        soles, pos, quat = _place(scene, qpos, bodies)
        self.last_frame = len(qpos) - 1

        steps = np.zeros((self.last_frame, model.nv))
        for step, before, after in zip(steps, qpos, qpos[1:], strict=False):
            mujoco.mj_differentiatePos(model, step, dt, before, after)
        qvel = (np.vstack([steps[:1], steps]) + np.vstack([steps, steps[-1:]])) / 2

        to_base = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).inv()
        in_world = Bodies(*map(np.float32, (pos, quat, np.gradient(pos, dt, axis=0))))  # type: ignore[arg-type]
        with jax.ensure_compile_time_eval():
            seen = jax.device_get(jax.jit(jax.vmap(Bodies.seen_from))(in_world, np.float32(qpos)))
        fields: dict[str, Any] = {
            "gyro": qvel[:, 3:6],
            "gravity": to_base.apply([0, 0, -1]),
            "joint_pos": qpos[:, scene.joint_qpos],
            "joint_vel": qvel[:, scene.joint_qvel],
            "base_pos": qpos[:, :3],
            "base_vel": to_base.apply(qvel[:, :3]),
            "foot_height": np.maximum(soles, 0),
        }
        leaves, self._structure = jax.tree.flatten(Reference(**fields, bodies=seen))
        self._shapes = [leaf.shape[1:] for leaf in leaves]
        self._table = np.hstack([np.reshape(x, (len(qpos), -1)) for x in leaves], dtype=np.float32)

        # No episode may start in the floor.
        body = np.pad(lowest[:, 1] - floor, (0, len(qpos) - len(rows)), "edge")
        qpos[:, 2] -= np.minimum(np.minimum(soles.min(axis=1), body), 0)
        self._states = qpos.astype(np.float32), qvel.astype(np.float32)

    @classmethod
    def joined(cls, motions: Sequence[Self]) -> Self:
        """One after another, with no speeds taken across the joins."""
        whole = copy.copy(motions[0])
        whole._table = np.vstack([x._table for x in motions])
        whole._states = np.vstack([x.qpos for x in motions]), np.vstack([x.qvel for x in motions])
        whole.last_frame = len(whole._table) - 1
        whole.lies_down = any(x.lies_down for x in motions)
        return whole

    @property
    def qpos(self) -> np.ndarray:
        """[T, nq], on the floor."""
        return self._states[0]

    @property
    def qvel(self) -> np.ndarray:
        return self._states[1]

    def at(self, frame: jax.Array) -> Reference:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes[:-1]])
        parts = jnp.split(self._row(self._table, frame), ends)
        return jax.tree.unflatten(self._structure, map(jnp.reshape, parts, self._shapes))

    def state_at(self, frame: jax.Array) -> tuple[jax.Array, jax.Array]:
        """qpos and qvel."""
        return self._row(self._states[0], frame), self._row(self._states[1], frame)

    def _row(self, table: Any, frame: jax.Array) -> jax.Array:
        return jax.lax.dynamic_index_in_dim(table, frame.astype(int), keepdims=False)


def _hold(scene: LeggedScene, ending: np.ndarray, steps: int, dt: float) -> np.ndarray:
    """Frames to follow the last. No robot can freeze in mid-step, so one such eases into `home`."""
    last = ending[-1]
    frames = np.tile(last, (steps, 1))
    before, soles = _place(scene, ending, ())[0]
    is_lifted = soles.min() < LIFTED < soles.max()
    is_swinging = np.abs(soles - before).max() > _SWINGING * dt
    is_upright = Rotation.from_quat(last[3:7], scalar_first=True).as_matrix()[2, 2] > _UPRIGHT
    if not (is_upright and (is_lifted or is_swinging)):
        return frames
    standing = scene.home_qpos.astype(float)
    standing[:2] = last[:2]
    standing[3:7] = last[3:7] * [1, 0, 0, 1]  # its heading
    mujoco.mj_normalizeQuat(scene.model, standing)
    change = np.zeros(scene.model.nv)
    mujoco.mj_differentiatePos(scene.model, change, 1, last, standing)
    for step, frame in enumerate(frames, start=1):
        share = min(step * dt / _SETTLING_SECONDS, 1)
        mujoco.mj_integratePos(scene.model, frame, change, np.sin(np.pi / 2 * share) ** 2)
    return frames


def _lowest_points(scene: LeggedScene, qpos: np.ndarray) -> np.ndarray:
    """A scene may keep only the feet's shapes, so the robot's own model is asked."""
    robot = scene.robot
    angles = np.tile(np.array(robot.home, float), (len(qpos), 1))
    angles[:, robot.driven_indices()] = qpos[:, scene.joint_qpos]
    return Kinematics(robot).lowest_points(np.hstack([qpos[:, :7], angles]))


def _place(scene: LeggedScene, qpos: np.ndarray, bodies: tuple[str, ...]) -> list[np.ndarray]:
    """For each frame: the soles' heights, and the bodies' places and quaternions."""
    data = mujoco.MjData(scene.model)
    ids = [scene.model.body(x).id for x in bodies]
    frames = []
    for pose in qpos:
        data.qpos = pose
        mujoco.mj_kinematics(scene.model, data)
        heights = data.geom_xpos[scene.feet, 2] - scene.model.geom_size[scene.feet, 0]
        frames.append((heights[scene.soles].min(axis=1), data.xpos[ids], data.xquat[ids]))
    return [np.array(column) for column in zip(*frames, strict=True)]
