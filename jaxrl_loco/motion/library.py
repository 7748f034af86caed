"""Clips as one table, with all that follows from their poses: speeds, and where the bodies are."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from scipy.spatial.transform import Rotation

from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.names import matching
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.scene import FREE_BODY
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Bodies
from jaxrl_loco.robots.robot import Robot

_STANCE_PERCENTILE = 30
LIFTED = 0.04  # m: a foot this high is in the middle of a step
_SWINGING = 0.25  # m/s: so is one that rises or falls this fast
_UPRIGHT = np.cos(0.6)
_SETTLING_SECONDS = 0.5
_NEAR_THE_FLOOR = 0.1  # of the standing height


class Reference(struct.PyTreeNode):
    """A clip at one moment: what the `Situation`'s fields of these names should be."""

    gyro: jax.Array
    gravity: jax.Array
    joint_pos: jax.Array
    joint_vel: jax.Array
    base_pos: jax.Array
    base_vel: jax.Array
    foot_height: jax.Array
    bodies: Bodies


class _Motion(NamedTuple):
    reference: Reference  # [T, ...]
    qpos: np.ndarray
    lies_down: bool


class MotionLibrary:
    """One clip after another, with a row for each control step.

    Attributes:
        bodies: the names of those in each reference.
        lengths, first_rows: of each clip.
        qpos: [rows, nq], raised wherever a pose would be in the floor.
        start_poses: each clip's first joint positions.
        lies_down: whether anything but the feet comes near the floor.
    """

    def __init__(
        self,
        clips: list[np.ndarray],
        robot: Robot,
        dt: float,
        bodies: tuple[str, ...] = (),
        hold_seconds: float = 0.0,
    ) -> None:
        scene = LeggedScene(robot, Physics(contacts="feet", self_collision=False))
        self.bodies = _tracked_bodies(bodies, scene)
        columns = [*range(7), *(7 + robot.driven_indices())]
        motions = [_motion(x[:, columns], dt, scene, self.bodies, hold_seconds) for x in clips]
        self.lengths = np.array([len(x.qpos) for x in motions])
        self.first_rows = np.cumsum(self.lengths) - self.lengths
        self.qpos = np.vstack([x.qpos for x in motions], dtype=np.float32)
        self.start_poses = self.qpos[self.first_rows][:, scene.joint_qpos]
        self.lies_down = any(x.lies_down for x in motions)

        joined = jax.tree.map(lambda *x: np.concatenate(x), *(x.reference for x in motions))
        leaves, self._structure = jax.tree.flatten(joined)
        self._shapes = [leaf.shape[1:] for leaf in leaves]
        self._table = np.hstack([x.reshape(len(x), -1) for x in leaves], dtype=np.float32)

    def at(self, row: jax.Array) -> Reference:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes[:-1]])
        parts = jnp.split(_row_of(self._table, row), ends)
        return jax.tree.unflatten(self._structure, map(jnp.reshape, parts, self._shapes))

    def pose_at(self, row: jax.Array) -> jax.Array:
        return _row_of(self.qpos, row)


@functools.lru_cache(maxsize=2)
def library_of(
    clips: tuple[Clip, ...],
    robot: Robot,
    dt: float,
    bodies: tuple[str, ...] = (),
    hold_seconds: float = 0.0,
) -> MotionLibrary:
    """Tabulate clips that have been loaded. A task asks for this each time that it is traced."""
    with jax.ensure_compile_time_eval():
        return MotionLibrary([x.rows(robot) for x in clips], robot, dt, bodies, hold_seconds)


def _row_of(table: np.ndarray, row: jax.Array) -> jax.Array:
    return jax.lax.dynamic_index_in_dim(table, row.astype(int), keepdims=False)


def _tracked_bodies(named: tuple[str, ...], scene: LeggedScene) -> tuple[str, ...]:
    """Unless they are named: the base, the end of each limb, and wherever limbs branch."""
    model = scene.model
    known = [model.body(index).name for index in range(FREE_BODY, model.nbody)]
    if named:
        return tuple(matching(named, known, "body for task.bodies"))
    children = np.bincount(model.body_parentid, minlength=model.nbody)[FREE_BODY:]
    return tuple(x for x, count in zip(known, children, strict=True) if x and count != 1)


def _motion(
    rows: np.ndarray, dt: float, scene: LeggedScene, bodies: tuple[str, ...], hold_seconds: float
) -> _Motion:
    qpos = np.tile(scene.home_qpos.astype(float), (len(rows), 1))
    qpos[:, :7] = rows[:, :7]
    qpos[:, scene.joint_qpos] = rows[:, 7:]

    # A retargeted clip's floor is seldom quite ours.
    lowest = _lowest_points(scene, qpos)
    floor = np.percentile(lowest.min(axis=1), _STANCE_PERCENTILE)
    qpos[:, 2] -= floor
    lies_down = bool(lowest[:, 1].min() - floor < _NEAR_THE_FLOOR * scene.home_qpos[2])

    qpos = np.vstack([qpos, _hold(scene, qpos[-2:], round(hold_seconds / dt), dt)])
    soles, pos, quat = _place(scene, qpos, bodies)
    steps = np.zeros((len(qpos) - 1, scene.model.nv))
    for step, before, after in zip(steps, qpos, qpos[1:], strict=False):
        mujoco.mj_differentiatePos(scene.model, step, dt, before, after)
    qvel = (np.vstack([steps[:1], steps]) + np.vstack([steps, steps[-1:]])) / 2

    to_base = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).inv()
    in_world = Bodies(*map(np.float32, (pos, quat, np.gradient(pos, dt, axis=0))))  # type: ignore[arg-type]
    fields: dict = {
        "gyro": qvel[:, 3:6],
        "gravity": to_base.apply([0, 0, -1]),
        "joint_pos": qpos[:, scene.joint_qpos],
        "joint_vel": qvel[:, scene.joint_qvel],
        "base_pos": qpos[:, :3].copy(),
        "base_vel": to_base.apply(qvel[:, :3]),
        "foot_height": np.maximum(soles, 0),
        "bodies": jax.jit(jax.vmap(Bodies.seen_from))(in_world, np.float32(qpos)),
    }

    # No episode may start in the floor.
    body = np.pad(lowest[:, 1] - floor, (0, len(qpos) - len(rows)), "edge")
    qpos[:, 2] -= np.minimum(np.minimum(soles.min(axis=1), body), 0)
    return _Motion(Reference(**fields), qpos, lies_down)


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
