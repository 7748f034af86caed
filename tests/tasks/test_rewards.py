import numpy as np
import pytest

from jaxrl_loco import Bodies, Reference, Situation
from jaxrl_loco.mdp.views import view_of
from jaxrl_loco.tasks import commands, metrics, rewards, terminations

SITUATION = view_of(
    Situation,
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
    joint_names=("hip", "knee"),
    joint_vel=np.array([2.0, 21.5]),
    joint_acc=np.array([1.0, 3.0]),
    joint_limits=np.array([[-2.0, 2.0], [0.0, 2.0]]),
    torque_limits=np.array([[-4.0, 4.0], [-4.0, 4.0]]),
    last_action=np.array([1.0, 0.0]),
    previous_actions=np.array([[0.0, 2.0], [1.0, 1.0]]),
    touchdown=np.array([False, True]),
    air_time=np.array([0.0, 0.5]),
    base_pos=np.array([1.0, 2.0, 0.2]),
    base_quat=np.sqrt([0.5, 0, 0, 0.5]),
    heading=np.pi / 2,
    body_names=("trunk", "shin"),
    _requested={
        "foot_force": np.array([[0.0, 0, 130], [30, 40, 0]]),
        "self_contacts": 2.0,
        "force trunk": np.array([[0.0, 0, 2], [0, 0, 0]]),
        "force shin": np.array([[0.0, 0, 0], [0, 0, 130]]),
    },
    bodies=Bodies(
        np.array([[0.06, 0.06, -0.06]]),
        np.array([[np.cos(0.1), np.sin(0.1), 0, 0]]),
        np.ones((1, 3)),
    ),
    reference=Reference(
        gyro=np.array([0.3, 0.4, 1.0]),
        gravity=np.array([0, 0, -1.0]),
        joint_pos=np.array([1.3, 2.0]),
        joint_vel=np.array([4.0, 19.5]),
        base_pos=np.zeros(3),
        base_vel=np.array([0.5, 0.2, 0.0]),
        foot_height=np.array([0.02, 0.0]),
        bodies=Bodies(np.zeros((1, 3)), np.array([[1.0, 0, 0, 0]]), np.full((1, 3), 0.2)),
    ),
)


