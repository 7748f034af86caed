"""The guesses, held to the physics of the finished scene."""

import copy
import dataclasses
import functools

import mujoco
import numpy as np

from jaxrl_loco.importing.legs import Leg
from jaxrl_loco.importing.reading import LIKE_DEGREES
from jaxrl_loco.physics.legged import spheres_of, touching_links
from jaxrl_loco.robots.linkages import Linkages, joints_above
from jaxrl_loco.robots.robot import Robot

_LEAST_LIFT = 0.75  # of what was asked
_MOST_TILT = np.radians(3)
_UNPAIRED = 0.05  # of the height, between a foot and the reflection of its twin
_MOST_GAP = 0.002  # m or rad, in a linkage
_STRIDE = 0.3  # rad from home: about what a gait uses
_POSES = 60


@dataclasses.dataclass(frozen=True)
class Check:
    holds: bool
    text: str  # what was measured, and the fix if it does not hold


class Checker:
    def __init__(self, model: mujoco.MjModel, robot: Robot, legs: list[Leg]) -> None:
        self._model = model
        self._data = mujoco.MjData(model)
        self._robot = robot
        self._legs = legs
        self._linkages = Linkages(model, robot.joint_names)
        self._places = np.array([model.joint(name).qposadr[0] for name in robot.joint_names])
        self._home = self._feet(0)
        self._leg_of = {
            body: index
            for index, leg in enumerate(legs)
            for body in range(2, model.nbody)
            if model.joint(leg.chain[0]).id in joints_above(model, body)
        }

    def lift(self, height: float) -> Check:
        lifted = self._feet(np.array(self._robot.lift))
        rises = [up[:, 2].min() - x[:, 2].min() for up, x in zip(lifted, self._home, strict=True)]
        if min(rises) > _LEAST_LIFT * height:
            return Check(True, f"lift raises each foot by {1000 * min(rises):.0f} mm or more.")
        return Check(
            False,
            f"lift moves {self._robot.feet[np.argmin(rises)]} by {1000 * min(rises):.0f} mm, not "
            f"{1000 * height:.0f}. Check its joints' limits, or give another --height or --feet.",
        )

    def soles(self) -> Check:
        """Each is level, and all are on one floor."""
        tilts = [_tilt(spheres) for spheres in self._home]
        gaps = [spheres[:, 2].min() for spheres in self._home]
        if max(tilts) > _MOST_TILT:
            problem = f"{self._robot.feet[np.argmax(tilts)]} leans by {np.degrees(max(tilts)):.0f}°"
        elif max(gaps) > 0.02 * self._model.key_qpos[0, 2]:
            problem = f"{self._robot.feet[np.argmax(gaps)]} is {1000 * max(gaps):.0f} mm in the air"
        else:
            return Check(True, "Each foot is flat on the floor at home.")
        return Check(False, f"{problem} at home. Give another --height or --feet, or edit home.")

    def pairs(self) -> Check:
        places = np.array([spheres.mean(axis=0) for spheres in self._home])
        left = places[["_L" in name for name in self._robot.feet]]
        right = places[["_R" in name for name in self._robot.feet]] * (1, -1, 1)
        kinds = {(leg.foot.sole is None, leg.foot.axle is None) for leg in self._legs}
        if len(left) != len(right):
            problem = f"It has {len(left)} left feet and {len(right)} right"
        elif (gap := np.abs(left - right).max()) > _UNPAIRED * self._model.key_qpos[0, 2]:
            problem = f"A left foot is {1000 * gap:.0f} mm from the mirror image of its twin"
        elif len(kinds) > 1:
            problem = "Its feet are of different kinds"
        else:
            return Check(True, "Left and right feet are paired.")
        return Check(False, f"{problem}. Check the picture, and give --forward or --feet.")

    def overlaps(self, pairs: list[tuple[str, str]]) -> Check:
        """Makers' shapes often overlap along one limb, or with the trunk, but a foot's never do."""
        feet = {leg.body for leg in self._legs}
        for first, second in pairs:
            limbs = [self._leg_of.get(self._model.body(name).id) for name in (first, second)]
            if limbs[0] != limbs[1] and (None not in limbs or {first, second} & feet):
                fix = "Give another --height, or edit home."
                return Check(False, f"{first} and {second} overlap at home. {fix}")
        named = "; ".join(" and ".join(pair) for pair in pairs)
        others = f" These links do, and so never collide: {named}." if pairs else ""
        return Check(True, f"No legs overlap at home.{others}")

    def linkages(self) -> list[Check]:
        if not self._linkages.passive:
            return []
        gaps = []
        for change in (0, np.array(self._robot.lift)):
            self._feet(change)
            gaps.append(self._linkages.gap(self._data.qpos))
        if max(gaps) < _MOST_GAP:
            return [Check(True, "Its linkages close, at home and with the feet lifted.")]
        fix = "Give the file a keyframe named home, in which they are closed."
        return [Check(False, f"A linkage is open by {max(gaps):.3f} m or rad. {fix}")]

    def limits(self) -> list[Check]:
        joints = [self._model.joint(name) for leg in self._legs for name in leg.joints]
        low, high = LIKE_DEGREES
        wide = ", ".join(x.name for x in joints if low <= np.abs(x.range).max() <= high)
        text = f"The limits of {wide} look like degrees. Give radians."
        return [Check(False, text)] if wide else []

    def idle_motors(self) -> list[Check]:
        """A URDF cannot close a loop, so its rods and gears dangle."""
        held = set(self._robot.joint_names) - set(self._robot.only_driven().joint_names)
        idle = [name for name in sorted(held) if self._model.joint(name).bodyid[0] in self._leg_of]
        text = (
            f"{len(idle)} motors on the legs move no foot, such as {', '.join(idle[:2])}. If they "
            "are of a linkage, import an MJCF file that closes it, or the wrong joints are driven."
        )
        return [Check(False, text)] if idle else []

    def legs_meet(self, within: float = _STRIDE) -> bool:
        """Whether two legs touch in some pose within their limits, and this far from home."""
        model = self._model
        robot = self._robot
        joints = [model.joint(name).id for name in robot.joint_names]
        limits = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], (-9, 9))
        reach = within * np.isin(robot.joint_names, [x for leg in self._legs for x in leg.joints])
        low, high = np.clip([robot.home - reach, robot.home + reach], *limits.T) - robot.home
        # Half are at the corners of the range, where limbs are likeliest to meet.
        shares = np.random.default_rng(0).uniform(size=(_POSES, len(joints)))
        for share in (*shares.round(), *shares):
            self._feet(low + share * (high - low))
            for pair in touching_links(model, self._data):
                if len({self._leg_of.get(body) for body in pair} - {None}) == 2:
                    return True
        return False

    def _feet(self, change: np.ndarray | float) -> list[np.ndarray]:
        """The bottom of each foot's spheres, with this change from home."""
        model = self._model
        angles = np.add(self._robot.home, change)
        self._data.qpos = self._linkages.move(model.key_qpos[0], self._places, angles)
        mujoco.mj_kinematics(model, self._data)
        bottoms = self._data.geom_xpos - model.geom_size[:, :1] * (0, 0, 1)
        return [bottoms[spheres] for spheres in self._spheres]

    @functools.cached_property
    def _spheres(self) -> list[list[int]]:
        return [spheres_of(self._model, foot) for foot in self._robot.feet]


