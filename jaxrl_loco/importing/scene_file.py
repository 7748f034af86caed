"""An imported robot's scene.xml: a floor, motors and a keyframe, for any MuJoCo program."""

import mujoco
import numpy as np

from jaxrl_loco.importing.actuators import Motor
from jaxrl_loco.importing.legs import Leg
from jaxrl_loco.importing.shapes import quat_of
from jaxrl_loco.importing.skeleton import Skeleton
from jaxrl_loco.importing.stance import Stance
from jaxrl_loco.physics.legged import FLOOR, LIMBS, touching_links
from jaxrl_loco.robots.linkages import Linkages

LINKAGE_TIMESTEP = 0.005  # s: the longest on which a robot with passive joints trains
_LEAST_INERTIA = 1e-5  # of the robot's mass times its size squared


def build_scene(
    skeleton: Skeleton, legs: list[Leg], stance: Stance, motors: dict[str, Motor]
) -> mujoco.MjSpec:
    spec = skeleton.spec.copy()
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.impratio = 100
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    for geom in spec.geoms:
        geom.contype = FLOOR | LIMBS if geom.contype else 0
        geom.conaffinity = LIMBS if geom.contype else 0
    for wheel in (spec.geom(leg.foot.name) for leg in legs if leg.foot.axle):
        wheel.contype = FLOOR
        wheel.conaffinity = 0
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    for name, motor in motors.items():
        _add_motor(spec, name, motor)

    base = spec.worldbody.first_body()
    base.pos = (0, 0, stance.height)
    if (imu := skeleton.imu) and imu.carrier == base.name:
        base.add_site(name="imu", pos=imu.pos, quat=quat_of(imu.axes), group=4)
    qpos = np.r_[base.pos, stance.qpos[3:]]
    spec.add_key(name="home", qpos=qpos, ctrl=[stance.home[name] for name in motors])
    return spec


def steady_joints(skeleton: Skeleton, repairs: list[str]) -> None:
    """Two kinds of light link diverge: on a stiff spring, and in a linkage in MJX's float32."""
    model = skeleton.spec.compile()
    in_linkages = Linkages(model, skeleton.motors).passive
    inertia = model.body_subtreemass[1] * model.stat.extent**2
    steadied = []
    for joint in skeleton.spec.joints[1:]:
        compiled = model.joint(joint.name)
        of_spring = joint.stiffness[0] * LINKAGE_TIMESTEP**2
        least = of_spring if of_spring > compiled.M0.min() else 0
        if compiled.id in in_linkages:
            least = max(least, _LEAST_INERTIA * inertia)
        if least > joint.armature:
            joint.armature = least
            steadied.append(joint.name)
    if steadied:
        repairs.append(
            f"Added rotor inertia to light joints, for stability: {', '.join(steadied)}."
        )


def exclude_overlaps(spec: mujoco.MjSpec) -> list[tuple[str, str]]:
    """Links that overlap at home would push each other for ever. Returns them."""
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    pairs = [(model.body(a).name, model.body(b).name) for a, b in touching_links(model, data)]
    for first, second in pairs:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    return pairs


def _add_motor(spec: mujoco.MjSpec, name: str, motor: Motor) -> None:
    joint = spec.joint(name)
    joint.actfrcrange = (-motor.effort, motor.effort)
    joint.damping[0] = motor.damping
    joint.armature = motor.armature
    joint.frictionloss = motor.friction
    actuator = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    if motor.kp:
        actuator.set_to_position(kp=motor.kp, kv=motor.kd)
    else:
        actuator.set_to_velocity(kv=motor.kd)
