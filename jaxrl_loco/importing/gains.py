"""Each motor's gains: a servo's own, or ones to suit the robot's weight."""

import dataclasses

import mujoco
import numpy as np

from jaxrl_loco.importing.actuators import Motor
from jaxrl_loco.importing.limb import Limb
from jaxrl_loco.importing.stance import Stance
from jaxrl_loco.physics.state import GRAVITY
from jaxrl_loco.robots.linkages import linked_joints

_SAG = 0.2  # of its height, on half its legs: about what the Go1's gains allow
# The least kp, over height times a leg's share of the weight: about the G1's and the Go1's.
_BIPED_STIFFNESS = 0.9
_OTHERS_STIFFNESS = 3.6
_DAMPING_SECONDS = 0.027  # kd over kp
_ARMATURE_SECONDS = 0.016  # The root of rotor inertia over kp, on the Go1.
_WHEEL_SECONDS = 0.07  # in which the wheels bring the robot to their speed
_FRICTION_SHARE = 0.005  # of a motor's effort: between the G1's legs' and the Go1's
_MOST_EFFORT = 15  # times the robot's weight at a leg's length; the Go1's knees have 0.7
_LEAST_SPEED = 1.0  # rad/s


def drop_placeholders(
    model: mujoco.MjModel, limbs: list[Limb], motors: dict[str, Motor]
) -> list[str]:
    """Forget the limits that exporters write when they know none. Returns a doubt of each kind."""
    weight = model.body_subtreemass[1] * GRAVITY
    torque = _MOST_EFFORT * weight * max(limb.length for limb in limbs)
    of_legs = {name for limb in limbs for name in limb.leg.joints}
    strong, slow = {}, {}
    for name, motor in motors.items():
        is_hinge = model.joint(name).type[0] == mujoco.mjtJoint.mjJNT_HINGE.value
        if motor.effort > (torque if is_hinge else _MOST_EFFORT * weight):
            strong[name], motor.effort = motor.effort, 0.0
        if is_hinge and name in of_legs and 0 < motor.top_speed <= _LEAST_SPEED:
            slow[name], motor.top_speed = motor.top_speed, 0.0
    doubts = []
    if strong:
        doubts.append(
            f"An effort of {max(strong.values()):g}, on {len(strong)} joints such as "
            f"{min(strong)}, is no real motor's, so their limits are guessed from the robot's "
            "size. Put the real efforts in the file."
        )
    if slow:
        doubts.append(
            f"A velocity of {max(slow.values()):g} rad/s, on {len(slow)} joints such as "
            f"{min(slow)}, is too slow to walk, so is left out. Put the real ones in the file."
        )
    return doubts


def find_stiffness(
    model: mujoco.MjModel, limbs: list[Limb], stance: Stance, motors: dict[str, Motor]
) -> dict[str, float]:
    weight = model.body_subtreemass[1] * GRAVITY
    levers = [np.square(limb.vertical_levers(limb.angles_in(stance.home))).sum() for limb in limbs]
    usual = weight / (len(limbs) / 2) * np.mean(levers) / (_SAG * stance.height)
    least = _BIPED_STIFFNESS if len(limbs) == 2 else _OTHERS_STIFFNESS
    usual = max(usual, least * weight * stance.height / len(limbs))

    # A joint that the policy leaves alone must carry its load with little sag.
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    groups = linked_joints(model)
    stiffness = {}
    for name in motors:
        index = model.joint(name).id
        moved = list(next((group for group in groups if index in group), {index}))
        bodies = model.jnt_bodyid[moved]
        arms = np.linalg.norm(data.subtree_com[bodies] - data.xanchor[moved], axis=1)
        load = (model.body_subtreemass[bodies] * GRAVITY * arms).max()
        stiffness[name] = max(15 * load, 0.1 * usual)
    for limb in limbs:
        efforts = np.array([motors[name].effort for name in limb.leg.joints])
        # A flat foot's ankle is weak, and should give.
        is_graded = efforts.all() and limb.leg.foot.sole is not None
        shares = np.clip(efforts / np.median(efforts), 0.25, 1.4) if is_graded else 1 + 0 * efforts
        stiffness |= zip(limb.leg.joints, usual * shares, strict=True)
    return stiffness


def tune(motor: Motor, stiffness: float, keeps_gains: bool) -> Motor:
    """With nothing left unsaid. Unless it `keeps_gains`, a servo gets at least this stiffness."""
    if motor.kp and (keeps_gains or motor.kp >= stiffness):
        kd = motor.kd if motor.kd or motor.damping else _tidy(_DAMPING_SECONDS * motor.kp)
        motor = dataclasses.replace(motor, kd=kd)
    else:
        kd = max(motor.kd, _tidy(_DAMPING_SECONDS * stiffness))
        damping = motor.damping if motor.kp else 0.0
        motor = dataclasses.replace(motor, kp=_tidy(stiffness), kd=kd, damping=damping)
    motor = _complete(motor, stiffness)
    friction = motor.friction or _tidy(_FRICTION_SHARE * motor.effort)
    return dataclasses.replace(motor, friction=friction)


def tune_wheel(motor: Motor, stiffness: float, inertia: float) -> Motor:
    """`inertia` is that of its share of the robot's mass, at its rim."""
    kd = motor.kd if motor.kd and not motor.kp else _tidy(inertia / _WHEEL_SECONDS)
    return _complete(dataclasses.replace(motor, kp=0.0, kd=kd, damping=0.0), stiffness)


def _complete(motor: Motor, stiffness: float) -> Motor:
    return dataclasses.replace(
        motor,
        effort=motor.effort or _tidy(stiffness),
        armature=motor.armature or _tidy(stiffness) * _ARMATURE_SECONDS**2,
    )


def _tidy(value: float) -> float:
    return float(f"{value:.2g}")
