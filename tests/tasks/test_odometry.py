"""The legs' kinematics, and what a controller can tell of its own motion by them."""

from types import SimpleNamespace

import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxrl_loco import Senses, g1, go2
from jaxrl_loco.mdp import estimation
from jaxrl_loco.mdp.kinematics import Legs
from jaxrl_loco.mdp.views import view_of
from jaxrl_loco.physics.legged import spheres_of
from jaxrl_loco.physics.scene import at_home
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.tasks import observations

DT = 0.02


@pytest.mark.parametrize("robot", [go2(), g1()], ids=["go2", "g1"])
def test_the_soles_are_where_mujoco_puts_them(robot):
    model = robot_spec(robot.model).compile()
    data = at_home(model, robot)
    names = robot.only_driven().joint_names
    offsets = np.random.default_rng(0).uniform(-1, 1, len(names))
    data.qpos[:7] = (0, 0, 0, 1, 0, 0, 0)
    for name, offset in zip(names, offsets, strict=True):
        data.joint(name).qpos += offset
    mujoco.mj_kinematics(model, data)
    expected = data.geom_xpos[[x for foot in robot.feet for x in spheres_of(model, foot)]]
    np.testing.assert_allclose(Legs(robot).sole_points(jnp.asarray(offsets)), expected, atol=1e-5)


def standing_on(points, **readings):
    legs = SimpleNamespace(sole_points=lambda _: jnp.array(points))
    level = {"joint_pos": 0, "home": 0, "gravity": np.array([0, 0, -1.0]), "gyro": np.zeros(3)}
    return view_of(Senses, control_dt=DT, **level | {"_legs": legs} | readings)


def test_odometry_goes_by_the_lower_foot_and_allows_for_turning():
    before = np.array([[0.21, 0, -0.3], [-0.3, 0, -0.2]])
    now = [[0.2, 0, -0.3], [-0.2, 0, -0.2]]
    s = standing_on(now, gyro=np.array([0, 0, 1.0]))
    velocity, state = observations.leg_odometry(s, before)
    assert velocity == pytest.approx([0.5, -0.2, 0], abs=1e-4)
    np.testing.assert_allclose(state, now, atol=1e-6)


def test_odometry_starts_at_rest():
    velocity, _ = observations.leg_odometry(standing_on([[0.2, 0, -0.3]]), np.zeros(()))
    assert not velocity.any()


def test_drift_is_the_distance_walked_less_the_clips():
    clip = SimpleNamespace(base_vel=np.array([0, 0.25, 0]))
    state = np.zeros(())
    for step in range(4):
        s = standing_on([[-0.01 * step, 0, -0.3]], reference=clip)
        drift, state = observations.odometry_drift(s, state)
    assert drift == pytest.approx([0.03, -0.02, 0], abs=1e-6)


def test_filtered_gravity_follows_a_turn_without_lag_and_quietens_noise():
    noise = np.random.default_rng(0).normal(0, 0.03, (200, 3))
    estimate = np.zeros(3)
    errors = []
    for step, jolt in enumerate(noise):
        true = Rotation.from_rotvec([0, step * DT, 0]).inv().apply([0, 0, -1])
        s = standing_on([[0, 0, 0]], gravity=true + jolt, gyro=np.array([0, 1.0, 0]))
        estimate = estimation.filtered_gravity(s, estimate)
        errors.append(estimate - true)
    assert np.sqrt(np.mean(np.square(errors))) < 0.012  # A plain average would lag by 0.08.


def test_levelling_undoes_a_tilt():
    tilt = Rotation.from_rotvec([0.3, -0.5, 0])
    vectors = np.array([[1.0, 2, 3], [0, 0, -1]])
    found = estimation.levelled(vectors, tilt.inv().apply([0, 0, -1]))
    np.testing.assert_allclose(found, tilt.apply(vectors), atol=1e-6)


@pytest.mark.parametrize("has_clip", [True, False])
def test_the_capture_point_is_ahead_of_the_stance_foot_by_the_speed(has_clip):
    # Here the "joints" are the feet's places. The left foot is down, and the right 10 cm up.
    posed = np.array([0, 0.1, -0.7, 0, -0.1, -0.6])
    legs = SimpleNamespace(sole_points=lambda x: (posed + x).reshape(2, 3))
    legs.soles = np.array([[0], [1]])
    clip = SimpleNamespace(
        joint_pos=posed, gravity=np.array([0, 0, -1.0]), base_vel=np.array([0.2, 0, 0])
    )
    wanted = {"reference": clip} if has_clip else {"command": np.array([0.2, 0, 0.7])}
    state = np.zeros(())
    for step in range(51):
        feet = posed - [0.5 * DT * step, 0, 0, 0, 0, 0]
        s = standing_on([], _legs=legs, joint_pos=jnp.array(feet), home=posed, **wanted)
        value, state = observations.balance(s, state, fall_seconds=0.3)
    tilt, quick, slow, _, misplaced, capture, stance, _ = np.split(value, [2, 5, 8, 14, 20, 22, 24])
    assert tilt == pytest.approx([0, 0], abs=1e-6)
    assert [*quick, *slow] == pytest.approx([0.3, 0, 0] * 2, abs=1e-3)
    assert misplaced == pytest.approx([-0.5, 0, 0, 0, 0, 0], abs=1e-5)
    assert capture == pytest.approx([0.5 + 0.3 * 0.5, -0.1], abs=1e-3)
    assert stance == pytest.approx([1, 0], abs=1e-3)


def test_errors_from_the_clip_can_be_of_some_joints():
    clip = SimpleNamespace(joint_pos=np.array([1.0, 1, 1]), joint_vel=np.array([0, 2.0, 4]))
    names = ("left_knee", "waist", "right_knee")
    readings = {"joint_pos": np.array([1.0, 2, 3]), "joint_vel": np.ones(3)}
    s = standing_on([], reference=clip, joint_names=names, **readings)
    assert observations.joint_errors(s).tolist() == [0, 1, 2]
    assert observations.joint_vel_errors(s, "*_knee").tolist() == [1, -3]


def test_readings_can_be_of_some_joints():
    readings = {"joint_pos": np.array([1.0, 2, 3]), "joint_vel": np.array([4.0, 5, 6])}
    readings |= {"home": np.ones(3), "last_action": np.array([7.0, 8, 9])}
    s = standing_on([], joint_names=("left_knee", "waist", "right_knee"), **readings)
    assert observations.joint_offsets(s, "*_knee").tolist() == [0, 2]
    assert observations.joint_vel(s, "*_knee").tolist() == [4, 6]
    assert observations.last_action(s, "waist").tolist() == [8]
    with pytest.raises(ValueError, match="one action for each driven joint"):
        observations.last_action(s.replace(last_action=np.zeros(2)), "waist")
