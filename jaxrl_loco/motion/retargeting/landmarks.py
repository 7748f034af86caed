"""The places that a person and a humanoid have in common."""

import re
from typing import NamedTuple

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.retargeting.bvh import Capture
from jaxrl_loco.physics.legged import spheres_of
from jaxrl_loco.physics.scene import FREE_BODY
from jaxrl_loco.robots.robot import Robot

# `LeftFoot`, `lFoot`, `L_Foot`, `Foot_L`, `foot.L`, `FootL`, `LFOOT` and `Bip01 L Foot`
_SIDES = [
    re.compile(rf"(?i:{word}|(?:^|[\W_]){x}(?:[\W\d_]|$|foot|ankle|hand|wrist))|[a-z]{x.upper()}$")
    for word, x in (("left", "l"), ("right", "r"))
]
_TWISTS = re.compile("twist|roll", re.IGNORECASE)
_POSE_JUMP = 8  # times the usual change between frames
_UPRIGHT = 0.8  # of the shoulders' greatest height over the ankles


class Person(NamedTuple):
    """Each is [T, 2, 3], left and then right, with z up."""

    hip: np.ndarray
    knee: np.ndarray
    ankle: np.ndarray
    toe: np.ndarray
    shoulder: np.ndarray
    elbow: np.ndarray
    wrist: np.ndarray


class Limb(NamedTuple):
    """A robot's leg or arm: its three bodies, whose origins are at its joints."""

    root: int
    middle: int
    end: int


def person_in(capture: Capture) -> Person:
    """Ankles and wrists are found by name, and the rest by the hierarchy."""
    sides = []
    for side, label in zip(_SIDES, ("left", "right"), strict=True):
        ankle = _find(capture, side, label, "ankle", "foot")
        wrist = _find(capture, side, label, "wrist", "hand")
        knee, elbow = _above(capture, ankle), _above(capture, wrist)
        toe = capture.parents.index(ankle)
        sides.append(
            [_above(capture, knee), knee, ankle, toe, _above(capture, elbow), elbow, wrist]
        )
    places = capture.places[:, np.transpose(sides)]
    changes = np.linalg.norm(np.diff(places, axis=0), axis=-1).max(axis=(1, 2))
    if changes[0] > _POSE_JUMP * np.median(changes[1:]):  # Many files begin with a T-pose.
        places = places[1:]

    person = Person(*np.moveaxis(places, 1, 0))
    spans = [person.knee - person.hip, person.ankle - person.knee, person.shoulder - person.hip]
    spans += [np.diff(pair, axis=1) for pair in (person.hip, person.shoulder)]
    if not all(np.linalg.norm(span, axis=-1).all() for span in spans):
        raise InputError(
            "has hips, knees or shoulders in one place. Save it with its bones' offsets, and with "
            "position channels on the root alone."
        )
    up = _up_axis(person)
    across = np.roll(up, 1)
    return Person(*(x @ np.array([across, np.cross(up, across), up]).T for x in person))


def limbs_of(robot: Robot, model: mujoco.MjModel, home: mujoco.MjData) -> list[list[Limb]]:
    """Return the legs and any arms, each from left to right."""
    feet = [model.geom_bodyid[spheres_of(model, foot)[0]] for foot in robot.feet]
    tips = [body for body in range(model.nbody) if body not in model.body_parentid]
    legs = [limb for foot in feet if (limb := _limb(model, foot, "hip", "knee"))]
    if len(feet) != 2 or len(legs) != 2:
        raise InputError("Retargeting needs a robot with two legs, and joints named hip and knee.")
    arms = {limb.middle: limb for tip in tips if (limb := _limb(model, tip, "shoulder", "elbow"))}
    pairs = [legs, *([list(arms.values())] if len(arms) == 2 else [])]
    return [sorted(pair, key=lambda limb: -home.xpos[limb.middle, 1]) for pair in pairs]


def _up_axis(person: Person) -> np.ndarray:
    """Of the axes along which the person is ever stretched out, the one with a steady floor."""
    axes = np.vstack([np.eye(3), -np.eye(3)])
    heights = ((person.shoulder - person.ankle).mean(axis=1) @ axes.T).max(axis=0)
    axes = axes[heights >= _UPRIGHT * heights.max()]
    floors = (np.concatenate(person, axis=1) @ axes.T).min(axis=1)
    return axes[floors.std(axis=0).argmin()]


def _limb(model: mujoco.MjModel, tip: int, root_name: str, middle_name: str) -> Limb | None:
    chain = [tip]
    while chain[0] > FREE_BODY:
        chain.insert(0, model.body_parentid[chain[0]])

    def named(word: str) -> list[int]:
        joints = (joint for joint in range(model.njnt) if word in model.joint(joint).name.lower())
        return [body for joint in joints if (body := model.jnt_bodyid[joint]) in chain]

    roots, middles, wrists = named(root_name), named(middle_name), named("wrist")
    if not (roots and middles):
        return None
    return Limb(roots[len(roots) // 2], middles[0], wrists[-1] if wrists else tip)


def _find(capture: Capture, side: re.Pattern[str], label: str, *words: str) -> int:
    for word in words:
        for index, name in enumerate(capture.names):
            if word in name.lower() and side.search(name) and index in capture.parents:
                return index
    raise InputError(f"has no {label} {' or '.join(words)}. Give a person's whole skeleton.")


def _above(capture: Capture, joint: int) -> int:
    parent = capture.parents[joint]
    if parent < 0:
        raise InputError("has a limb with fewer than three joints. Give a person's whole skeleton.")
    return _above(capture, parent) if _TWISTS.search(capture.names[parent]) else parent
