"""What a maker's file says of its motors."""

import dataclasses

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.importing.reading import Source

_ON_A_JOINT = (mujoco.mjtTrn.mjTRN_JOINT.value, mujoco.mjtTrn.mjTRN_JOINTINPARENT.value)


@dataclasses.dataclass
class Motor:
    """At its joint, in SI units. Each is 0 where the file does not say."""

    effort: float = 0.0
    top_speed: float = 0.0
    armature: float = 0.0
    damping: float = 0.0  # the joint's and the actuator's, which no torque limit clamps
    friction: float = 0.0
    kp: float = 0.0  # a servo's own
    kd: float = 0.0


def read_motors(source: Source, joints: dict[int, str], repairs: list[str]) -> dict[str, Motor]:
    """By joint. A file with no actuators has one on each joint that follows no other."""
    model = source.model
    if not np.isin(model.actuator_trntype, _ON_A_JOINT).all():
        raise InputError(
            "A motor pulls on a tendon or a site. Give a model in which each motor is on a joint."
        )
    if model.nactuator:
        actuated = set(model.actuator_trnid[:, 0].tolist())
    else:
        actuated = {j for j in joints if model.jnt_type[j] != mujoco.mjtJoint.mjJNT_BALL.value}
        repairs.append("Added PD motors, limited to the file's efforts.")
    actuated -= _followers(model, actuated)

    motors = {name: _motor(model, joint) for joint, name in joints.items() if joint in actuated}
    for name, motor in motors.items():
        motor.top_speed = source.top_speeds.get(name, 0.0)
    if model.nactuator and (count := sum(not (x.kp or x.kd) for x in motors.values())):
        repairs.append(f"Replaced {count} torque motors with PD motors, of the same efforts.")
    return motors


def _followers(model: mujoco.MjModel, actuated: set[int]) -> set[int]:
    """Joints that are locked, or coupled to one with a motor. Two motors would fight."""
    ties = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value) & model.eq_active0
    pairs = zip(model.eq_obj1id[ties].tolist(), model.eq_obj2id[ties].tolist(), strict=True)
    return {follower for follower, leader in pairs if leader < 0 or leader in actuated}


def _motor(model: mujoco.MjModel, joint: int) -> Motor:
    if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_BALL.value:
        name = model.joint(joint).name
        raise InputError(f"The joint {name!r} is a ball with a motor. Replace it with hinges.")
    dof = model.jnt_dofadr[joint]
    motor = Motor(armature=float(model.dof_armature[dof]), damping=float(model.dof_damping[dof]))
    motor.friction = float(model.dof_frictionloss[dof])
    limits = [model.jnt_actfrcrange[joint, 1]]
    for index in np.flatnonzero(model.actuator_trnid[:, 0] == joint):
        gear = abs(float(model.actuator_gear[model.actuator_outadr[index], 0]))
        motor.armature += gear**2 * float(model.actuator_armature[index])
        motor.damping += gear**2 * float(model.actuator_damping[index])
        limits.append(gear * model.actuator_forcerange[index, 1])
        bias = mujoco.mjtBias(model.actuator_biastype[index])
        if bias == mujoco.mjtBias.mjBIAS_NONE:
            most_control = model.actuator_ctrlrange[model.actuator_ctrladr[index], 1]
            limits.append(gear * model.actuator_gainprm[index, 0] * most_control)
        elif bias == mujoco.mjtBias.mjBIAS_AFFINE:
            motor.kp += gear**2 * max(0.0, -float(model.actuator_biasprm[index, 1]))
            motor.kd += gear**2 * max(0.0, -float(model.actuator_biasprm[index, 2]))
    motor.effort = min((float(limit) for limit in limits if limit > 0), default=0.0)
    return motor
