"""The import, from first to last."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial import QhullError

from jaxrl_loco.errors import InputError
from jaxrl_loco.importing import findings
from jaxrl_loco.importing.actuators import Motor
from jaxrl_loco.importing.checks import Checker, sag
from jaxrl_loco.importing.facing import YAWS
from jaxrl_loco.importing.gains import drop_placeholders, find_stiffness, tune, tune_wheel
from jaxrl_loco.importing.legs import Leg, find_legs
from jaxrl_loco.importing.limb import Limb
from jaxrl_loco.importing.reading import read_source
from jaxrl_loco.importing.robot_settings import make_robot, with_mirror
from jaxrl_loco.importing.scene_file import build_scene, exclude_overlaps, steady_joints
from jaxrl_loco.importing.skeleton import Skeleton, simplify
from jaxrl_loco.importing.stance import Stance, find_stance
from jaxrl_loco.importing.visuals import add_visuals
from jaxrl_loco.physics.engines.native import silence_mujoco
from jaxrl_loco.robots.robot import Robot

_MOST_SAG = 0.2
_STIFFENINGS = (1, 1.5, 2.25, 3.4)


@dataclasses.dataclass(frozen=True)
class Imported:
    robot: Robot  # Its `model` is the scene's text.
    mass: float
    height: float  # of the base, standing
    lift_height: float
    legs_meet: bool  # within the reach of a gait, so training must let them collide
    has_servos: bool  # in its legs, with the file's own gains
    has_friction: bool  # in its legs, as the file gives it
    findings: list[str]
    repairs: list[str]
    checks: list[str]  # those that hold, ending in "It stands" if there are no doubts
    doubts: list[str]


@dataclasses.dataclass(frozen=True)
class _Standing:
    spec: mujoco.MjSpec
    motors: dict[str, Motor]
    overlaps: list[tuple[str, str]]
    sunk: float


def import_file(
    path: Path,
    mesh_dir: Path | None = None,
    feet: Sequence[str] = (),
    height: float | None = None,
    forward: str = "x",
) -> Imported:
    silence_mujoco()
    try:
        # Whatever MuJoCo and NumPy warn of on the way is mended, or fails the check that it stands.
        with warnings.catch_warnings(action="ignore"):
            return _import(path, mesh_dir, feet, height, forward)
    except InputError:
        raise
    except (ValueError, OSError, mujoco.FatalError, QhullError) as error:
        problem = " ".join(str(error).split())[:300]
        raise InputError(f"MuJoCo cannot use {path} ({problem}). Correct that in a copy.") from None


def _import(
    path: Path, mesh_dir: Path | None, feet: Sequence[str], asked_height: float | None, forward: str
) -> Imported:
    repairs: list[str] = []
    skeleton = simplify(read_source(path, mesh_dir, repairs), YAWS[forward], repairs)
    steady_joints(skeleton, repairs)
    if lost := ", ".join(skeleton.lost_meshes):
        repairs.append(f"Guessed boxes, from inertias, for unreadable collision meshes on: {lost}.")
    legs = find_legs(skeleton, feet)
    model = skeleton.spec.compile()
    limbs = [Limb(model, skeleton, leg) for leg in legs]
    doubts = findings.doubts_of_legs(skeleton, limbs, forward)
    doubts += drop_placeholders(model, limbs, skeleton.motors)

    stance = find_stance(model, skeleton, limbs, asked_height)
    if turned := ", ".join(stance.turned):
        repairs.append(f"Turned {turned}, so that arms and tails hang clear of the body and floor.")
    stiffness = find_stiffness(model, limbs, stance, skeleton.motors)
    standing = _make_stand(skeleton, legs, stance, stiffness, repairs)
    if standing is None:
        raise InputError(
            f"The robot collapses, or is not on its feet, {stance.height:.2f} m high. Check that z "
            "is up, efforts are in N m and masses in kg, or give another --height or --feet."
            + "".join(f" {doubt}" for doubt in doubts)
        )
    repairs += findings.of_motors(skeleton.motors, standing.motors)
    return _finish(skeleton, legs, stance, standing, repairs, doubts)


def _make_stand(
    skeleton: Skeleton,
    legs: list[Leg],
    stance: Stance,
    stiffness: dict[str, float],
    repairs: list[str],
) -> _Standing | None:
    """With the servos' own gains if they will do, and otherwise with ever stiffer ones."""
    mass = sum(body.mass for body in skeleton.spec.bodies)
    tries = [(1.0, True)] if any(motor.kp for motor in skeleton.motors.values()) else []
    for factor, keeps_gains in (*tries, *((factor, False) for factor in _STIFFENINGS)):
        motors = {
            k: tune(x, factor * stiffness[k], keeps_gains) for k, x in skeleton.motors.items()
        }
        for leg in legs:
            if (axle := leg.foot.axle) and axle in motors:
                inertia = mass / len(legs) * leg.foot.radius**2
                motors[axle] = tune_wheel(skeleton.motors[axle], stiffness[leg.joints[-1]], inertia)
        spec = build_scene(skeleton, legs, stance, motors)
        overlaps = exclude_overlaps(spec)
        if (sunk := sag(spec.compile(), legs)) < _MOST_SAG:
            repairs += [f"Stiffened the motors {factor:.1f} times, to stand."] * (factor > 1)
            return _Standing(spec, motors, overlaps, sunk)
    return None


def _finish(
    skeleton: Skeleton,
    legs: list[Leg],
    stance: Stance,
    standing: _Standing,
    repairs: list[str],
    doubts: list[str],
) -> Imported:
    model = standing.spec.compile()
    robot = make_robot(standing.spec.to_xml(), skeleton, legs, stance, standing.motors)
    robot, symmetry = with_mirror(model, robot)
    checker = Checker(model, robot, legs)
    checks = [checker.lift(stance.lift_height), checker.soles(), checker.pairs()]
    checks += [checker.overlaps(standing.overlaps), *checker.linkages()]
    checks += [*checker.limits(), *checker.idle_motors()]
    doubts += [check.text for check in checks if not check.holds]

    passed = [check.text for check in checks if check.holds]
    if legs_meet := checker.legs_meet():
        passed.append("Its legs can meet near home, so they collide in training.")
    elif checker.legs_meet(within=np.pi):
        passed.append("Its legs can cross only far from home, so they collide in evaluation alone.")
    if not doubts:
        steadied = ", with its base steadied" if len(legs) == 2 else ""
        passed.append(f"It stands{steadied}, and sinks by {max(standing.sunk, 0):.0%}.")

    mass = float(model.body_subtreemass[1])
    driven = robot.only_driven().joint_names
    found = [
        f"{mass:.3g} kg, with {len(robot.home)} motors. The policy drives the legs' {len(driven)}.",
        *findings.of_legs(legs),
        f"A standing pose {stance.height:.3f} m high, from {stance.origin}.",
        *findings.of_joints(skeleton, robot),
        symmetry,
        findings.of_imu(skeleton, robot),
    ]
    add_visuals(standing.spec, skeleton.visuals)
    standing.spec.compile()
    return Imported(
        dataclasses.replace(robot, model=standing.spec.to_xml()),
        mass,
        stance.height,
        stance.lift_height,
        legs_meet,
        has_servos=any(0 < skeleton.motors[x].kp == standing.motors[x].kp for x in driven),
        has_friction=all(skeleton.motors[x].friction for x in driven),
        findings=found,
        repairs=repairs,
        checks=passed,
        doubts=doubts,
    )
