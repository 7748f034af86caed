"""The built-in objects. Each adds a geom to a body, or to the ground."""

import mujoco

from jaxrl_loco.config.schema import built_in

_COLOUR = (0.85, 0.55, 0.2, 1)


@built_in
def box(
    body: mujoco.MjsBody, size: tuple[float, ...], mass: float = 1.0, friction: float = 0.6
) -> None:
    """`size` is its length, width and height, m."""
    _add(body, mujoco.mjtGeom.mjGEOM_BOX, [side / 2 for side in size], mass, friction)


@built_in
def ball(
    body: mujoco.MjsBody, radius: float = 0.1, mass: float = 0.4, friction: float = 0.6
) -> None:
    _add(body, mujoco.mjtGeom.mjGEOM_SPHERE, [radius, 0, 0], mass, friction)


def _add(
    body: mujoco.MjsBody, shape: mujoco.mjtGeom, size: list[float], mass: float, friction: float
) -> None:
    geom = body.add_geom(type=shape, size=size, mass=mass, rgba=_COLOUR)
    geom.friction[0] = friction
    # Its friction then holds against the floor's, and a foot's against its own.
    geom.priority = 1
