"""Clips as one table, with all that follows from their poses: speeds, and where the bodies are."""

import functools
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from scipy.spatial.transform import Rotation

from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.motion.files.forward import Placed
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.names import matching
from jaxrl_loco.physics.batching import vmappable
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.scene import FREE_BODY
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Bodies
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.runtime.host_call import call_host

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

    A program has its tables as constants, so that it can be exported. With `on_host` it looks rows
    up in NumPy, so that a library's size costs nothing to compile or to step.

    Attributes:
        bodies: the names of those in each reference.
        names, lengths, first_rows: of each clip.
        columns: the places in `qpos` of the base's pose and the driven joints.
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
        names: Sequence[str] = (),
        on_host: bool = False,
    ) -> None:
        scene = _bare_scene(robot)
        kinematics = Kinematics(robot)
        self.names = list(names)
        self.bodies = _tracked_bodies(bodies, scene)
        self.columns = np.r_[:7, scene.joint_qpos]
        self.lengths = np.array([len(x) + round(hold_seconds / dt) for x in clips])
        self.first_rows = np.cumsum(self.lengths) - self.lengths
        self.qpos = np.empty((self.lengths.sum(), scene.model.nq), np.float32)
        self.lies_down = False
        for clip, first, length in zip(clips, self.first_rows, self.lengths, strict=True):
            motion = _motion(clip, dt, scene, kinematics, self.bodies, length - len(clip))
            leaves, self._structure = jax.tree.flatten(motion.reference)
            self._shapes = [leaf.shape[1:] for leaf in leaves]
            rows = np.hstack([x.reshape(length, -1) for x in leaves])
            if not first:
                self._table = np.empty((len(self.qpos), rows.shape[1]), np.float32)
            self._table[first : first + length] = rows
            self.qpos[first : first + length] = motion.qpos
            self.lies_down |= motion.lies_down
        self.start_poses = self.qpos[self.first_rows][:, scene.joint_qpos]
        digest = hashlib.sha256(self.qpos.data).hexdigest() if on_host else None
        self._host_name = digest and f"clips {digest} {self.bodies} {dt}"

    def at(self, row: jax.Array) -> Reference:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes[:-1]])
        parts = jnp.split(self._rows_of(self._table, row), ends)
        return jax.tree.unflatten(self._structure, map(jnp.reshape, parts, self._shapes))

    def pose_at(self, row: jax.Array) -> jax.Array:
        return self._rows_of(self.qpos, row)

    def _rows_of(self, table: np.ndarray, row: jax.Array) -> jax.Array:
        if not (name := self._host_name):
            return jax.lax.dynamic_index_in_dim(table, row.astype(int), keepdims=False)

        def look_up(rows: jax.Array) -> jax.Array:
            like = jax.ShapeDtypeStruct((*rows.shape, table.shape[1]), np.float32)
            return call_host(name, functools.partial(table.take, axis=0, mode="clip"), like, rows)

        return vmappable(look_up)(row.astype(int)[None])[0]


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


def standing_row(robot: Robot) -> np.ndarray:
    """Return a clip's row for the home pose."""
    return np.r_[_bare_scene(robot).home_qpos[:7], robot.home]


@functools.lru_cache(maxsize=2)
def _bare_scene(robot: Robot) -> LeggedScene:
    return LeggedScene(robot, Physics(contacts="feet", self_collision=False))


def _tracked_bodies(named: tuple[str, ...], scene: LeggedScene) -> tuple[str, ...]:
    """Unless they are named: the base, the end of each limb, and wherever limbs branch."""
    model = scene.model
    known = [model.body(index).name for index in range(FREE_BODY, model.nbody)]
    if named:
        return tuple(matching(named, known, "body for task.bodies"))
    children = np.bincount(model.body_parentid, minlength=model.nbody)[FREE_BODY:]
    return tuple(x for x, count in zip(known, children, strict=True) if x and count != 1)


