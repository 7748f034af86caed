"""The simulated robot's side of the protocol: its states, its checks, and its services."""

import collections
import json

import numpy as np

from jaxrl_loco.hardware.control.interface import MotorCommand
from jaxrl_loco.hardware.rehearsal.body import Body
from jaxrl_loco.hardware.rehearsal.faults import Faults
from jaxrl_loco.hardware.unitree import models, services
from jaxrl_loco.hardware.unitree.dds import Bus
from jaxrl_loco.hardware.unitree.messages import HG_BATTERY, Message, blank, crc

_GYRO_NOISE = 0.01  # rad/s
_JOINT_VEL_NOISE = 0.03  # rad/s
_LYING_DOWN_SECONDS = 1.5
_LOCK_KP = 500.0  # holds at zero each joint that this G1 lacks
_LOCK_KD = 10.0
_BATTERY_MILLISECONDS = 20  # between a G1's reports
_QUEUE = 16


class Firmware:
    """Until its release it holds the first pose, or lies down. Then it holds the last command."""

    def __init__(self, bus: Bus, model: models.Model, body: Body, faults: Faults) -> None:
        self.accepted = 0
        self.rejected: collections.Counter[str] = collections.Counter()  # by reason
        self.is_stiff = False
        self.mode = "ai" if model.is_humanoid else "normal"
        self._bus = bus
        self._model = model
        self._body = body
        self._faults = faults
        self._told_to_lie_at: float | None = None
        self._now = 0.0
        self._random = np.random.default_rng(0)
        handlers = {services.CHECK_MODE: self._check_mode, services.RELEASE_MODE: self._release}
        self._servers = [services.Server(bus, services.MOTION_SWITCHER, handlers)]
        if not model.is_humanoid:
            handlers = {services.STAND_DOWN: self._stand_down}
            self._servers.append(services.Server(bus, services.SPORT, handlers))
        self._commands = bus.reader(models.COMMAND_TOPIC, model.command, _QUEUE)
        self._states = bus.writer(models.STATE_TOPIC, model.state)
        self._batteries = (
            bus.writer(models.BATTERY_TOPIC, HG_BATTERY) if model.is_humanoid else None
        )

    def receive(self, now: float) -> None:
        self._bus.discover()
        self._now = now
        for server in self._servers:
            server.serve()
        if self.mode and self._told_to_lie_at is not None:
            self._lie_down(min((now - self._told_to_lie_at) / _LYING_DOWN_SECONDS, 1))
        for command in self._faults.to_robot.carry(self._commands.take(), now):
            if reason := self._objection(command):
                self.rejected[reason] += 1
            else:
                self._obey(command["motor_cmd"][self._model.motors])

    def publish(self, now: float, remote: bytes) -> None:
        state = self._state(now, self._faults.spoil_remote(remote))
        if not self._batteries:
            state["bms_state"]["soc"] = self._faults.battery_percent
        elif state["tick"] % _BATTERY_MILLISECONDS == 0:
            battery = blank(HG_BATTERY)
            battery["soc"] = self._faults.battery_percent
            self._batteries.write(battery)
        for message in self._faults.from_robot.carry(self._faults.spoil(state), now):
            self._states.write(message)

    def _state(self, now: float, remote: bytes) -> Message:
        body = self._body
        state = blank(self._model.state)
        for name, value in self._model.header.items():
            state[name] = value
        state["tick"] = round(1000 * now)
        state["wireless_remote"] = np.frombuffer(remote, np.uint8)
        state["imu_state"]["quaternion"] = body.quaternion
        state["imu_state"]["gyroscope"] = self._random.normal(body.gyro, _GYRO_NOISE)
        measured = {
            "mode": np.full(len(body.joint_pos), models.SERVO_MODE),
            "q": body.joint_pos,
            "dq": self._random.normal(body.joint_vel, _JOINT_VEL_NOISE),
            "tau_est": body.torque,
        }
        places = self._model.motors
        for name, values in measured.items():
            state["motor_state"][name][places] = values[places]
        state["motor_state"]["temperature"][places] = self._faults.celsius
        return state

    def _objection(self, command: Message) -> str | None:
        motors = command["motor_cmd"][self._model.motors]
        if command["crc"] != crc(command):
            return "a bad CRC"
        for name, value in self._model.header.items():
            if not np.array_equal(command[name], value):
                return f"a wrong {name}"
        if (motors["mode"] != models.SERVO_MODE).any():
            return f"a motor's mode other than {models.SERVO_MODE}"
        if not all(np.isfinite(motors[name]).all() for name in ("q", "dq", "tau", "kp", "kd")):
            return "a number that is not finite"
        if min(motors["kp"].min(), motors["kd"].min()) < 0:
            return "a negative gain"
        return "Unitree's controller still in charge" if self.mode else None

    def _obey(self, motors: Message) -> None:
        self.accepted += 1
        self.is_stiff = bool(motors["kp"].any())
        feedforward = motors["tau"] + motors["kd"] * motors["dq"]
        self._drive(np.array([motors["q"], motors["kp"], motors["kd"], feedforward]))

    def _drive(self, orders: np.ndarray | float) -> None:
        """`orders` [4, J] has the targets, kp, kd and feedforward torques of the robot's motors."""
        whole = np.outer([0, _LOCK_KP, _LOCK_KD, 0], np.ones_like(self._body.joint_pos))
        whole[:, self._model.motors] = orders
        self._body.drive(MotorCommand(*whole[:3]), whole[3])

    def _lie_down(self, share: float) -> None:
        first = self._body.first_command
        targets = first.targets + share * (models.GO2_CROUCH - first.targets)
        self._body.drive(first._replace(targets=targets))

    def _stand_down(self) -> str:
        if self._told_to_lie_at is None:
            self._told_to_lie_at = self._now
        return ""

    def _check_mode(self) -> str:
        return json.dumps({"form": "0", "name": self.mode})

    def _release(self) -> str:
        if self.mode:
            self.mode = ""
            self._drive(0.0)
        return ""
