"""One leg's forward and inverse kinematics."""

import mujoco
import numpy as np
from scipy.optimize import least_squares

from jaxrl_loco.importing.legs import Leg, rest_pose
from jaxrl_loco.importing.skeleton import Skeleton
from jaxrl_loco.physics.legged import spheres_of
from jaxrl_loco.robots.linkages import Linkages

_MARGIN = 0.08  # of a joint's range, kept clear at each end
_STARTS = 6


class Limb:
    """One leg's kinematics, in the base's frame, with every other joint at rest."""

    def __init__(self, model: mujoco.MjModel, skeleton: Skeleton, leg: Leg) -> None:
        self.leg = leg
        self._model = model
        self._data = mujoco.MjData(model)
        self._linkages = Linkages(model, skeleton.motors)
        self._rest_qpos = rest_pose(model, skeleton)
        self._chain = [model.joint(name).id for name in leg.chain]
        self._is_linked = not set(self._chain).isdisjoint(self._linkages.passive)
        joints = [model.joint(name).id for name in leg.joints]
        self.places = model.jnt_qposadr[joints]
        self._spheres = spheres_of(model, leg.foot.name)
        self.zero = self._rest_qpos[self.places]
        unlimited = self.zero[:, None] + (-3, 3)
        low, high = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], unlimited).T
        margin = np.minimum(_MARGIN * (high - low), 0.15)
        self.bounds = low + margin, high - margin

        self.rest = self.foot(self.zero)
        anchors = self._data.xanchor[self._chain]
        self.hip = anchors[0].copy()
        self.length = float(np.linalg.norm(np.diff([*anchors, self.rest], axis=0), axis=1).sum())
        self.hangs = self.hip[2] - self.rest[2] > 0.7 * np.linalg.norm(self.rest - self.hip)

    def angles_in(self, pose: dict[str, float]) -> np.ndarray:
        return np.array([pose[name] for name in self.leg.joints])

    def foot(self, angles: np.ndarray) -> np.ndarray:
        """The middle of its underside."""
        if self._is_linked:
            self._data.qpos = self._linkages.move(self._rest_qpos, self.places, angles)
        else:
            self._data.qpos[self.places] = angles
        mujoco.mj_kinematics(self._model, self._data)
        radius = self._model.geom_size[self._spheres[0], 0]
        return self._data.geom_xpos[self._spheres].mean(axis=0) - (0, 0, radius)

    def sole_tilt(self, angles: np.ndarray) -> float:
        self.foot(angles)
        return float(np.arccos(np.clip(self._sole_axes()[2, 2], -1, 1)))

    def rise(self, angles: np.ndarray, change: np.ndarray) -> float:
        return float(self.foot(angles + change)[2] - self.foot(angles)[2])

    def vertical_levers(self, angles: np.ndarray) -> np.ndarray:
        """The foot's rise for a radian of each joint."""
        return np.array([self.rise(angles, 1e-4 * step) for step in np.eye(len(angles))]) / 1e-4

    def reach(self, target: np.ndarray, start: np.ndarray, levelling: float = 1.0) -> np.ndarray:
        """The angles near `start` that put the foot nearest the target, with any sole level."""

        def misses(angles: np.ndarray) -> np.ndarray:
            miss = (self.foot(angles) - target) / self.length * (1, 1, 3)
            axes = self._sole_axes()
            gap = self._linkages.gap(self._data.qpos) / self.length if self._is_linked else 0
            turn = np.r_[levelling * (axes[:, 2] - (0, 0, 1)), 0.3 * axes[1, 0]]
            return np.r_[miss, turn, 10 * gap, 0.003 * (angles - start)]

        start = np.clip(start, *self.bounds)
        return least_squares(misses, start, bounds=self.bounds, ftol=1e-6, max_nfev=60).x

    def settle(self, target: np.ndarray, knee_direction: np.ndarray) -> np.ndarray:
        """Of the ways to reach a target, the plainest, with the knee pointing the usual way."""

        def awkwardness(angles: np.ndarray) -> float:
            miss = np.linalg.norm(self.foot(angles) - target) / self.length
            bulge = self._data.xanchor[self._chain].mean(axis=0) @ knee_direction / self.length
            return float(30 * miss + 0.1 * np.square(angles - self.zero).sum() - bulge)

        count = 1 if self._is_linked else _STARTS  # Each step of a linkage is a search of its own.
        nudges = np.random.default_rng(0).uniform(-0.8, 0.8, (count, len(self.zero)))
        starts = [np.mean(self.bounds, axis=0), *(self.zero + nudges), *(self.zero - nudges)]
        return min((self.reach(target, start) for start in starts), key=awkwardness)

    def _sole_axes(self) -> np.ndarray:
        sole = self.leg.foot.sole
        return (
            np.eye(3) if sole is None else self._data.body(self.leg.body).xmat.reshape(3, 3) @ sole
        )