def _motion(
    rows: np.ndarray,
    dt: float,
    scene: LeggedScene,
    kinematics: Kinematics,
    bodies: tuple[str, ...],
    hold_steps: int,
) -> _Motion:
    qpos = np.tile(scene.home_qpos.astype(float), (len(rows), 1))
    qpos[:, :7] = rows[:, :7]
    qpos[:, scene.joint_qpos] = rows[:, 7 + scene.robot.driven_indices()]

    # A retargeted clip's floor is seldom quite ours.
    placed = kinematics.placed(_whole_rows(scene, qpos))
    soles, body = kinematics.sole_heights(placed), kinematics.body_height(placed)
    floor = np.percentile(np.minimum(soles.min(axis=1), body), _STANCE_PERCENTILE)
    qpos[:, 2] -= floor
    lies_down = bool(body.min() - floor < _NEAR_THE_FLOOR * scene.home_qpos[2])
    if hold_steps:
        qpos = np.vstack([qpos, _hold(scene, qpos[-1], soles[-2:] - floor, hold_steps, dt)])
        placed, floor = kinematics.placed(_whole_rows(scene, qpos)), 0
        soles, body = kinematics.sole_heights(placed), kinematics.body_height(placed)

    turns = Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
    spins = (turns[:-1].inv() * turns[1:]).as_rotvec() / dt
    tracked = [kinematics.body(placed, name) for name in bodies]
    fields: dict = {
        "gyro": (np.vstack([spins[:1], spins]) + np.vstack([spins, spins[-1:]])) / 2,
        "gravity": turns.apply([0, 0, -1], inverse=True),
        "joint_pos": qpos[:, scene.joint_qpos],
        "joint_vel": np.gradient(qpos[:, scene.joint_qpos], dt, axis=0),
        "base_pos": qpos[:, :3].copy(),
        "base_vel": turns.apply(np.gradient(qpos[:, :3], dt, axis=0), inverse=True),
        "foot_height": np.maximum(soles - floor, 0),
        "bodies": _seen_from_base(tracked, qpos, floor, dt),
    }

    # No episode may start in the floor.
    qpos[:, 2] -= np.minimum(np.minimum(soles.min(axis=1), body) - floor, 0)
    return _Motion(Reference(**fields), qpos, lies_down)


def _seen_from_base(bodies: list[Placed], qpos: np.ndarray, floor: float, dt: float) -> Bodies:
    """As `Bodies.seen_from`, in NumPy: JAX would compile anew for each length of clip."""
    angles = -2 * np.arctan2(qpos[:, 6:7], qpos[:, 3:4])
    back = Rotation.from_rotvec(angles * (0, 0, 1)).as_matrix()
    pos = np.stack([body.pos for body in bodies], axis=1)
    origin = np.column_stack([qpos[:, :2], np.full(len(qpos), floor)])
    axes = np.stack([back @ body.axes for body in bodies], axis=1)
    quat = Rotation.from_matrix(axes.reshape(-1, 3, 3)).as_quat(canonical=True, scalar_first=True)
    pos, vel = (x @ back.mT for x in (pos - origin[:, None], np.gradient(pos, dt, axis=0)))
    return Bodies(pos, quat.reshape(len(qpos), -1, 4), vel)


def _hold(
    scene: LeggedScene, last: np.ndarray, last_soles: np.ndarray, steps: int, dt: float
) -> np.ndarray:
    """Frames to follow the last. No robot can freeze in mid-step, so one such eases into `home`."""
    frames = np.tile(last, (steps, 1))
    before, soles = last_soles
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


def _whole_rows(scene: LeggedScene, qpos: np.ndarray) -> np.ndarray:
    """A scene may keep only some joints and shapes, so the robot's own model is asked."""
    robot = scene.robot
    angles = np.tile(np.array(robot.home, float), (len(qpos), 1))
    angles[:, robot.driven_indices()] = qpos[:, scene.joint_qpos]
    return np.hstack([qpos[:, :7], angles])
