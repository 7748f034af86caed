from types import SimpleNamespace

import numpy as np
import pytest

from jaxrl_loco.tasks import rewards, terminations

SITUATION = SimpleNamespace(
    command=np.array([1.0, 0.0, 0.5]),
    base_vel=np.array([0.7, 0.4, 0.2]),
    gyro=np.array([0.3, 0.4, 0.1]),
    gravity=np.array([0.6, 0.0, -0.8]),
    base_height=0.2,
    standing_height=0.3,
    swing=np.array([0.0, 1.0]),
    foot_height=np.array([-0.01, 0.03]),
    foot_contact=np.array([True, True]),
    foot_vel=np.array([[0.1, 0.2, 9.0], [0.0, 0.0, 9.0]]),
    joint_pos=np.array([1.0, 2.0]),
    home=np.array([1.0, 0.0]),
    action_change=np.array([1.0, -2.0]),
    joint_torque=np.array([3.0, -4.0]),
)


@pytest.mark.parametrize(
    ("term", "params", "expected"),
    [
        (rewards.track_speed, {"width": 0.5}, 1 / np.e),
        (rewards.track_turn, {"width": 0.2}, np.e**-4),
        (rewards.foot_lift, {"height": 0.07, "width": 0.04}, (1 + 1 / np.e) / 2),
        (rewards.gait_contacts, {}, 0.5),
        (rewards.foot_slip, {}, 0.05),
        (rewards.tilt, {}, 0.36),
        (rewards.bounce, {}, 0.04),
        (rewards.wobble, {}, 0.25),
        (rewards.height_error, {}, 0.01),
        (rewards.pose_error, {}, 4),
        (rewards.action_rate, {}, 5),
        (rewards.torque, {}, 25),
        (terminations.tipped, {"angle": 0.6}, 1),
        (terminations.tipped, {"angle": 0.7}, 0),
        (terminations.sunk, {"share": 0.7}, 1),
        (terminations.sunk, {"share": 0.6}, 0),
    ],
)
def test_a_term_has_its_hand_calculated_value(term, params, expected):
    assert float(term(SITUATION, **params)) == pytest.approx(expected, rel=1e-5)
