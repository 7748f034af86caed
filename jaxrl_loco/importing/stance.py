"""A standing pose and a lift for each foot, by inverse kinematics."""

import dataclasses

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.importing.appendages import pose_appendages
from jaxrl_loco.importing.legs import rest_pose
from jaxrl_loco.importing.limb import Limb
from jaxrl_loco.importing.skeleton import Skeleton
from jaxrl_loco.robots.linkages import Linkages

_LEVEL = np.radians(1)
_TALLER = 1.02  # each try at a pose that leaves the feet room to lift
_HEADROOM = 1.02  # The legs can still stretch by this factor.


@dataclasses.dataclass(frozen=True)
class Stance:
    home: dict[str, float]  # for each joint with a motor
    lift: dict[str, float]  # for the legs' joints
    qpos: np.ndarray  # at home, with the base at the origin
    height: float  # of the base
    lift_height: float
    origin: str
    turned: tuple[str, ...]  # the joints of arms and tails that are not as the file has them


def find_stance(
    model: mujoco.MjModel, skeleton: Skeleton, limbs: list[Limb], asked_height: float | None
) -> Stance:
    poser = _Poser(model, skeleton, limbs)
    if is_given := asked_height is None and poser.has_usable_keyframe():
        origin = "the file's keyframe"
        angles = [limb.angles_in(poser.given) for limb in limbs]
        if max(map(Limb.sole_tilt, limbs, angles)) > _LEVEL:
            origin += ", with its soles levelled"
            angles = poser.at_height(angles, poser.height(angles))
    else:
        origin = "its legs' lengths"
        angles = poser.from_lengths(asked_height)
    height = poser.height(angles)
    _check_height(height, asked_height)

    qpos = poser.qpos(poser.given | _by_name(limbs, angles))
    turned = pose_appendages(model, skeleton, [limb.leg for limb in limbs], qpos, height)
    poser.given |= turned
    if turned and not is_given:  # They have moved the centre of mass.
        angles = poser.from_lengths(asked_height)

    lift_height = height * (0.1 if len(limbs) == 2 else 0.3)
    if asked_height is None and (taller := poser.with_room_to_lift(angles, lift_height)):
        origin += ", raised to let the feet lift"
        angles = taller
    home = poser.given | _by_name(limbs, angles)
    lift = _by_name(limbs, poser.lifts(angles, lift_height))
    return Stance(
        home, lift, poser.qpos(home), poser.height(angles), lift_height, origin, tuple(turned)
    )


