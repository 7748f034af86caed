"""The robot's forward kinematics, which a file's numbers are checked against."""

import functools

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.ground import FlatGround
from jaxrl_loco.physics.legged import spheres_of
from jaxrl_loco.physics.scene import FREE_BODY
from jaxrl_loco.robots.catalogue import limits_of, robot_spec
from jaxrl_loco.robots.linkages import pose_at_home
from jaxrl_loco.robots.robot import Robot

_SAMPLES = 32
_FLOOR = 0  # the first geom
_BY_THE_FEET = 0.15  # of a leg's length: a shape this low at home belongs with the feet


class Kinematics:
    """Positions are in the base's frame."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        spec = robot_spec(robot.model)
        FlatGround().add_to(spec)
        self._model = model = spec.compile()
        self._data = mujoco.MjData(model)
        try:
            self._joints = [model.joint(name).id for name in robot.joint_names]
        except KeyError:
            raise InputError(
                "cannot be read for a robot whose model lacks one of robot.joint_names. Mend those."
            ) from None
        self._data.qpos = pose_at_home(model, robot)
        self._bodies = [FREE_BODY, *np.unique(model.jnt_bodyid[self._joints])]
        self.body_names = [model.body(index).name for index in self._bodies]
        self.limits = limits_of(model.jnt_range[self._joints], model.jnt_limited[self._joints])
        self.leg_length = float(-self.geom_positions(np.array([robot.home]))[..., 2].min())

    def body_positions(self, angles: np.ndarray) -> np.ndarray:
        """[T, B, 3]: the base, and each body that a joint moves."""
        return np.array([self._posed(pose).xpos[self._bodies] for pose in angles])

    def geom_positions(self, angles: np.ndarray) -> np.ndarray:
        """[T, G, 3]"""
        return np.array([self._posed(pose).geom_xpos[_FLOOR + 1 :].copy() for pose in angles])

    def lowest_points(self, rows: np.ndarray) -> np.ndarray:
        """Returns [T, 2]: the world's height of the feet's lowest point, and of the rest's."""
        model = self._model
        feet = [geom for foot in self.robot.feet for geom in spheres_of(model, foot)]
        at_home = self._undersides(self._posed(np.array(self.robot.home)))
        is_high = at_home > at_home[feet].min(initial=np.inf) + _BY_THE_FEET * self.leg_length
        is_body = is_high & (model.geom_contype > 0)
        heights = (self._undersides(self._posed(row[7:], row[:7])) for row in rows)
        return np.array([(x[feet].min(initial=1e9), x[is_body].min(initial=1e9)) for x in heights])

    def feet_at_home(self) -> np.ndarray:
        """Returns [F, 3]."""
        places = self._posed(np.array(self.robot.home)).geom_xpos
        return np.array([places[spheres_of(self._model, x)].mean(axis=0) for x in self.robot.feet])

    def breadth_first(self) -> np.ndarray:
        """Each joint's place in Isaac Lab's order: by depth in the tree, and siblings by name."""
        chains = [self._chain(joint) for joint in self._joints]
        order = sorted(range(len(chains)), key=lambda index: (len(chains[index]), chains[index]))
        return np.argsort(order)

    def _chain(self, joint: int) -> list[str]:
        """The joints from the base down to this one."""
        model = self._model
        bodies = [model.jnt_bodyid[joint]]
        while bodies[-1] > FREE_BODY:
            bodies.append(model.body_parentid[bodies[-1]])
        above = [index for index in range(joint + 1) if model.jnt_bodyid[index] in bodies]
        return [model.joint(index).name for index in above]

    def _undersides(self, data: mujoco.MjData) -> np.ndarray:
        """Returns the height of each geom's lowest point, and NaN for the floor."""
        distance = functools.partial(mujoco.mj_geomDistance, self._model, data, _FLOOR)
        return np.array([np.nan, *(distance(x, 1e6, None) for x in range(1, self._model.ngeom))])

    def _posed(self, angles: np.ndarray, base: ArrayLike = (0, 0, 0, 1, 0, 0, 0)) -> mujoco.MjData:
        self._data.qpos[:7] = base
        self._data.qpos[self._model.jnt_qposadr[self._joints]] = angles
        mujoco.mj_kinematics(self._model, self._data)
        return self._data


def sampled(count: int) -> np.ndarray:
    """The indices of a few frames, from all along a clip."""
    return np.linspace(0, count - 1, min(count, _SAMPLES)).astype(int)
