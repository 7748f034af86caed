"""The legs' kinematics, and what a controller can tell of its own motion by them."""

from types import SimpleNamespace

import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxrl_loco import Senses, g1, go2
from jaxrl_loco.physics.legged import spheres_of
from jaxrl_loco.physics.scene import at_home
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.tasks import observations
from jaxrl_loco.tasks.robot.kinematics import Legs
from jaxrl_loco.tasks.robot.views import view_of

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
    return view_of(Senses, _legs=legs, control_dt=DT, **level | readings)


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