@pytest.mark.parametrize(
    ("term", "params", "expected"),
    [
        (rewards.track_speed, {"width": 0.5}, 1 / np.e),
        (rewards.track_turn, {"width": 0.2}, np.e**-4),
        (rewards.foot_lift, {"height": 0.07, "width": 0.04}, (1 + 1 / np.e) / 2),
        (rewards.progress, {}, 0.7),
        (rewards.progress, {"least_speed": 3.0}, 0.9),
        (metrics.standing, {"angle": 0.7, "share": 0.6}, 1),
        (metrics.standing, {"angle": 0.6, "share": 0.6}, 0),
        (metrics.standing, {"angle": 0.7, "share": 0.7}, 0),
        (rewards.gait_contacts, {}, 0.5),
        (rewards.foot_slip, {}, 0.05),
        (rewards.tilt, {}, 0.36),
        (rewards.bounce, {}, 0.04),
        (rewards.wobble, {}, 0.25),
        (rewards.height_error, {}, 0.01),
        (rewards.pose_error, {}, 4),
        (rewards.action_rate, {}, 5),
        (rewards.torque, {}, 25),
        (rewards.torque, {"joints": "kn*"}, 16),
        (rewards.pose_error, {"joints": ("hip",)}, 0),
        (rewards.action_acceleration, {}, 2**2 + 3**2),
        (rewards.joint_speed, {"joints": "hip"}, 4),
        (rewards.joint_acceleration, {}, 10),
        (rewards.power, {}, 6),
        (rewards.joint_limits, {"soft": 0.8}, 0.2),
        (rewards.torque_limits, {"soft": 0.5}, 1 + 2),
        (rewards.speed_limits, {"limit": 1.5}, 0.5 + 1),
        (rewards.upright, {"width": 0.4**0.5}, 1 / np.e),
        (rewards.posture, {"moving": 1.0}, np.e**-2),
        (rewards.stand_still, {}, 0),
        (rewards.air_time, {"least": 0.2}, 0.3),
        (rewards.foot_clearance, {"height": 0.09}, 0.1 * 0.05**0.5),
        (rewards.hard_landing, {}, 50),
        (rewards.foot_force, {"limit": 40}, 90 + 10),
        (rewards.stumble, {}, 1),
        (rewards.collision, {"bodies": "*"}, 1),
        (rewards.self_collision, {}, 2),
        (rewards.match_joint_pos, {}, np.e**-2),
        (rewards.match_joint_vel, {}, 1 / np.e),
        (rewards.match_body_pos, {}, 1 / np.e),
        (rewards.match_body_quat, {"width": 0.2}, np.exp(-1 / 3)),
        (rewards.match_body_vel, {}, np.e**-4),
        (rewards.match_base_pos, {"width": 1.68**0.5}, 1 / np.e),
        (rewards.match_base_vel, {}, 1 / np.e),
        (rewards.match_gyro, {}, np.exp(-1 / 3)),
        (rewards.match_foot_height, {}, 1 / np.e),
        (terminations.touching, {"bodies": "trunk"}, 1),
        (terminations.touching, {"bodies": "shin"}, 0),
        (terminations.touching, {}, 1),
        (terminations.tipped, {"angle": 0.6}, 1),
        (terminations.tipped, {"angle": 0.7}, 0),
        (terminations.sunk, {"share": 0.7}, 1),
        (terminations.sunk, {"share": 0.6}, 0),
    ],
)
def test_a_term_has_its_hand_calculated_value(term, params, expected):
    assert float(term(SITUATION, **params)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("clip", "feet", "expected"),
    [
        ((0.1, 0.0), (0.0, 0.05), 0),  # The wrong foot is up.
        ((0.1, 0.0), (0.003, 0.0), 0.05),
        ((0.1, 0.0), (0.2, -0.01), 1),
        ((0.05, 0.015), (0.05, 0.05), 0.5),
    ],
)
def test_a_clips_step_is_rewarded_from_its_first_millimetres(clip, feet, expected):
    reference = SITUATION.reference.replace(foot_height=np.array(clip))
    stepping = SITUATION.replace(reference=reference, foot_height=np.array(feet))
    assert rewards.match_foot_lift(stepping) == pytest.approx(expected)


def test_progress_can_fall_more_steeply_past_the_command():
    too_fast = SITUATION.replace(base_vel=np.array([1.2, 0, 0]))
    assert rewards.progress(too_fast, overshoot=3) == pytest.approx(0.4)


def test_a_step_in_the_scan_relaxes_the_gate():
    level, step = (SITUATION.replace(height_scan=np.array([0.3, x])) for x in (0.28, 0.2))
    assert (rewards.by_ground(level), rewards.by_ground(step, rough=0.5)) == (1, 0.5)


@pytest.mark.parametrize(("arms", "expected"), [((0.2, -0.2), 0), ((-0.2, 0.2), 2 * 0.4**2)])
def test_an_arm_should_swing_back_as_its_leg_swings_forward(arms, expected):
    names = ("left_leg", "right_leg", "left_arm", "right_arm")
    pose = np.array([-0.5, 0.3, *arms])
    striding = SITUATION.replace(joint_names=names, joint_pos=pose, home=np.zeros(4))
    assert rewards.arm_swing(striding, "*_arm", "*_leg", 0.5) == pytest.approx(expected)


def test_a_robot_told_to_stand_is_held_to_home():
    standing = SITUATION.replace(moving=np.array(False))
    assert (rewards.stand_still(standing), rewards.air_time(standing)) == (2, 0)
    assert rewards.posture(standing, standing=2.0) == pytest.approx(np.exp(-0.5))


def test_a_swings_peak_is_judged_as_it_lands_and_then_forgotten():
    cost, peaks = rewards.swing_height(SITUATION, np.array([0.0, 0.04]), height=0.08)
    assert cost == pytest.approx(0.25) and not peaks.any()


def test_commands_are_seen_from_a_robot_that_faces_along_y():
    np.testing.assert_allclose(commands.seen_from_base(SITUATION, np.array([0.0, 5])), [3, 1], 1e-5)
    assert commands.heading_error(SITUATION, np.array([-3.0])) == pytest.approx(1.5 * np.pi - 3)
    assert commands.one_hot(SITUATION, np.array([1.7]), choices=3).tolist() == [0, 1, 0]
