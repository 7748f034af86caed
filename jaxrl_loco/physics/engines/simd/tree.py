"""A model's bodies and joints as the engine's links: one for each joint, with z along its axis."""

from typing import NamedTuple, Self

import mujoco
import numpy as np

from jaxrl_loco.physics.engines.simd.materials import softness_of
from jaxrl_loco.physics.engines.simd.records import Body, Link, Placement

_UNLIMITED = np.array([-1e30, 1e30])


class Pose(NamedTuple):
    pos: np.ndarray = np.zeros(3)
    quat: np.ndarray = np.array([1.0, 0, 0, 0])

    def then(self, pos: np.ndarray, quat: np.ndarray) -> Self:
        """Of a frame that is given in this one."""
        result = type(self)(np.empty(3), np.empty(4))
        mujoco.mju_mulPose(*result, *self, pos, quat)
        return result

    def inverse(self) -> Self:
        result = type(self)(np.empty(3), np.empty(4))
        mujoco.mju_negPose(*result, *self)
        return result

    def axes(self) -> np.ndarray:
        """One in each row."""
        matrix = np.empty(9)
        mujoco.mju_quat2Mat(matrix, self.quat)
        return matrix.reshape(3, 3).T

    def placement(self) -> Placement:
        return Placement(self.pos, self.axes(), self.quat)


class Tree:
    """A body with no joint is part of its parent's link, and one with several is on the last."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self.links = [self._link(joint=0, parent=0, pose=Pose())]
        self._places = [(0, Pose()), (0, Pose())]  # each body's link, and its pose in that
        for body in map(model.body, range(2, model.nbody)):
            link, parent_pose = self._places[body.parentid[0]]
            pose = parent_pose.then(body.pos, body.quat)
            for joint in range(body.jntadr[0], body.jntadr[0] + body.jntnum[0]):
                in_body = Pose(model.jnt_pos[joint], np.empty(4))
                mujoco.mju_quatZ2Vec(in_body.quat, model.jnt_axis[joint])
                self.links.append(self._link(joint, link, pose.then(*in_body)))
                link, pose = joint, in_body.inverse()
            self._places.append((link, pose))

        self.bodies = [
            Body(link, pose.placement(), pose.then(np.zeros(3), quat).axes())
            for (link, pose), quat in zip(self._places, model.body_iquat, strict=True)
        ]

    def place_geom(self, geom: int) -> tuple[int, Placement]:
        """Its link, and where it is in that."""
        model = self._model
        link, pose = self._places[model.geom_bodyid[geom]]
        return link, pose.then(model.geom_pos[geom], model.geom_quat[geom]).placement()

    def _link(self, joint: int, parent: int, pose: Pose) -> Link:
        model = self._model
        dof, place = model.jnt_dofadr[joint], model.jnt_qposadr[joint]
        motors = np.flatnonzero(model.actuator_trnid[:, 0] == joint)
        motor = motors[0] if motors.size else -1
        is_clamped = motors.size and model.actuator_forcelimited[motor]
        limits = model.jnt_range[joint] + model.jnt_margin[joint] * np.array([1, -1])
        friction = softness_of(model, model.dof_solref[dof], model.dof_solimp[dof])
        return Link(
            parent=parent,
            placement=pose.placement(),
            is_slide=model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE,
            motor=motor,
            reference=model.qpos0[place],
            torque_range=model.actuator_forcerange[motor] if is_clamped else _UNLIMITED,
            stiffness=model.jnt_stiffness[joint],
            spring_rest=model.qpos_spring[place],
            damping=model.dof_damping[dof],
            range=limits if model.jnt_limited[joint] else _UNLIMITED,
            limit=softness_of(model, model.jnt_solref[joint], model.jnt_solimp[joint]),
            friction_hardness=friction.least / (1 - friction.least),
            friction_damping=friction.damping,
        )
