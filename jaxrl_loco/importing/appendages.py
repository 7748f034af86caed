"""Arms and tails at home: beside the body and off the floor, wherever the file's zero has them."""

import itertools
from collections.abc import Iterator

import mujoco
import numpy as np

from jaxrl_loco.importing.legs import Leg
from jaxrl_loco.importing.shapes import points_of
from jaxrl_loco.importing.skeleton import Skeleton
from jaxrl_loco.robots.linkages import joints_above, linked_joints

_STUCK_OUT = np.radians(40)  # from straight down, to an arm's centre of mass
_HANGING = np.radians(12)  # No lower is any better, and an arm with no shapes still clears the hip.
_ASIDE = 0.05  # of the height: a shoulder is further than this from the centre line
_CLEARANCE = 0.02  # of the height
_DRAGGING, _RAISED = 0.05, 0.25  # of the height, above the floor
_SHOULDER_JOINTS = 3
_TURNS = 0.05 * np.arange(-62, 63)  # rad


def pose_appendages(
    model: mujoco.MjModel, skeleton: Skeleton, legs: list[Leg], qpos: np.ndarray, height: float
) -> dict[str, float]:
    """Returns new angles for a biped's arms that do not hang, and for whatever drags on the floor.

    An arm that the file's keyframe poses is not lowered.
    """
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    hips = {model.joint(leg.chain[0]).id for leg in legs}
    above = [joints_above(model, body) for body in range(model.nbody)]
    is_leg = np.array([not hips.isdisjoint(chain) for chain in above])
    of_legs = {joint for chain in itertools.compress(above, is_leg) for joint in chain}
    chains = [[joint for joint in chain if joint not in of_legs] for chain in above]
    chains = sorted(itertools.compress(chains, ~is_leg), key=len)
    hinges = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value).tolist()
    free = {x for x in hinges if model.joint(x).name in skeleton.motors}
    free = free.difference(*linked_joints(model))

    def moved_by(joint: int) -> np.ndarray:
        return np.array([joint in chain for chain in above])

    def is_central(joint: int) -> bool:
        return bool(abs(data.xanchor[joint, 1]) < _ASIDE * height)

    arms = [list(itertools.dropwhile(is_central, chain)) for chain in chains if len(legs) == 2]
    for first, joints in {arm[0]: arm for arm in arms if arm}.items():
        turns = np.abs(qpos - model.qpos0)[model.jnt_qposadr[joints]]
        if not (skeleton.pose and turns.max() > 0.2):
            arm = _Arm(model, data, first, moved_by(first), is_leg, _CLEARANCE * height)
            arm.hang([joint for joint in joints[:_SHOULDER_JOINTS] if joint in free])
    for first, joints in {chain[0]: chain for chain in chains if chain}.items():
        bodies = np.flatnonzero(moved_by(first)).tolist()
        _raise_off_floor(model, data, [x for x in joints if x in free], bodies, height)
    angles = {model.joint(joint).name: model.jnt_qposadr[joint] for joint in sorted(free)}
    return {name: float(data.qpos[x]) for name, x in angles.items() if data.qpos[x] != qpos[x]}


def _raise_off_floor(
    model: mujoco.MjModel, data: mujoco.MjData, joints: list[int], bodies: list[int], height: float
) -> None:
    """Turn one joint by as little as will do. Of two equal turns, take the one that is outwards."""

    def points() -> np.ndarray:
        mujoco.mj_kinematics(model, data)
        return np.vstack([points_of(model, data, body) for body in bodies])

    if points()[:, 2].min(initial=0) > (_DRAGGING - 1) * height:
        return
    options = []
    for joint in joints:
        for turn in _each_turn(model, data, joint):
            if (posed := points())[:, 2].min() > (_RAISED - 1) * height:
                options.append((abs(turn), -np.linalg.norm(posed[:, :2].mean(axis=0)), joint, turn))
    if options:
        *_, joint, turn = min(options)
        data.qpos[model.jnt_qposadr[joint]] += turn


def _each_turn(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> Iterator[float]:
    """Yields turns that keep clear of the joint's limits, each while `data.qpos` has it."""
    place = model.jnt_qposadr[joint]
    start = data.qpos[place]
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-np.inf, np.inf)
    for turn in _TURNS[(start + _TURNS > low + 0.05) & (start + _TURNS < high - 0.05)]:
        data.qpos[place] = start + turn
        yield float(turn)
    data.qpos[place] = start


class _Arm:
    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        first_joint: int,
        is_arm: np.ndarray,
        is_leg: np.ndarray,
        clearance: float,
    ) -> None:
        self._model = model
        self._data = data
        self._first = first_joint
        self._clearance = clearance
        solid = np.flatnonzero(model.geom_contype)
        is_ours = is_arm[model.geom_bodyid[solid]]
        pairs = itertools.product(solid[is_ours], solid[~is_ours])
        # A shoulder's shapes often overlap the trunk's, however the arm is turned.
        self._pairs = [x for x in pairs if is_leg[model.geom_bodyid[x[1]]] or self._is_apart(*x)]
        self._touches_leg = any(self._distance(*pair) < 0 for pair in self._pairs)

    def hang(self, joints: list[int]) -> None:
        """Turn one joint at a time, as little as brings the arm down and clear of the body."""
        is_blocked = self._touches_leg
        for _ in joints:
            if (tilt := self._tilt()) < _STUCK_OUT and not is_blocked:
                break
            options = sorted(
                (max(self._tilt(), _HANGING) + 0.01 * abs(turn), joint, turn)
                for joint in joints
                for turn in _each_turn(self._model, self._data, joint)
            )
            worst = np.inf if is_blocked else tilt - 0.1
            better = (x[1:] for x in options if x[0] < worst and self._is_clear(*x[1:]))
            if (best := next(better, None)) is None:
                break
            self._data.qpos[self._model.jnt_qposadr[best[0]]] += best[1]
            is_blocked = False
        mujoco.mj_kinematics(self._model, self._data)

    def _tilt(self) -> float:
        """Returns the angle from straight down to the arm's centre of mass."""
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        centre = self._data.subtree_com[self._model.jnt_bodyid[self._first]]
        reach = centre - self._data.xanchor[self._first]
        return float(np.arctan2(np.linalg.norm(reach[:2]), -reach[2]))

    def _is_clear(self, joint: int, turn: float) -> bool:
        place = self._model.jnt_qposadr[joint]
        start = self._data.qpos[place]
        self._data.qpos[place] += turn
        mujoco.mj_kinematics(self._model, self._data)
        self._data.qpos[place] = start
        return all(itertools.starmap(self._is_apart, self._pairs))

    def _is_apart(self, first: int, second: int) -> bool:
        return self._distance(first, second) >= self._clearance

    def _distance(self, first: int, second: int) -> float:
        limit = 2 * self._clearance
        return float(mujoco.mj_geomDistance(self._model, self._data, first, second, limit, None))
