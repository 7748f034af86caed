"""Forward kinematics of the legs, in JAX, so that a controller can carry them."""

import dataclasses
import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import block_diag

from jaxrl_loco.physics.legged import sole_places, spheres_of
from jaxrl_loco.physics.scene import FREE_BODY, at_home
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.robots.robot import Robot


class _Hinge(NamedTuple):
    """In the base's frame, at home. One with no axis does not turn."""

    joint: int = 0  # among the driven ones
    axis: np.ndarray = np.zeros(3)
    anchor: np.ndarray = np.zeros(3)


@dataclasses.dataclass(frozen=True)
class Legs:
    """Joints that are not driven count as staying at home."""

    robot: Robot

    def sole_points(self, joint_offsets: jax.Array) -> jax.Array:
        """[P, 3]: each foot sphere's centre in the base's frame, by a product of exponentials."""
        points, levels = self._at_home
        # All the points make one vector, since a CPU is slow at many cross products of size 3.
        flat = jnp.ravel(points)
        sines, versines = jnp.sin(joint_offsets), 1 - jnp.cos(joint_offsets)
        for joints, crossing, anchors in levels:
            across = jnp.dot(flat - anchors, crossing, precision="highest")
            inward = jnp.dot(across, crossing, precision="highest")
            flat = flat + sines[joints] * across + versines[joints] * inward
        return flat.reshape(-1, 3)

    @functools.cached_property
    def soles(self) -> np.ndarray:
        """[F, S]: each foot's places in `sole_points`."""
        model = robot_spec(self.robot.model).compile()
        return sole_places([len(spheres_of(model, foot)) for foot in self.robot.feet])

    @functools.cached_property
    def _at_home(self) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]]]:
        """The points, and every point's hinges, a level at a time from the foot up."""
        model = robot_spec(self.robot.model).compile()
        data = at_home(model, self.robot)
        origin = data.xpos[FREE_BODY]
        to_base = data.xmat[FREE_BODY].reshape(3, 3)
        driven = [model.joint(name).id for name in self.robot.only_driven().joint_names]

        def hinges_above(body: int) -> list[_Hinge]:
            own = [
                _Hinge(
                    driven.index(x), data.xaxis[x] @ to_base, (data.xanchor[x] - origin) @ to_base
                )
                for x in sorted(driven, reverse=True)
                if model.jnt_bodyid[x] == body
            ]
            return own + hinges_above(model.body_parentid[body]) if body else []

        spheres = [geom for foot in self.robot.feet for geom in spheres_of(model, foot)]
        chains = [hinges_above(model.geom_bodyid[geom]) for geom in spheres]
        levels = itertools.zip_longest(*chains, fillvalue=_Hinge())
        return (data.geom_xpos[spheres] - origin) @ to_base, list(map(_flattened, levels))


def _flattened(level: tuple[_Hinge, ...]) -> tuple[np.ndarray, ...]:
    """Return each coordinate's joint, the axes' cross-product matrix, and the anchors."""
    joints, axes, anchors = map(np.array, zip(*level, strict=True))
    crossing = block_diag(*np.cross(axes[:, None], np.eye(3)))
    return np.repeat(joints, 3), crossing, anchors.ravel()
