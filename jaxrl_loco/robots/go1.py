"""The Unitree Go1, without meshes.

Masses, inertias, lengths and limits are Unitree's, by way of MuJoCo Menagerie (see NOTICE).
"""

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

_TRUNK = Inertial(
    5.204, (0.0223, 0.002, -0.0005), (0.016813, 0.06301, 0.071655), (-2.297e-4, -2.946e-4, -4.19e-5)
)
_HIP = Inertial(
    0.68,
    (-0.004917, -0.007626, -8.865e-5),
    (3.9938e-4, 7.3342e-4, 4.6842e-4),
    (-1.459e-5, 1.246e-6, 1.575e-6),
)
_THIGH = Inertial(
    1.009,
    (-0.003047, -0.019315, -0.0305),
    (4.5988e-3, 4.6892e-3, 8.1745e-4),
    (6.137e-5, -2.2753e-4, 6.1081e-4),
)
_CALF = Inertial(
    0.195862,
    (0.004299, 0.000977, -0.146197),
    (1.4845e-3, 1.4976e-3, 3.6068e-5),
    (-6.186e-7, -1.772e-5, -3.566e-6),
)


def go1() -> Robot:
    """The Go1's settings, for a trot."""
    return trotting("go1", home=(0.0, 0.9, -1.8) * 2 + (0.0, 1.0, -1.8) * 2, kp=35.0)


def go1_spec() -> mujoco.MjSpec:
    spec, trunk = new_robot("go1", "trunk", _TRUNK, joint_friction=0.2)
    add_box(trunk, (0.13, 0.095, 0.057), (0, 0, 0), SHELL)
    add_box(trunk, (0.23, 0.04, 0.045), (0, 0, 0), MOTOR)
    add_box(trunk, (0.02, 0.06, 0.055), (0.25, 0, 0), SHELL)
    hip = Link((0.1881, 0.04675, 0), "x", (-0.863, 0.863), 23.7, _HIP)
    thigh = Link((0, 0.08, 0), "y", (-0.686, 4.501), 23.7, _THIGH)
    calf = Link((0, 0, -0.213), "y", (-2.818, -0.888), 35.55, _CALF)  # The same on both sides.
    for leg in LEGS:
        body = add_leg(trunk, leg, hip, thigh, calf)
        foot = add_rubber_ball(body, f"foot_{leg}", 0.023, (0, 0, -0.213))
        foot.solimp[:3] = (0.015, 1.0, 0.023)  # It stiffens as it is pressed.
    return spec
