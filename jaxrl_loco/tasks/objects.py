"""The built-in objects. Each adds a geom to a body, or to the ground."""

import mujoco

from jaxrl_loco.config.schema import built_in

_COLOUR = (0.85, 0.55, 0.2, 1)


@built_in
def box(
    body: mujoco.MjsBody, size: tuple[float, ...], mass: float = 1.0, friction: float | None = None
) -> None:
    """`size` is its length, width and height, m."""
    _add(body, mujoco.mjtGeom.mjGEOM_BOX, [side / 2 for side in size], mass, friction)


@built_in
def ball(
    body: mujoco.MjsBody, radius: float = 0.1, mass: float = 0.4, friction: float | None = None
) -> None:
    _add(body, mujoco.mjtGeom.mjGEOM_SPHERE, [radius, 0, 0], mass, friction)


def _add(
    body: mujoco.MjsBody,
    shape: mujoco.mjtGeom,
    size: list[float],
    mass: float,
    friction: float | None,
) -> None:
    geom = body.add_geom(type=shape, size=size, mass=mass, rgba=_COLOUR)
    if friction is not None:  # Without priority, the larger of two geoms' frictions would hold.
        geom.friction[0] = friction
        geom.priority = 1
