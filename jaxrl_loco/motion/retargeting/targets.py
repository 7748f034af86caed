"""Where a robot's bodies should be, to move as a person does, on feet that stay put."""

from typing import NamedTuple

import mujoco
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from jaxrl_loco.motion.retargeting.landmarks import Limb, Person
from jaxrl_loco.physics.scene import FREE_BODY

# Lengths are in the robot's legs.
_PLANTED_HEIGHT = 0.06  # of an ankle, above its usual lowest
_PLANTED_SPEED = 0.6  # a second
_PLANTED_SECONDS = 0.08
_FLOOR_PERCENTILE = 10
_CLEARANCE, _CLEARANCE_SECONDS = 0.06, 0.03  # of a moving foot: the most, and that for its speed
_REACH = 0.98  # of the leg's length at most, since a straight knee is singular


class Target(NamedTuple):
    body: int
    pos: np.ndarray  # [T, 3]
    turn: Rotation  # from the body's orientation at home
    position_cost: float
    orientation_cost: float


class Humanoid(NamedTuple):
    model: mujoco.MjModel
    home: mujoco.MjData  # standing on the floor
    legs: list[Limb]
    arms: list[Limb]
    soles: list[list[int]]  # each leg's spheres

    def lengths(self, limb: Limb) -> np.ndarray:
        return np.linalg.norm(np.diff(self.home.xpos[list(limb)], axis=0), axis=1)

    def sole_points(self, side: int) -> np.ndarray:
        """Returns [S, 3]: its spheres' lowest points at home, from the ankle."""
        sole = self.soles[side]
        bottoms = self.home.geom_xpos[sole] - np.outer(self.model.geom_size[sole, 0], (0, 0, 1))
        return bottoms - self.home.xpos[self.legs[side].end]


def targets_for(person: Person, robot: Humanoid, dt: float) -> list[Target]:
    """The person is scaled by the legs, so that steps and travel still agree."""
    home = robot.home.xpos
    leg = robot.lengths(robot.legs[0]).sum()
    own_leg = (_length(person.knee - person.hip) + _length(person.ankle - person.knee)).mean()
    person = Person(*(_REACH * leg / own_leg * x for x in person))
    lowest = np.percentile(person.ankle[..., 2].min(axis=1), _FLOOR_PERCENTILE)
    raised = np.array([0, 0, home[robot.legs[0].end, 2] - lowest])
    person = Person(*(x + raised for x in person))

    middle = person.hip.mean(axis=1)
    spine = person.shoulder.mean(axis=1) - middle
    pelvis = _facing(person.hip, spine)
    hips = np.array([home[limb.root] for limb in robot.legs])
    base = middle + pelvis.apply(home[FREE_BODY] - hips.mean(axis=0))
    targets = [Target(FREE_BODY, base, pelvis, 4.0, 1.5)]
    for side, limb in enumerate(robot.legs):
        hip = middle + pelvis.apply(hips[side] - hips.mean(axis=0))
        wider = (hip - person.hip[:, side]) * (1, 1, 0)
        knee = hip + robot.lengths(limb)[0] * _unit(person.knee - person.hip)[:, side]
        toe = (person.toe - person.ankle)[:, side]
        foot = _planted(person.ankle[:, side] + wider, toe, pelvis, robot, side, dt)
        targets += [Target(limb.middle, knee, pelvis, 1.5, 0.0), Target(limb.end, *foot, 40.0, 8.0)]
    if robot.arms:
        targets += _upper_body(person, robot, base, pelvis, _facing(person.shoulder, spine))
    return targets


def _upper_body(
    person: Person, robot: Humanoid, base: np.ndarray, pelvis: Rotation, chest: Rotation
) -> list[Target]:
    """Arms keep the person's directions, at the robot's own lengths."""
    home, parents = robot.home.xpos, robot.model.body_parentid
    torso, other = (limb.root for limb in robot.arms)
    while torso != other:
        torso, other = parents[max(torso, other)], min(torso, other)
    waist = base + pelvis.apply(home[torso] - home[FREE_BODY])
    targets = [Target(torso, waist, chest, 0.0, 1.0)]
    for side, limb in enumerate(robot.arms):
        upper, lower = robot.lengths(limb)
        elbow = waist + chest.apply(home[limb.root] - home[torso])
        elbow += upper * _unit(person.elbow - person.shoulder)[:, side]
        wrist = elbow + lower * _unit(person.wrist - person.elbow)[:, side]
        targets += [Target(limb.middle, elbow, chest, 2.0, 0.0)]
        targets += [Target(limb.end, wrist, chest, 2.0, 0.0)]
    return targets


def _planted(
    ankle: np.ndarray, toe: np.ndarray, pelvis: Rotation, robot: Humanoid, side: int, dt: float
) -> tuple[np.ndarray, Rotation]:
    """Hold a foot flat and still through each stance, and spread that change over the swings."""
    leg, sole = robot.lengths(robot.legs[side]).sum(), robot.sole_points(side)
    flat = -sole[:, 2].min()
    ahead = _unit(toe) + 0.3 * pelvis.apply([1, 0, 0])  # A toe that points down has no heading.
    yaw = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
    pitch = np.arctan2(-toe[:, 2], toe[:, 0] * np.cos(yaw) + toe[:, 1] * np.sin(yaw))
    poses = np.column_stack([ankle, yaw, pitch])

    is_low = ankle[:, 2] < np.percentile(ankle[:, 2], _FLOOR_PERCENTILE) + _PLANTED_HEIGHT * leg
    is_slow = _length(np.gradient(ankle, dt, axis=0)) < _PLANTED_SPEED * leg
    is_down = ndimage.binary_opening(
        is_low & is_slow, np.ones(max(round(_PLANTED_SECONDS / dt), 1))
    )
    if is_down.any():
        held = poses.copy()
        for (stance,) in ndimage.find_objects(ndimage.label(is_down)[0]):
            held[stance] = poses[stance].mean(axis=0)
        held[:, 2], held[:, 4] = flat, 0
        frames = np.arange(len(poses))
        changes = (held - poses)[is_down].T
        poses += np.transpose([np.interp(frames, frames[is_down], x) for x in changes])

    turn = Rotation.from_euler("ZY", poses[:, 3:])
    steps = _length(np.diff(poses[:, :2], axis=0)) / dt
    speed = np.minimum(np.r_[steps[:1], steps], np.r_[steps, steps[-1:]])
    clearance = np.minimum(_CLEARANCE_SECONDS * speed, _CLEARANCE * leg)
    poses[:, 2] = np.maximum(poses[:, 2], clearance - (turn.as_matrix()[:, 2] @ sole.T).min(axis=1))
    return poses[:, :3], turn


def _facing(pair: np.ndarray, up: np.ndarray) -> Rotation:
    """The frame whose y runs from the pair's right to its left, with z as near `up` as can be."""
    left = _unit(pair[:, 0] - pair[:, 1])
    forward = _unit(np.cross(left, up))
    return Rotation.from_matrix(np.stack([forward, left, np.cross(forward, left)], axis=-1))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(_length(vectors), 1e-9)[..., None]
