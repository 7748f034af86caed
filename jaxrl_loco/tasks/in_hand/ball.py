"""A ball for a fixed hand to hold."""

import mujoco
import numpy as np

from jaxrl_loco.config.schema import setting, settings

BALL = "ball"
PLACE = (0.0, 0.0, 0.35)  # m: where it rests in the world, clear of the floor

_SPOTS = (0.95, 0.95, 0.95, 1), (0.95, 0.8, 0.2, 1), (0.15, 0.35, 0.8, 1)


@settings
class Ball:
    radius: float = setting(0.04, "m.", above=0, at_most=1)
    mass: float = setting(0.05, "kg.", above=0)
    inertia: float | None = setting(
        None, "About any axis, kg m^2; None is a solid ball's.", above=0
    )
    place: tuple[float, float, float] = setting(
        (-0.01, -0.01, 0.13), "Rest position at the home pose, in the hand model's frame, m."
    )

    def with_hand(self, hand: mujoco.MjSpec) -> mujoco.MjSpec:
        """Make a spec whose first body is the ball, with the hand under it."""
        spec = mujoco.MjSpec()
        spec.modelname = hand.modelname
        spec.compiler.degree = False
        body = spec.worldbody.add_body(name=BALL, pos=PLACE, mass=self.mass)
        inertia = self.inertia or 0.4 * self.mass * self.radius**2
        body.inertia = [inertia] * 3
        body.ipos = (0, 0, 0)
        body.explicitinertial = True
        body.add_freejoint()
        body.add_geom(
            name=BALL,
            size=(self.radius, 0, 0),
            condim=6,
            friction=(2.0, 0.05, 0.01),
            rgba=(0.85, 0.25, 0.2, 1),
        )
        spec.attach(hand, "hand/", frame=spec.worldbody.add_frame(pos=body.pos - self.place))
        for element in (*spec.bodies, *spec.joints, *spec.geoms):
            element.name = element.name.removeprefix("hand/")
        return spec


def add_spots(spec: mujoco.MjSpec) -> None:
    """Mark the ball, so that a viewer shows it turning."""
    radius = spec.geom(BALL).size[0]
    for axis, colour in zip(np.eye(3), _SPOTS, strict=True):
        for side in (-1, 1):
            spec.body(BALL).add_geom(
                size=(0.5 * radius, 0, 0), pos=0.54 * radius * side * axis, rgba=colour,
                contype=0, conaffinity=0,
            )  # fmt: skip
