"""A fixed hand, and the ball that it holds."""

from collections.abc import Callable, Collection

import mujoco

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.shapes import BOX, add_round_twins
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.in_hand.ball import BALL, Ball, add_spots

_BALL = 1  # its bit of MuJoCo's contact masks; each finger has one of the next


class HandScene(Scene):
    def __init__(
        self,
        robot: Robot,
        physics: Physics,
        ball: Ball,
        requests: Collection[str] = (),
        add_objects: Callable[[mujoco.MjSpec], None] = lambda spec: None,
    ) -> None:
        self._ball = ball
        super().__init__(robot, physics, None, requests, add_objects)

    def assemble(self, robot: Robot) -> mujoco.MjSpec:
        hand = robot_spec(robot.model)
        if hand.joints[0].type == mujoco.mjtJoint.mjJNT_FREE:
            raise InputError("This task is for a hand that is fixed in place. Set robot=allegro().")
        return self._ball.with_hand(hand)

    def choose_contacts(self, spec: mujoco.MjSpec, robot: Robot, physics: Physics) -> list[str]:
        fingers_collide = physics.contacts == "all" or bool(physics.self_collision)
        for geom in spec.geoms:
            if geom.name == BALL:
                geom.conaffinity = 0
            else:
                geom.contype, geom.conaffinity = _masks(geom.parent, fingers_collide)
        if physics.round_boxes:
            boxes = [geom for geom in spec.geoms if geom.type == BOX and geom.contype]
            for twin in add_round_twins(spec, boxes):
                twin.conaffinity &= ~_BALL
            for box in boxes:
                box.contype = 0
                box.conaffinity = _BALL
        return [BALL]

    def decorate(self, spec: mujoco.MjSpec) -> None:
        add_spots(spec)


def _masks(body: mujoco.MjsBody, fingers_collide: bool) -> tuple[int, int]:
    """Every part touches the ball. Past their first links, fingers may touch one another too."""
    chain = [body]
    while chain[-1].parent.name != "world":
        chain.append(chain[-1].parent)
    if not fingers_collide or len(chain) < 3:
        return 0, _BALL
    own = 2 << [finger.name for finger in chain[-1].bodies].index(chain[-2].name)
    return own, own - 1
