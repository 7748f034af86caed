"""A ROS 2 node that runs an export. It needs rclpy, NumPy and ONNX Runtime, and no jaxrl_loco.

python examples/ros2_node.py controller/controller.onnx

It takes imu (sensor_msgs/Imu), joint_states (sensor_msgs/JointState) and cmd_vel
(geometry_msgs/Twist). It publishes positions as joint_targets (sensor_msgs/JointState), for a PD
controller with the export's gains. It publishes nothing until enable (std_msgs/Bool) turns true,
with the robot near the export's start pose. Stale readings or a fall disable it until enable has
been false and then true again, so that controller must damp when targets stop.
"""

import json
import sys
import time
from typing import Any

import numpy as np
import onnxruntime
import rclpy
from geometry_msgs.msg import Twist
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool

STALE_SECONDS = {"imu": 0.05, "joint_states": 0.05, "cmd_vel": 0.5}
MAX_SPEED = 1.0  # m/s, along each axis
MAX_TILT = 0.8  # rad
NEAR_POSE = 0.5  # rad, in every joint
SIGNALS = {"gyro", "gravity", "joint_pos", "joint_vel", "command", "state"}


class Controller(Node):
    def __init__(self, path: str) -> None:
        super().__init__("jaxrl_loco")
        self.session = onnxruntime.InferenceSession(path)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.facts = {name: json.loads(text) for name, text in metadata.items()}
        self.shapes = {x.name: x.shape for x in self.session.get_inputs()}
        if self.shapes.keys() != SIGNALS or self.facts["wheels"] or self.facts["torque_joints"]:
            sys.exit("This node runs a walking controller with the five usual signals. Extend it.")
        self.state: np.ndarray | None = None  # None while it is disabled
        self.was_enable_true = self.has_started = False
        self.heard: dict[str, tuple[float, Any]] = {}
        for topic, kind in (("imu", Imu), ("joint_states", JointState), ("cmd_vel", Twist)):
            self.create_subscription(kind, topic, self.keeper(topic), qos_profile_sensor_data)
        self.create_subscription(Bool, "enable", self.enable, 1)
        self.targets = self.create_publisher(JointState, "joint_targets", 1)
        self.create_timer(self.facts["control_dt"], self.step)

    def keeper(self, topic: str) -> Any:
        return lambda message: self.heard.update({topic: (time.monotonic(), message)})

    def latest(self, topic: str) -> Any:
        then, message = self.heard.get(topic, (-np.inf, None))
        return message if time.monotonic() - then < STALE_SECONDS[topic] else None

    def enable(self, message: Bool) -> None:
        """Only a change counts, since `ros2 topic pub` repeats its message."""
        if message.data != self.was_enable_true:
            self.state = np.zeros(self.shapes["state"], np.float32) if message.data else None
            self.has_started = False
        self.was_enable_true = message.data

    def step(self) -> None:
        if self.state is None:
            return
        try:
            positions = self.positions(self.state)
        except ValueError as fault:
            self.get_logger().error(f"Disabled: {fault}.")
            self.state = None
            return
        message = JointState(name=self.facts["joint_names"], position=positions)
        message.header.stamp = self.get_clock().now().to_msg()
        self.targets.publish(message)

    def positions(self, state: np.ndarray) -> list[float]:
        inputs = {name: np.asarray([x], np.float32) for name, x in self.signals().items()}
        away = np.abs(inputs["joint_pos"] - self.facts["start_pose"]).max()
        if not self.has_started and away > NEAR_POSE:
            raise ValueError("the robot is not in the export's start pose. Stand it up first")
        self.has_started = True
        outputs = ["joint_targets", "next_state"]
        (targets,), self.state = self.session.run(outputs, inputs | {"state": state})
        if not np.isfinite(targets).all():
            raise ValueError("the controller gave a target that is not finite")
        return np.clip(targets, *np.transpose(self.facts["joint_limits"])).tolist()

    def signals(self) -> dict[str, Any]:
        imu, joints, twist = map(self.latest, ("imu", "joint_states", "cmd_vel"))
        if imu is None or joints is None:
            raise ValueError("imu or joint_states is stale")
        has_all = set(joints.name) >= set(self.facts["joint_names"])
        if not (has_all and len(joints.name) == len(joints.position) == len(joints.velocity)):
            raise ValueError("joint_states needs a position and a velocity for every joint")
        order = [list(joints.name).index(name) for name in self.facts["joint_names"]]
        w, x, y, z = (getattr(imu.orientation, axis) for axis in "wxyz")
        wanted = (twist.linear.x, twist.linear.y, twist.angular.z) if twist else (0, 0, 0)
        most = np.array([MAX_SPEED, MAX_SPEED, np.inf])
        low, high = self.facts["command_range"]
        signals: dict[str, Any] = {
            "gyro": [getattr(imu.angular_velocity, axis) for axis in "xyz"],
            "gravity": [2 * (w * y - x * z), -2 * (w * x + y * z), x * x + y * y - w * w - z * z],
            "joint_pos": np.take(joints.position, order),
            "joint_vel": np.take(joints.velocity, order),
            "command": np.clip(wanted, np.clip(low, -most, 0), np.clip(high, 0, most)),
        }
        is_finite = all(np.isfinite(value).all() for value in (wanted, *signals.values()))
        if not is_finite or -signals["gravity"][2] < np.cos(MAX_TILT):
            raise ValueError("a reading is not finite, or the robot has fallen")
        return signals


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    rclpy.init()
    rclpy.spin(Controller(sys.argv[1]))
