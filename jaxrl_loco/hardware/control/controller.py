"""A controller as the loop runs it: its step, its gains, its limits and its signals."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.control.camera import TrainedCamera
from jaxrl_loco.hardware.control.interface import Reading, RobotInterface, project_gravity
from jaxrl_loco.hardware.control.onnx_file import OnnxFile
from jaxrl_loco.hardware.control.reference import PoseStream, ReferenceFormat

Signals = Mapping[str, np.ndarray]
Step = Callable[[np.ndarray, Signals], tuple[np.ndarray, np.ndarray]]

MAX_SPEED = 1.0  # m/s
DEADBAND = 0.05  # of a stick's travel, within which it is centred

_SENSED = ("gyro", "gravity", "joint_pos", "joint_vel")
_PER_JOINT = ("kp", "kd", "damping_kd", "start_pose", "joint_limits")


@dataclasses.dataclass(frozen=True)
class RobotController:
    step: Step  # (state, signals) -> (state, joint targets)
    state_size: int
    signal_sizes: Mapping[str, int]
    control_dt: float
    joint_names: tuple[str, ...]
    kp: np.ndarray
    kd: np.ndarray
    damping_kd: np.ndarray  # what lets the robot down gently, with a kp of zero
    start_pose: np.ndarray
    joint_limits: np.ndarray  # [J, 2]
    command_range: np.ndarray | None  # [2, 3], if its command is a velocity
    seconds: float = math.inf  # after which it has finished
    clip_seconds: tuple[float, ...] = ()  # of each clip that it tracks, with its last pose
    wheels: tuple[str, ...] = ()  # the joints whose targets are speeds
    imu_quat: tuple[float, ...] = (1, 0, 0, 0)  # the IMU's orientation in the base
    most_cornering: float = math.inf  # m/s^2: the command's speed times its yaw rate
    max_speed: float = MAX_SPEED  # m/s: the most that a command may ask for
    signal_ranges: Mapping[str, Sequence] = dataclasses.field(default_factory=dict)  # as trained
    camera: TrainedCamera | None = None
    reference: ReferenceFormat | None = None  # of that signal, if it takes one
    motion: np.ndarray | PoseStream | None = None  # what it then follows, blended with standing

    @classmethod
    def from_onnx(cls, file: OnnxFile) -> Self:
        facts = file.facts
        if facts.get("torque_joints"):
            raise InputError(
                "This controller gives torques, and the control loop sends only positions and "
                "speeds. Train one without actuators.torque, or run it in a loop of your own."
            )
        command_range = facts["command_range"]
        per_joint: dict = {name: np.array(facts[name], float) for name in _PER_JOINT}
        camera = reference = None
        if "camera" in facts:
            settings = file.stored_config["task"].get("camera") or {}
            camera = TrainedCamera.from_facts(settings | facts["camera"])
        if times := tuple(facts.get("reference_times", ())):
            standing = np.array(facts["standing_reference"])
            upright_only = file.stored_config["task"]["clip"].get("upright_only", False)
            reference = ReferenceFormat(times, standing, per_joint["joint_limits"], upright_only)
        return cls(
            step=file,
            state_size=file.state_size,
            signal_sizes=file.signal_sizes,
            control_dt=facts["control_dt"],
            joint_names=tuple(facts["joint_names"]),
            command_range=None if command_range is None else np.array(command_range),
            most_cornering=facts.get("most_cornering") or math.inf,
            clip_seconds=tuple(facts.get("clip_seconds", ())),
            wheels=tuple(facts.get("wheels", ())),
            imu_quat=tuple(facts.get("imu_quat", cls.imu_quat)),
            signal_ranges=facts.get("signal_ranges", {}),
            camera=camera,
            reference=reference,
            **per_joint,
        )

    @property
    def is_wheel(self) -> np.ndarray:
        return np.array([name in self.wheels for name in self.joint_names])

    def tilt(self, reading: Reading) -> float:
        """Of the base, rad."""
        return math.acos(np.clip(reading.gravity @ project_gravity(self.imu_quat), -1, 1))

    def with_signals(self, fixed: Signals) -> Self:
        """With these values for some of its signals, which it then no longer asks for."""
        for name, value in fixed.items():
            if name in (*_SENSED, "command") or name not in self.signal_sizes:
                free = sorted(set(self.signal_sizes) - {*_SENSED, "command"})
                raise InputError(f"The controller has no signal {name!r} to fix. It has {free}.")
            if len(value) != self.signal_sizes[name]:
                raise InputError(f"Give {self.signal_sizes[name]} numbers for the signal {name}.")
        return dataclasses.replace(
            self,
            step=lambda state, signals: self.step(state, {**signals, **fixed}),
            signal_sizes={k: size for k, size in self.signal_sizes.items() if k not in fixed},
        )

    def matched_to(self, robot: RobotInterface) -> Self:
        """With every joint vector in the robot's order; or an `InputError`."""
        require_joints(self.joint_names, robot.joint_names)
        self.require_signals(robot.signal_names)
        return self.with_joints(robot.joint_names)

    def with_joints(self, names: Sequence[str]) -> Self:
        """Keep these joints, in this order. Any others are taken to rest in the start pose."""
        kept = [self.joint_names.index(name) for name in names]

        def step(state: np.ndarray, signals: Signals) -> tuple[np.ndarray, np.ndarray]:
            angles = self.start_pose.astype(np.float32)
            speeds = np.zeros_like(angles)
            angles[kept] = signals["joint_pos"]
            speeds[kept] = signals["joint_vel"]
            state, targets = self.step(state, {**signals, "joint_pos": angles, "joint_vel": speeds})
            return state, targets[kept]

        vectors = {name: getattr(self, name)[kept] for name in _PER_JOINT}
        return dataclasses.replace(self, step=step, joint_names=tuple(names), **vectors)

    def further_signals(self) -> list[str]:
        """Return those that neither a robot's usual sensors nor its sticks give."""
        steered = () if self.command_range is None else ("command",)
        followed = () if self.motion is None else ("reference",)
        return sorted(set(self.signal_sizes) - {*_SENSED, *steered, *followed})

    def require_signals(self, supplied: Sequence[str]) -> None:
        if missing := [name for name in self.further_signals() if name not in supplied]:
            raise InputError(
                f"This controller also needs {missing}, which the robot does not supply. Give "
                "run_robot --signals or --realsense to take it live, or --signal to fix its value; "
                "or supply it from the Robot in the export's robot_loop.py."
            )

    def signals_of(self, reading: Reading, must_stand: bool = False) -> Signals:
        signals = {name: getattr(reading, name) for name in _SENSED} | dict(reading.signals)
        if self.command_range is not None:
            command = np.zeros(3) if must_stand else self._command(reading, self.command_range)
            signals["command"] = command
        return {name: np.asarray(x, np.float32) for name, x in signals.items()}

    def _command(self, reading: Reading, trained: np.ndarray) -> np.ndarray:
        """A stick's ends are the trained range's, within `max_speed`, and its centre is zero."""
        most = np.array([self.max_speed, self.max_speed, np.inf])
        low = np.clip(trained[0], -most, 0)
        high = np.clip(trained[1], 0, most)
        sticks = np.where(np.abs(reading.sticks) < DEADBAND, 0, reading.sticks)
        steered = np.abs(sticks) * np.where(sticks < 0, low, high)
        command = np.clip(reading.signals.get("command", steered), low, high)
        speed = max(math.hypot(*command[:2]), 1e-6)
        allowed = min(speed, self.max_speed)
        fastest_turn = self.most_cornering / allowed
        yaw = np.clip(command[2], -fastest_turn, fastest_turn)
        return np.append(command[:2] * allowed / speed, yaw)


def require_joints(of_controller: Sequence[str], of_robot: Sequence[str]) -> None:
    for name in (*of_controller, *of_robot):
        if name not in of_robot or name not in of_controller:
            lacking = "controller" if name in of_robot else "robot"
            raise InputError(
                f"The {lacking} has no joint named {name!r}. Use a controller that was trained "
                "for this robot."
            )