def sag(model: mujoco.MjModel, legs: list[Leg]) -> float:
    """The share of its height that a scene's robot loses, held at home for two seconds.

    It is 1 unless it ends upright, on all its feet and nothing else. No biped balances with its
    joints held, so a biped's base is steadied.
    """
    model = copy.copy(model)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    if len(legs) == 2:
        model.dof_armature[[0, 1, 3, 4, 5]] = 1e6
    mujoco.mj_step(model, data, nstep=round(2 / model.opt.timestep))
    pressed = data.contact.geom[data.contact.dist < 0]
    grounded = set(pressed[(pressed == model.geom("floor").id).any(axis=1)].ravel().tolist())
    feet = [set(spheres_of(model, leg.foot.name)) for leg in legs]
    is_on_feet = all(foot & grounded for foot in feet) and len(grounded.difference(*feet)) == 1
    is_upright = data.xmat[1, 8] > 0.95 and not data.warning.number.any()
    return float(1 - data.qpos[2] / model.key_qpos[0, 2]) if is_upright and is_on_feet else 1.0


def _tilt(corners: np.ndarray) -> float:
    if len(corners) == 1:
        return 0.0
    normal = np.cross(corners[2] - corners[0], corners[1] - corners[0])
    return float(np.arctan2(np.linalg.norm(normal[:2]), abs(normal[2])))
