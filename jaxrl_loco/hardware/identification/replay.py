"""Playing a log's targets, open loop, on the robot's model as it hangs by its level base."""

import dataclasses
import math
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.identification.log import Log
from jaxrl_loco.physics.engines.native import silence_mujoco
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.robots.robot import Robot

QUANTITIES = ("armature", "friction", "damping")

_FIELDS = ("dof_armature", "dof_frictionloss", "dof_damping")
_PHYSICS = Physics(timestep=0.002, solver_iterations=50)
_PAST_LIMIT = 0.3  # rad
_LARGEST_TARGET = 4 * math.pi


class Parameters(NamedTuple):
    joints: np.ndarray  # [3, J], in the order of `QUANTITIES`
    delay: float  # s, from a logged target to the logged motion


class _HangingScene(Scene):
    def assemble(self, robot: Robot) -> mujoco.MjSpec:
        spec = robot_spec(robot.model)
        if spec.joints[0].type == mujoco.mjtJoint.mjJNT_FREE:
            spec.delete(spec.joints[0])
        return spec

    def choose_contacts(self, spec: mujoco.MjSpec, robot: Robot, physics: Physics) -> list[str]:
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        return []


def joint_parameters(robot: Robot) -> np.ndarray:
    """Those of all its joints [3, J], from its settings or else its model."""
    scene = _HangingScene(dataclasses.replace(robot, driven=()), _PHYSICS)
    return np.array([getattr(scene.model, name)[scene.joint_qvel] for name in _FIELDS])


class Replay:
    """For the joints that a log has, under its gains. The others hold at home."""

    def __init__(self, robot: Robot, log: Log) -> None:
        logged = np.isin(robot.joint_names, log.joint_names)
        gains = {name: robot.per_joint(getattr(robot, name)) for name in log.gains}
        for name, values in gains.items():
            values[logged] = log.gains[name]
        robot = dataclasses.replace(
            robot, driven=log.joint_names, kp=tuple(gains["kp"]), kd=tuple(gains["kd"])
        )
        self._scene = scene = _HangingScene(robot, _PHYSICS)
        _check_angles(log, scene.joint_limits)
        silence_mujoco()

        self.stock = Parameters(joint_parameters(robot)[:, logged], delay=0.0)
        # [J]: with the base fixed, joints on different limbs do not feel one another.
        self.limbs = scene.model.dof_treeid[scene.joint_qvel]

    def __call__(self, log: Log, parameters: Parameters) -> np.ndarray:
        """The joint angles at the log's times [T, J], from rest at its first."""
        scene = self._scene
        batch = Batch(scene.model, 1, 1)
        for name, values in zip(_FIELDS, parameters.joints, strict=True):
            batch.expand(name)[0, scene.joint_qvel] = values
        batch.set_const()
        batch.qpos[0] = scene.home_qpos
        batch.qpos[0, scene.joint_qpos] = log.positions[0]

        steps = math.ceil(log.time[-1] / _PHYSICS.timestep)
        clock = _PHYSICS.timestep * np.arange(steps + 1)
        targets = _mean_targets(log, clock - parameters.delay)
        qpos = batch.rollout(steps, targets[None], record=["qpos"])["qpos"][0]
        return _resampled(np.vstack([log.positions[0], qpos[:, scene.joint_qpos]]), clock, log.time)


def _mean_targets(log: Log, clock: np.ndarray) -> np.ndarray:
    """Between each time and the next, which makes the motion a smooth function of the delay."""
    knots = np.r_[log.time[0] - 1, log.time, log.time[-1] + 1]
    held = np.vstack([log.targets[0], log.targets])
    integral = np.cumulative_sum(np.diff(knots)[:, None] * held, axis=0, include_initial=True)
    return np.diff(_resampled(integral, knots, clock), axis=0) / np.diff(clock)[:, None]


def _resampled(rows: np.ndarray, times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(wanted, times, column) for column in rows.T])


def _check_angles(log: Log, limits: np.ndarray) -> None:
    """A target may be well past a joint's limit, but the joint cannot."""
    excess = np.abs(log.positions - np.clip(log.positions, *limits.T))
    faults = {
        "position": (log.positions, excess > _PAST_LIMIT),
        "target": (log.targets, np.abs(log.targets) > _LARGEST_TARGET),
    }
    for quantity, (angles, is_wrong) in faults.items():
        for row, joint in np.argwhere(is_wrong):
            low, high = limits[joint]
            raise InputError(
                f"The log has {log.joint_names[joint]}.{quantity} at {angles[row, joint]:.3g} "
                f"after {log.time[row]:.2f} s, and that joint's limits are {low:.3g} to "
                f"{high:.3g}. Give radians, with the signs and zeros of the config's robot."
            )
