"""The robot's forward kinematics, which a file's numbers are checked against."""

import functools

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.forward import Placed, place_bodies, underside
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
    """Positions are in the base's frame, unless they come from whole rows."""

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
                "cannot be read for a robot whose model lacks one of robot.joint_names. Fix those."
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

    def placed(self, rows: np.ndarray) -> dict[int, Placed]:
        """Returns each body's poses in the world, by its index, for rows [T, 7 + J]."""
        home = np.array(self.robot.home)
        axes = Rotation.from_quat(rows[:, 3:7], scalar_first=True).as_matrix()
        travel = dict(zip(self._joints, (rows[:, 7:] - home).T, strict=True))
        return place_bodies(self._model, self._posed(home), Placed(rows[:, :3], axes), travel)

    def body(self, placed: dict[int, Placed], name: str) -> Placed:
        return placed[self._model.body(name).id]

    def sole_heights(self, placed: dict[int, Placed]) -> np.ndarray:
        """Returns [T, F]: of each foot's lowest point."""
        return np.transpose([self._lowest(placed, sole) for sole in self._soles])

    def foot_positions(self, placed: dict[int, Placed]) -> np.ndarray:
        """Returns [T, F, 3]: the middle of each foot's spheres."""
        model = self._model
        middles = [
            placed[model.geom_bodyid[sole[0]]].at(model.geom_pos[sole].mean(axis=0))
            for sole in self._soles
        ]
        return np.stack(middles, axis=1)

    def body_height(self, placed: dict[int, Placed]) -> np.ndarray:
        """Returns [T]: of the lowest point of all but the feet."""
        return self._lowest(placed, self._upper_geoms)

    def lowest_points(self, rows: np.ndarray) -> np.ndarray:
        """Returns [T]: the height of the robot's lowest point."""
        feet = [geom for sole in self._soles for geom in sole]
        return self._lowest(self.placed(rows), [*feet, *self._upper_geoms])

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

    @functools.cached_property
    def _soles(self) -> list[list[int]]:
        return [spheres_of(self._model, foot) for foot in self.robot.feet]

    @functools.cached_property
    def _upper_geoms(self) -> list[int]:
        model = self._model
        at_home = self.placed(np.array([[0, 0, 0, 1, 0, 0, 0, *self.robot.home]], float))
        feet = self._lowest(at_home, [geom for sole in self._soles for geom in sole])
        solid = [
            x
            for x in range(model.ngeom)
            if model.geom_contype[x] and model.geom_bodyid[x] in at_home
        ]
        above = feet + _BY_THE_FEET * self.leg_length
        return [geom for geom in solid if underside(model, at_home, geom) > above]

    def _lowest(self, placed: dict[int, Placed], geoms: list[int]) -> np.ndarray:
        none = np.full(len(placed[FREE_BODY].pos), 1e9)
        return np.min([none, *(underside(self._model, placed, geom) for geom in geoms)], axis=0)

    def _posed(self, angles: np.ndarray) -> mujoco.MjData:
        self._data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        self._data.qpos[self._model.jnt_qposadr[self._joints]] = angles
        mujoco.mj_kinematics(self._model, self._data)
        return self._data


def sampled(count: int) -> np.ndarray:
    """The indices of a few frames, from all along a clip."""
    return np.linspace(0, count - 1, min(count, _SAMPLES)).astype(int)