class _Poser:
    """Poses all the legs together. `angles` has an array for each."""

    def __init__(self, model: mujoco.MjModel, skeleton: Skeleton, limbs: list[Limb]) -> None:
        self._model = model
        self._limbs = limbs
        self._has_keyframe = bool(skeleton.pose)
        self._rest = rest_pose(model, skeleton)
        self._linkages = Linkages(model, skeleton.motors)
        axles = [limb.leg.foot.axle for limb in limbs]
        self.given: dict[str, float] = {}  # the file's own pose, within the limits
        for joint in map(model.joint, skeleton.motors):
            angle = skeleton.pose.get(joint.name, self._rest[joint.qposadr])[0]
            angle = np.clip(angle, *joint.range) if joint.limited[0] else angle
            self.given[joint.name] = 0.0 if joint.name in axles else float(angle)

    def qpos(self, pose: dict[str, float]) -> np.ndarray:
        places = np.array([self._model.joint(name).qposadr[0] for name in pose])
        return self._linkages.move(self._rest, places, list(pose.values()))

    def height(self, angles: list[np.ndarray]) -> float:
        return -float(self._feet(angles)[:, 2].min())

    def has_usable_keyframe(self) -> bool:
        """One with straight knees, or with feet in the air, is no place to walk from."""
        angles = [limb.angles_in(self.given) for limb in self._limbs]
        zeros = [self._model.qpos0[limb.places] for limb in self._limbs]
        is_bent = all(np.abs(x - zero).max() > 0.2 for x, zero in zip(angles, zeros, strict=True))
        depths = -self._feet(angles)[:, 2]
        return self._has_keyframe and is_bent and bool(depths.min() > 0.9 * depths.max())

    def from_lengths(self, height: float | None) -> list[np.ndarray]:
        """With the feet level, and centred under the robot's mass."""
        limbs = self._limbs
        is_biped = len(limbs) == 2
        targets = np.array([_usual_place(limb, is_biped) for limb in limbs])
        targets[:, 2] = -height if height else targets[:, 2].max()
        forward = 1 if is_biped else -1
        angles = [
            limb.settle(target, np.array([forward, 0, 0] if limb.hangs else [0, 0, 1]))
            for limb, target in zip(limbs, targets, strict=True)
        ]
        data = mujoco.MjData(self._model)
        for _ in range(3):
            data.qpos = self.qpos(self.given | _by_name(limbs, angles))
            mujoco.mj_kinematics(self._model, data)
            mujoco.mj_comPos(self._model, data)
            targets[:, 0] += data.subtree_com[1, 0] - targets[:, 0].mean()
            angles = list(map(Limb.reach, limbs, targets, angles))
        return angles

    def at_height(self, angles: list[np.ndarray], height: float) -> list[np.ndarray]:
        targets = self._feet(angles)
        targets[:, 2] = -height
        return list(map(Limb.reach, self._limbs, targets, angles))

    def lifts(self, angles: list[np.ndarray], height: float) -> list[np.ndarray]:
        """The changes that raise each foot straight up."""
        targets = self._feet(angles) + np.array([0, 0, height])
        legs = zip(self._limbs, targets, angles, strict=True)
        return [limb.reach(target, start, levelling=0.4) - start for limb, target, start in legs]

    def with_room_to_lift(self, angles: list[np.ndarray], lift: float) -> list[np.ndarray] | None:
        """A taller pose, if joints' limits stop the lift in this one. The knees stay bent."""
        best = None
        most = self._least_rise(angles, lift)
        for height in self.height(angles) * _TALLER ** np.arange(1, 16):
            if most > 0.96 * lift:
                break
            if self.height(self.at_height(angles, _HEADROOM * height)) < 0.999 * _HEADROOM * height:
                break
            angles = self.at_height(angles, height)
            if (rise := self._least_rise(angles, lift)) > most + 0.01 * lift:
                best = angles
                most = rise
        return best

    def _least_rise(self, angles: list[np.ndarray], lift: float) -> float:
        return min(map(Limb.rise, self._limbs, angles, self.lifts(angles, lift)))

    def _feet(self, angles: list[np.ndarray]) -> np.ndarray:
        return np.array(list(map(Limb.foot, self._limbs, angles)))


def _usual_place(limb: Limb, is_biped: bool) -> np.ndarray:
    """For its foot, in a crouch."""
    span = limb.rest - limb.hip
    is_straight = np.linalg.norm(span) > 0.8 * limb.length
    if limb.hangs:
        return limb.hip + span * (1, 1, 0.96 if is_biped else 0.68 if is_straight else 1)
    # It sticks out, as an insect's does.
    out = span[:2] * (0.62 if is_straight else 1)
    return limb.hip + np.r_[out, min(span[2], -0.42 * limb.length)]


def _check_height(height: float, asked: float | None) -> None:
    if height <= 0:
        raise InputError(
            "The feet cannot reach below the base. Check that z is up, or give --feet."
        )
    if asked and abs(height / asked - 1) > 0.05:
        raise InputError(
            f"The legs cannot stand {asked:g} m high. Give a --height nearer {height:.2f}."
        )


def _by_name(limbs: list[Limb], angles: list[np.ndarray]) -> dict[str, float]:
    names = [name for limb in limbs for name in limb.leg.joints]
    return dict(zip(names, np.concatenate(angles).tolist(), strict=True))
