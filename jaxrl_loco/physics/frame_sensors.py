"""MuJoCo's frame sensors computed in JAX from qpos and qvel, for when no engine has stepped yet.

The forward kinematics is a product of exponentials: every joint is a rigid motion of the model's
reference pose, and a frame is moved by each joint above it, from the nearest to the root.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.physics.rotations import multiply, rotate

_JOINT = mujoco.mjtJoint
_GEOM = mujoco.mjtObj.mjOBJ_GEOM.value
_BODY = mujoco.mjtObj.mjOBJ_XBODY.value
# Where each kind of sensor begins among a frame's 13 numbers.
_STARTS = {
    mujoco.mjtSensor.mjSENS_FRAMEPOS.value: 0,
    mujoco.mjtSensor.mjSENS_FRAMEQUAT.value: 3,
    mujoco.mjtSensor.mjSENS_FRAMELINVEL.value: 7,
    mujoco.mjtSensor.mjSENS_FRAMEANGVEL.value: 10,
}


class _Motion(NamedTuple):
    """A pose and a velocity along the world's axes: of frames, or of joints about their anchors."""

    pos: jax.Array  # [N, 3]
    quat: jax.Array  # [N, 4]
    vel: jax.Array  # [N, 3]
    spin: jax.Array  # [N, 3]


class FrameSensors:
    """Reads the sensors on the frames of geoms and bodies. Every other sensor reads zero."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._rest = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._rest)
        self._frames: dict[tuple[int, int], int] = {}  # from an object's type and id to its row
        self._places = np.full(model.nsensordata, -1)
        for sensor in map(model.sensor, range(model.nsensor)):
            start = _STARTS.get(sensor.type[0])
            if start is not None and sensor.objtype[0] in (_GEOM, _BODY):
                frame = (sensor.objtype[0], sensor.objid[0])
                row = self._frames.setdefault(frame, len(self._frames))
                numbers = np.arange(sensor.dim[0])
                self._places[sensor.adr[0] + numbers] = 13 * row + start + numbers

    def __call__(self, qpos: jax.Array, qvel: jax.Array) -> jax.Array:
        """Returns one robot's `sensordata`."""
        if not self._frames:
            return jnp.zeros(self._model.nsensordata)
        bodies, pos, quat = zip(*itertools.starmap(self._at_rest, self._frames), strict=True)
        chains = map(self._chain, bodies)
        levels = np.array(list(itertools.zip_longest(*chains, fillvalue=-1)), int)
        levels = levels.reshape(-1, len(bodies))  # [depth, N]; -1 is a joint that never moves
        anchors = np.vstack([self._rest.xanchor, np.zeros(3)])
        joints = jax.tree.map(lambda x: x[levels], self._joint_motions(qpos, qvel))

        still = jnp.zeros((len(bodies), 3))
        frames = _Motion(jnp.asarray(np.array(pos)), jnp.asarray(np.array(quat)), still, still)
        frames, _ = jax.lax.scan(_move, frames, (joints, jnp.asarray(anchors[levels])))
        return jnp.append(jnp.hstack(frames), 0)[self._places]

    def _chain(self, body: int) -> list[int]:
        """Returns the joints that move a body, from the nearest to the root."""
        own = np.flatnonzero(self._model.jnt_bodyid == body)[::-1].tolist()
        return own + self._chain(self._model.body_parentid[body]) if body else []

    def _at_rest(self, kind: int, index: int) -> tuple[int, np.ndarray, np.ndarray]:
        """Returns a frame's body, and its position and quaternion in the reference pose."""
        if kind == _BODY:
            return index, self._rest.xpos[index], self._rest.xquat[index]
        quat = np.empty(4)
        mujoco.mju_mat2Quat(quat, self._rest.geom_xmat[index])
        return self._model.geom_bodyid[index], self._rest.geom_xpos[index], quat

    def _joint_motions(self, qpos: jax.Array, qvel: jax.Array) -> _Motion:
        """Returns a row for each joint, and a last one that does not move."""
        model = self._model
        is_free, is_ball, is_slide, is_hinge = (
            model.jnt_type[:, None] == kind.value
            for kind in (
                _JOINT.mjJNT_FREE,
                _JOINT.mjJNT_BALL,
                _JOINT.mjJNT_SLIDE,
                _JOINT.mjJNT_HINGE,
            )
        )

        def numbers(vector: jax.Array, starts: np.ndarray, count: int) -> jax.Array:
            """Past a joint's own numbers these have no meaning, and are masked below."""
            return vector[np.minimum(starts + np.arange(count), len(vector) - 1)]

        places, dofs = model.jnt_qposadr[:, None], model.jnt_dofadr[:, None]
        change, speed = numbers(qpos - model.qpos0, places, 3), numbers(qvel, dofs, 3)
        slide_axis, hinge_axis = is_slide * self._rest.xaxis, is_hinge * self._rest.xaxis
        half_angle = is_hinge * change[:, :1] / 2
        hinge_quat = jnp.hstack([jnp.cos(half_angle), jnp.sin(half_angle) * hinge_axis])

        # A ball's quaternion is from its body's rest, and a free joint's is from the world.
        rest = self._rest.xquat[model.jnt_bodyid]
        own = numbers(qpos, places + 3 * is_free, 4)
        turned = multiply(jnp.where(is_ball, rest, np.eye(4)[0]), own)
        has_quat = is_free | is_ball
        spin = rotate(turned, numbers(qvel, dofs + 3 * is_free, 3))
        motions = _Motion(
            pos=is_free * change + slide_axis * change[:, :1],
            quat=jnp.where(has_quat, multiply(turned, rest * [1, -1, -1, -1]), hinge_quat),
            vel=is_free * speed + slide_axis * speed[:, :1],
            spin=jnp.where(has_quat, spin, hinge_axis * speed[:, :1]),
        )
        still = (np.zeros(3), np.eye(4)[0], np.zeros(3), np.zeros(3))
        return _Motion(*map(jnp.vstack, zip(motions, still, strict=True)))


def _move(frames: _Motion, level: tuple[_Motion, jax.Array]) -> tuple[_Motion, None]:
    joint, anchor = level
    arm = rotate(joint.quat, frames.pos - anchor)
    moved = _Motion(
        pos=anchor + joint.pos + arm,
        quat=multiply(joint.quat, frames.quat),
        vel=rotate(joint.quat, frames.vel) + joint.vel + jnp.cross(joint.spin, arm),
        spin=rotate(joint.quat, frames.spin) + joint.spin,
    )
    return moved, None
