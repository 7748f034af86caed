"""Exports in other people's loops: rl_sar's, Unitree's and a ROS 2 node."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnxruntime
import pytest

from jaxrl_loco import InputError, export_run, fit, load_controller
from jaxrl_loco.controller.export.plain import motor_order
from jaxrl_loco.pretrained import locate_export
from tests.small import BATCH, ROOT, small_config

RL_SAR = {
    "ang_vel": "gyro",
    "gravity_vec": "gravity",
    "commands": "command",
    "dof_vel": "joint_vel",
}


def test_the_plain_network_gives_the_controllers_targets_as_both_programs_would_feed_it():
    changes = {"total_steps": BATCH, "robot.torque_limit": 20.0}
    run = fit(small_config("ppo_go2_free", changes), quiet=True)
    export_run(run, "out", plain=True)
    (rl_sar,) = json.loads(Path("out/plain/config.yaml").read_text()).values()
    unitree = json.loads(Path("out/plain/deploy.yaml").read_text())
    network = onnxruntime.InferenceSession("out/plain/policy.onnx")
    controller = load_controller("out/controller.onnx")
    assert list(unitree["observations"]) == [
        "base_ang_vel", "projected_gravity", "joint_pos_rel", "joint_vel_rel", "last_action",
        "velocity_commands",
    ]  # fmt: skip
    assert unitree["actions"]["JointPositionAction"]["joint_ids"] is None
    assert rl_sar["torque_limits"] == [20.0] * 12
    assert rl_sar["observations_history"] == [1, 0] and unitree["joint_ids_map"] == [*range(12)]

    rng = np.random.default_rng(0)
    state, action, frames = controller.initial_state(), np.zeros(12), []
    for _ in range(4):
        signals = {name: rng.normal(0, 0.3, n) for name, n in controller.signal_sizes.items()}
        terms = {theirs: signals[ours] for theirs, ours in RL_SAR.items()}
        terms |= {"dof_pos": signals["joint_pos"] - rl_sar["default_dof_pos"], "actions": action}
        frames = [terms, *(frames or [{name: 0 * x for name, x in terms.items()}])]
        ages = rl_sar["observations_history"]
        obs = np.concatenate([frames[x][name] for name in rl_sar["observations"] for x in ages])
        ((action,),) = network.run(["actions"], {"obs": np.float32([obs])})
        state, targets = controller.step(state, signals)
        found = rl_sar["default_dof_pos"] + action * rl_sar["action_scale"]
        np.testing.assert_allclose(found, targets, atol=1e-6)


def test_an_imported_go2s_joints_are_mapped_to_unitrees_motors_by_name():
    parts = ("hip", "thigh", "calf")
    names = [f"{leg}_{part}_joint" for leg in ("FL", "FR", "RL", "RR") for part in parts]
    assert [motor_order(names).index(x) for x in names] == [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
    assert motor_order(["knee", "hip"]) == ["knee", "hip"]


def test_a_controller_with_a_gait_clock_is_refused_as_a_plain_one(small_run):
    with pytest.raises(InputError, match=r"no observation like its clock.*ppo_go2_free"):
        export_run(small_run, "out", plain=True)
    assert not Path("out").exists()


class Node:
    """As much of rclpy's as the example uses."""

    get_logger = get_clock = create_timer = mock.Mock()

    def __init__(self, name):
        self.listeners, self.sent = {}, []

    def create_subscription(self, kind, topic, callback, quality):
        self.listeners[topic] = callback

    def create_publisher(self, kind, topic, quality):
        return SimpleNamespace(publish=self.sent.append)


def test_the_ros_node_publishes_the_controllers_targets_only_while_enabled(monkeypatch):
    ros = mock.Mock(Node=Node, JointState=lambda **x: SimpleNamespace(header=mock.Mock(), **x))
    for name in ("rclpy", "rclpy.node", "rclpy.qos"):
        monkeypatch.setitem(sys.modules, name, ros)
    for name in ("geometry_msgs.msg", "sensor_msgs.msg", "std_msgs.msg"):
        monkeypatch.setitem(sys.modules, name, ros)
    example = runpy.run_path(ROOT / "examples/ros2_node.py")
    example["STALE_SECONDS"].update(imu=60, joint_states=60, cmd_vel=60)
    node = example["Controller"](str(locate_export("pretrained:go2")))
    controller = load_controller("pretrained:go2")

    def send(topic, **fields):
        node.listeners[topic](SimpleNamespace(**fields))

    def send_imu(pitch):
        turn = SimpleNamespace(w=np.cos(pitch / 2), x=0, y=np.sin(pitch / 2), z=0)
        send("imu", orientation=turn, angular_velocity=SimpleNamespace(x=0.1, y=0.2, z=0.3))

    send_imu(0.1)
    speeds = np.arange(12.0)
    names, angles = controller.joint_names[::-1], controller.home[::-1]
    send("joint_states", name=names, position=angles, velocity=speeds[::-1])
    send("cmd_vel", linear=SimpleNamespace(x=9, y=0.2), angular=SimpleNamespace(z=-0.5))
    node.step()
    assert not node.sent
    send("enable", data=True)
    node.step()
    signals = {"gyro": [0.1, 0.2, 0.3], "gravity": [np.sin(0.1), 0, -np.cos(0.1)]}
    signals |= {"joint_pos": controller.home, "joint_vel": speeds, "command": [1, 0.2, -0.5]}
    expected = controller.step(controller.initial_state(), signals)[1]
    np.testing.assert_allclose(node.sent[0].position, expected, atol=1e-5)
    for pitch in (1.0, 0.0):
        send_imu(pitch)
        send("enable", data=True)
        node.step()
    assert len(node.sent) == 1
    for away, count in ((1.0, 1), (0.0, 2)):
        send("joint_states", name=names, position=np.add(angles, away), velocity=speeds)
        send("enable", data=False)
        send("enable", data=True)
        node.step()
        assert len(node.sent) == count
