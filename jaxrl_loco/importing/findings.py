"""An import's guesses, in words. A doubt is a guess that the user must look at."""

import numpy as np

from jaxrl_loco.importing.actuators import Motor
from jaxrl_loco.importing.facing import named_forward
from jaxrl_loco.importing.legs import Leg
from jaxrl_loco.importing.limb import Limb
from jaxrl_loco.importing.skeleton import Skeleton
from jaxrl_loco.robots.robot import Robot

_GAITS = {2: "a walk", 4: "a trot", 6: "alternating tripods"}


def doubts_of_legs(skeleton: Skeleton, limbs: list[Limb], forward: str) -> list[str]:
    doubts = []
    lost = skeleton.lost_meshes
    if guessed := [lost[limb.leg.body] for limb in limbs if limb.leg.body in lost]:
        doubts.append(
            f"The feet are a guess, for want of {', '.join(dict.fromkeys(guessed))}. Give its "
            "folder with --mesh_dir, convert it to STL, or move the feet's spheres in scene.xml."
        )
    if (named := named_forward({limb.leg.body: limb.rest for limb in limbs}, forward)) != forward:
        doubts.append(
            f"Took it to face along {forward}, but by its legs' names it faces along {named}. If "
            f"those are correct, import it again with --forward={named}."
        )
    return doubts


def of_legs(legs: list[Leg]) -> list[str]:
    ends = ", ".join(f"{leg.foot.name} on {leg.body}" for leg in legs)
    gait = "rolling" if all(leg.foot.axle for leg in legs) else _GAITS.get(len(legs), "two sets")
    shapes = " or ".join(dict.fromkeys(leg.foot.description for leg in legs))
    return [f"{len(legs)} legs, for {gait}: {ends}.", f"Each foot is {shapes}."]


def of_joints(skeleton: Skeleton, robot: Robot) -> list[str]:
    driven = robot.only_driven()
    lines = [f"Gains in the legs of up to kp {np.max(driven.kp):g} and kd {np.max(driven.kd):g}."]
    if robot.wheels:
        lines.append(f"Driven by speed, and observed without an angle: {', '.join(robot.wheels)}.")
    if driven.top_speed is not None:
        slowest = driven.per_joint(driven.top_speed, np.inf).min()
        lines.append(f"The file's speed limits, from {slowest:g} rad/s in the legs.")
    if passive := [x.name for x in skeleton.spec.joints[1:] if x.name not in robot.joint_names]:
        lines.append(f"Passive joints: {', '.join(passive)}.")
    if ties := len(skeleton.spec.equalities):
        lines.append(f"{ties} equality constraints, which are kept.")
    return lines


def of_imu(skeleton: Skeleton, robot: Robot) -> str:
    imu = skeleton.imu
    in_base = "Give the controller gyro and gravity in the base's frame: x forward, z up."
    if imu is None:
        return f"No IMU in the file. {in_base}"
    name = imu.name if imu.has_gyro else f"{imu.name} (a guess, from its name)"
    if imu.carrier != skeleton.spec.worldbody.first_body().name:
        return f"The IMU, {name}, is on {imu.carrier}, which moves against the base. {in_base}"
    if robot.imu_quat is None:
        return f"The IMU, {name}, has the base's axes."
    angle = np.degrees(2 * np.arccos(abs(robot.imu_quat[0])))
    return (
        f"The IMU, {name}, is turned by {angle:.0f} degrees. The controller takes gyro and gravity "
        "in the IMU's own frame. To give them in the base's, remove imu_quat from the config."
    )


def of_motors(given: dict[str, Motor], tuned: dict[str, Motor]) -> list[str]:
    """What the import kept of the file's motors, and what it supplied."""
    lines: dict[str, list[str]] = {}
    for name, motor in given.items():
        changes = {
            "Kept the servo's own gains and damping": motor.kp and motor.kp == tuned[name].kp,
            "Raised a servo's gains, too soft to stand on,": 0 < motor.kp < tuned[name].kp,
            "Guessed a torque limit, as the file has none,": not motor.effort,
            "Guessed a rotor inertia (armature)": not motor.armature,
            "Guessed a dry friction, from the motor's effort,": tuned[name].friction
            > motor.friction,
            "Left damping to the motor's kd": motor.damping and not tuned[name].damping,
        }
        for change in filter(changes.get, changes):
            lines.setdefault(change, []).append(name)
    return [f"{change} on {len(names)} joints." for change, names in lines.items()]
