"""A Go2 or a G1, as the control loop sees it."""

import numpy as np

from jaxrl_loco.errors import InputError, SafetyStop
from jaxrl_loco.hardware.control.interface import MotorCommand, Reading, RobotInterface
from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.unitree import models
from jaxrl_loco.hardware.unitree.dds import Bus, Writer
from jaxrl_loco.hardware.unitree.handover import Handover, require_sole_control
from jaxrl_loco.hardware.unitree.messages import HG_BATTERY, Message, blank, crc, typename
from jaxrl_loco.hardware.unitree.remote import decode_remote

_WAIT_SECONDS = 15.0
_DISCOVERY_SECONDS = 2.0
_POLL_SECONDS = 0.05
_LYING_CALF = -2.4  # rad
_STILL_SECONDS = 0.5
_STILL_TRAVEL = 0.03  # rad in that time
_COLDEST = -40  # C
_GO2_WARNING = (
    "If Unitree's controller is in charge, it will lay the Go2 down and be released. The motors "
    "will go limp."
)
_G1_WARNING = (
    "Unitree's controller will be released, and the G1 will go limp and FALL, unless it hangs from "
    "its gantry."
)


class UnitreeRobot(RobotInterface):
    """A simulator may leave the CRC, the tick, the battery and the remote's header at zero.

    So each of those counts only once the robot has been seen to fill it in.
    """

    def __init__(self, bus: Bus, model: models.Model, clock: Clock) -> None:
        """Waits for the robot."""
        self.joint_names = tuple(model.joint_limits)
        self.stand_up = model.stand_up
        self.is_simulated = bus.is_loopback
        self.release_warning = _G1_WARNING if model.is_humanoid else _GO2_WARNING
        self._bus = bus
        self._model = model
        self._clock = clock
        self._states = bus.reader(models.STATE_TOPIC, model.state)
        self._batteries = (
            bus.reader(models.BATTERY_TOPIC, HG_BATTERY) if model.is_humanoid else None
        )
        self._commands: Writer | None = None
        self._has_crc = False
        self._has_tick = False
        self._has_remote_header = False
        self._battery: float | None = None
        self._state = self._first_state()
        self._header = dict(model.header)
        if model.is_humanoid:
            self._header["mode_machine"] = self._accepted_machine()

    def take_control(self) -> None:
        Handover(self._bus, self._clock, self._can_go_limp).release()
        require_sole_control(self._bus, self._model, self._clock)
        self._commands = self._bus.writer(models.COMMAND_TOPIC, self._model.command)

    def read(self) -> Reading | None:
        state = self._sound_state()
        if state is None:
            return None
        has_ticked = bool(state["tick"] != self._state["tick"])
        if self._has_tick and not has_ticked:
            return None
        self._has_tick |= has_ticked
        self._state = state
        if self._model.is_humanoid and state["mode_machine"] != self._header["mode_machine"]:
            raise SafetyStop(f"the robot's mode_machine changed to {state['mode_machine']}")
        return self._reading(state)

    def drive(self, command: MotorCommand) -> None:
        assert self._commands, "take_control comes first"
        message = blank(self._model.command)
        for name, value in self._header.items():
            message[name] = value
        motors = message["motor_cmd"]
        places = self._model.motors
        motors["mode"][places] = models.SERVO_MODE
        motors["q"][places] = command.targets
        motors["kp"][places] = command.kp
        motors["kd"][places] = command.kd
        message["crc"] = crc(message)
        self._commands.write(message)

    def _can_go_limp(self) -> bool:
        """A G1 is on its gantry, which no sensor shows. A Go2 must lie still, on folded legs."""
        if self._model.is_humanoid:
            return True
        before = self.read()
        if before is None or before.joint_pos[2::3].max() > _LYING_CALF:
            return False
        self._clock.sleep(_STILL_SECONDS)
        after = self.read()
        travel = np.abs(after.joint_pos - before.joint_pos).max() if after else np.inf
        return bool(travel < _STILL_TRAVEL)

    def _sound_state(self) -> Message | None:
        """Unitree's examples check a G1's CRC. Whether a Go2 fills in its own is not known."""
        for state in self._states.take():
            is_intact = bool(state["crc"] == crc(state))
            self._has_crc |= is_intact or (self._model.is_humanoid and bool(state["crc"]))
            if is_intact or not self._has_crc:
                return state
        return None

    def _reading(self, state: Message) -> Reading:
        motors = state["motor_state"][self._model.motors]
        celsius = motors["temperature"].reshape(len(motors), -1).astype(float)
        if not self._model.is_humanoid:  # Its byte is signed, though DDS calls it unsigned.
            celsius[celsius >= 256 + _COLDEST] -= 256
        remote = state["wireless_remote"]
        buttons, sticks = decode_remote(remote.tobytes())
        self._has_remote_header |= bool(remote[:2].any())
        for battery in self._batteries.take() if self._batteries else [state["bms_state"]]:
            if battery["soc"] or self._battery is not None:
                self._battery = float(battery["soc"])
        return Reading(
            joint_pos=motors["q"].astype(float),
            joint_vel=motors["dq"].astype(float),
            quaternion=state["imu_state"]["quaternion"].astype(float),
            gyro=state["imu_state"]["gyroscope"].astype(float),
            buttons=buttons,
            sticks=sticks,
            casing_celsius=celsius[:, 0],
            winding_celsius=celsius[:, 1] if self._model.is_humanoid else None,
            battery_percent=self._battery,
            has_remote=bool(remote.any()) or not self._has_remote_header,
        )

    def _first_state(self) -> Message:
        ours = typename(self._model.state)
        for count in range(round(_WAIT_SECONDS / _POLL_SECONDS)):
            self._bus.discover()
            if (state := self._sound_state()) is not None:
                return state
            others = self._bus.types_on(models.STATE_TOPIC)
            if others and ours not in others and count * _POLL_SECONDS > _DISCOVERY_SECONDS:
                raise InputError(
                    f"The robot on {self._bus.name} is no {self._model.name}: it sends "
                    f"{min(others)}. Check --robot, --interface and --domain."
                )
            self._clock.sleep(_POLL_SECONDS)
        cause = "only states with bad CRCs" if self._has_crc else "nothing"
        raise InputError(
            f"In {_WAIT_SECONDS:g} s, {cause} came from a {self._model.name} on {self._bus.name}. "
            "Check its power and cable, --interface and --domain; or start rehearse first."
        )

    def _accepted_machine(self) -> int:
        """As in Unitree's SDK, 0 is a simulator."""
        found = int(self._state["mode_machine"])
        expected = self._model.mode_machine
        if not np.isin(found, [expected, 0] if self.is_simulated else [expected]):
            raise InputError(
                f"This G1's mode_machine is {found}, and the controller is for {expected}: their "
                f"gears, wrists or waists differ. {models.advice_for_g1(found)}"
            )
        return found
