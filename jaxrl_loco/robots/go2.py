"""The Unitree Go2, without meshes.

Masses, inertias, lengths and limits are Unitree's, by way of MuJoCo Menagerie (see NOTICE).
"""

import dataclasses

import mujoco

from jaxrl_loco.robots.parts import (
    MOTOR,
    SHELL,
    Inertial,
    Link,
    add_box,
    add_rubber_ball,
    new_robot,
)
from jaxrl_loco.robots.quadruped import LEGS, add_leg, trotting
from jaxrl_loco.robots.robot import Robot

_BASE = Inertial(
    6.921, (0.02111, 0, -5.37e-3), (0.02448, 0.09808, 0.107), (1.22e-4, 1.48e-3, -3.12e-5)
)
_HIP = Inertial(
    0.678, (-5.4e-3, 1.94e-3, -1.1e-4), (4.8e-4, 8.84e-4, 5.96e-4), (-3.01e-6, 1.11e-6, -1.42e-6)
)
_THIGH = Inertial(
    1.152, (-3.74e-3, -0.0223, -0.0327), (5.84e-3, 5.8e-3, 1.03e-3), (8.72e-5, -2.89e-4, 8.08e-4)
)
_CALF = Inertial(
    0.24135, (6.3e-3, -6.2e-4, -0.1414), (1.464e-3, 1.49e-3, 5.327e-5), (2.18e-7, 5.97e-6, 1.22e-5)
)


def go2() -> Robot:
    """The Go2's settings, for a trot."""
    robot = trotting("go2", home=(0.0, 0.85, -1.7) * 2 + (0.0, 0.95, -1.7) * 2, kp=40.0)
    return dataclasses.replace(robot, top_speed=(30.1, 30.1, 15.7) * 4)


def go2_spec() -> mujoco.MjSpec:
    spec, base = new_robot("go2", "base", _BASE, joint_friction=0.2)
    add_box(base, (0.14, 0.095, 0.057), (0, 0, 0), SHELL)
    add_box(base, (0.24, 0.047, 0.047), (0, 0, 0), SHELL)
    add_box(base, (0.045, 0.05, 0.045), (0.285, 0, 0.01), SHELL)
    base.add_geom(size=(0.04, 0, 0), pos=(0.293, 0, -0.06), rgba=MOTOR)  # the lidar
    hip = Link((0.1934, 0.0465, 0), "x", (-1.0472, 1.0472), 23.7, _HIP)
    calf = Link((0, 0, -0.213), "y", (-2.7227, -0.83776), 45.43, _CALF)
    for leg, (front, left) in LEGS.items():
        limits = (-1.5708, 3.4907) if front > 0 else (-0.5236, 4.5379)
        thigh = Link((0, 0.0955, 0), "y", limits, 23.7, _THIGH)
        body = add_leg(base, leg, hip, thigh, calf.on_side(left))
        add_rubber_ball(body, f"foot_{leg}", 0.022, (-0.002, 0, -0.213))
    return spec
