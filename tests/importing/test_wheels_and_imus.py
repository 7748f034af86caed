"""From the file to the physics and the controller."""

import jax
import mujoco
import numpy as np
import pytest

from jaxrl_loco import (
    InputError,
    Joystick,
    ObservationGroup,
    ObservationTerm,
    Physics,
    go1,
    load_config,
    override,
)
from jaxrl_loco.importing.scaling import scaled
from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import Hardware, PhysicsState
from jaxrl_loco.tasks import observations
from tests.importing import makers
from tests.importing.scenes import config_of, import_text, stands
from tests.small import read_output


def test_wheels_roll_at_their_target_speed_without_slip():
    imported = import_text(makers.quadruped(wheels=True).replace(' velocity="20"', ""))
    config = config_of(imported)
    robot = config.robot
    assert stands(imported) and robot.wheels == robot.joint_names[3::4]
    assert config.task.gait_assist == 0 and "foot_lift" not in config.task.rewards
    with pytest.raises(InputError, match="wheels, where it must be 0"):
        override(robot, {"kp": 30})

    scene = LeggedScene(robot, config.physics)
    zeros = np.zeros((1, scene.model.nv), np.float32)
    state = PhysicsState(scene.home_qpos[None], zeros, zeros)
    inertials = vary_inertials(
        scene.model, np.ones((1, scene.model.nbody)), np.zeros(1), zeros[:, :3]
    )
    hardware = Hardware(np.float32([[0.8, 0.02]]), *np.float32([[robot.kp], [robot.kd]]))
    targets = np.tile(np.float32(robot.home + 5 * robot.is_wheel()), (1, 2, 1))
    step = jax.jit(Simulator(scene, config.physics).step)
    for _ in range(150):
        state = (output := step(state, inertials, hardware, targets)).state
    readings = read_output(scene, output, inertials)
    assert readings.base_vel[0, 0] == pytest.approx(5 * 0.07, rel=0.05)
    assert readings.foot_contact.all() and np.abs(readings.foot_vel).max() < 0.03


def test_the_controller_turns_its_imus_signals_and_ignores_a_wheels_angle():
    robot = override(go1(), {"imu_quat": (0.5**0.5, 0, 0, 0.5**0.5)})
    wheel = {"kp": (0,) + (30,) * 11, "home": (0, *robot.home[1:]), "wheels": robot.joint_names[:1]}
    robot = override(robot, wheel)
    terms = {
        x.__name__: ObservationTerm(x) for x in (observations.gyro, observations.joint_offsets)
    }
    task = Joystick(observations={"sensors": ObservationGroup(terms)})
    pipeline = task.controller_pipeline(robot, ["sensors"])
    signals = {name: np.zeros(size, np.float32) for name, size in pipeline.signal_shapes.items()}
    signals |= {"gyro": np.float32([1, 0, 0]), "joint_pos": np.float32(robot.home) + 2}
    seen = pipeline.from_signals(pipeline.initial_state(), signals)[1]["sensors"]
    # The IMU's x is the base's y.
    np.testing.assert_allclose(seen, [0, 1, 0, 0] + [2] * 11, atol=1e-6)
    assert pipeline.facts()["wheels"] == [robot.joint_names[0]]


def test_a_round_foot_on_a_joint_with_stops_is_no_wheel():
    text = makers.quadruped(wheels=True).replace("continuous", "revolute")
    assert not import_text(text).robot.wheels


@pytest.mark.parametrize(
    "text",
    [
        makers.walker()
        .replace("<freejoint/>", '<freejoint/><site name="board" euler="1.5708 0 0"/>')
        .replace("</mujoco>", '<sensor><gyro site="board"/></sensor></mujoco>'),
        makers.quadruped().replace(
            "</robot>",
            makers.link("imu_link")
            + makers.joint("trunk", "imu_link", (0, 0, 0)).replace("xyz", 'rpy="1.5708 0 0" xyz')
            + "</robot>",
        ),
    ],
    ids=["gyro", "link"],
)
def test_a_turned_imu_is_kept_and_announced(text):
    imported = import_text(text)
    up = np.empty(3)
    mujoco.mju_rotVecQuat(up, np.array([0.0, 1, 0]), np.array(config_of(imported).robot.imu_quat))
    np.testing.assert_allclose(up, [0, 0, 1], atol=1e-4)
    assert "turned by 90 degrees" in imported.findings[-1]


def test_an_agile_robot_on_wheels_is_asked_for_what_they_can_roll():
    imported = import_text(makers.quadruped(wheels=True))
    changes = scaled(imported, load_config("appo_go2_agile"), agile=True)
    radius = LeggedScene(imported.robot, Physics()).model.geom(imported.robot.feet[0]).size[0]
    assert changes["task.commands.high"] == pytest.approx((0.8 * 20 * radius, 0, 1.5), rel=0.05)
