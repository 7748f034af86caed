"""Both ends of Unitree's protocol and the physics between them, in simulated time."""

from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import g1
from jaxrl_loco.errors import InputError, SafetyStop
from jaxrl_loco.hardware.control.interface import MotorCommand
from jaxrl_loco.hardware.unitree.messages import crc
from jaxrl_loco.hardware.unitree.models import COMMAND_TOPIC, MODELS, STATE_TOPIC, find_model
from jaxrl_loco.hardware.unitree.robot import UnitreeRobot
from tests.hardware.bench import MemoryBus, Stage, SteppedClock, statuses, write_export

WALK = "0.1:start 2.2:A 2.3:forward=1"
REASONS = {
    "silence": "readings have stopped",
    "frozen": "readings have stopped",
    "bad_crc": "readings have stopped",
    "dead_imu": "IMU is dead",
    "frozen_imu": "IMU's readings are frozen",
    "infinite_gyro": "gyro is not finite",
    "dead_encoders": "every encoder reads zero",
    "frozen_encoders": "encoders' readings are frozen",
    "tip": "tilted",
    "loss=1": "readings have stopped",
    "delay=0.2": "readings have stopped",
}


def setting(name, value):
    return lambda message: message.__setitem__(name, value)


def test_a_go2_stands_walks_by_the_stick_stops_and_sinks_gently(capsys):
    stage = Stage("go2", "1:start 3.2:A 4:forward=1 6:forward=0 8:select")
    stage.drive(seconds=8.5, log=Path("log.csv"))
    heights, speeds = statuses(capsys.readouterr().out)
    assert heights[0] < 0.13 and (heights[3:8] > 0.2).all() and heights[-1] < 0.15
    assert speeds[5] > 0.2 and abs(speeds[3]) < 0.05 and abs(speeds[7]) < 0.05
    assert -np.diff(heights).min() < 0.15 and not stage.firmware.rejected

    log = np.genfromtxt("log.csv", delimiter=",", names=True, deletechars="")
    assert log.dtype.names[:2] == ("time", "FR_hip_joint.target") and len(log) == 425
    assert log["RL_calf_joint.kp"][[0, 100, 200, -1]].tolist() == [0, 60, 40, 0]
    assert log["RL_calf_joint.kd"][[0, 100, 200, -1]].tolist() == [8, 5, 1, 8]
    assert log["RL_calf_joint.position"][[0, 155]] == pytest.approx([-2.7, -1.8], abs=0.15)


def test_a_g1_stands_on_the_gantry_and_falls_onto_its_tether(capsys):
    Stage("g1", "0.1:start 3:A 3.2:select").drive(seconds=4)
    heights, _ = statuses(capsys.readouterr().out)
    assert heights[2] > 0.75 and 0.55 < heights[-1] < 0.7


@pytest.mark.parametrize(
    ("name", "fault"),
    [("go2", x) for x in REASONS] + [("g1", x) for x in ("bad_crc", "dead_encoders")],
)
def test_each_fault_is_answered_with_damping_in_three_periods_of_showing(name, fault):
    stage = Stage(name, f"{WALK} 2.5:{fault}", hangs=True)
    stiff = []
    stage.bus.edit[COMMAND_TOPIC] = lambda x: stiff.append(x["motor_cmd"]["kp"].any())
    with pytest.raises(SafetyStop, match=REASONS[fault]):
        stage.drive(seconds=3)
    last_stiff = np.flatnonzero(stiff)[-1]
    # The script's 2.5 s falls just before the command of step 125, which is the first to see it.
    assert 124 <= last_stiff < 125 + 3 < len(stiff)


def test_a_little_delay_and_loss_are_borne():
    stage = Stage("go2", f"0:delay=0.01 0:loss=0.2 {WALK}", hangs=True)
    stage.drive(seconds=3)
    assert 0.7 < stage.firmware.accepted / stage.bus.sent[COMMAND_TOPIC] < 0.9


def test_a_robot_that_leaves_all_it_can_at_zero_is_driven(capsys):
    def plain(state):
        state["tick"] = state["crc"] = state["bms_state"]["soc"] = 0
        state["motor_state"]["temperature"] = 0

    stage = Stage("go2", WALK, hangs=True)
    stage.bus.edit[STATE_TOPIC] = plain
    stage.drive(seconds=2.5)
    assert "Running the controller" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "edit", "reason"),
    [
        ("go2", setting("level_flag", 0), "a wrong level_flag"),
        ("g1", setting("mode_machine", 4), "a wrong mode_machine"),
        ("go2", lambda x: x["motor_cmd"]["mode"].fill(0), "a motor's mode other than 1"),
        ("go2", lambda x: x["motor_cmd"]["q"].fill(np.nan), "a number that is not finite"),
        ("go2", lambda x: x["motor_cmd"]["kd"].fill(-1), "a negative gain"),
    ],
)
def test_the_rehearsal_rejects_unsound_commands(name, edit, reason):
    stage = Stage(name)
    robot = stage.connect()
    robot.take_control()
    for edits in ([], [edit], [edit, lambda x: setting("crc", crc(x))(x)]):
        stage.bus.edit[COMMAND_TOPIC] = lambda x, edits=edits: [edit(x) for edit in edits]
        robot.drive(MotorCommand(0, 0, 1))
        stage.clock.sleep(0.01)
    stage.bus.edit.clear()
    stage.firmware.mode = "normal"
    robot.drive(MotorCommand(0, 0, 1))
    stage.clock.sleep(0.01)
    reasons = ["a bad CRC", reason, "Unitree's controller still in charge"]
    assert stage.firmware.accepted == 1 and stage.firmware.rejected == dict.fromkeys(reasons, 1)


@pytest.mark.parametrize("is_loopback", [True, False])
def test_another_g1_is_refused_and_mode_machine_0_is_only_for_simulators(is_loopback):
    stage = Stage("g1", is_loopback=is_loopback)
    stage.edit_states(setting("mode_machine", 11))
    with pytest.raises(InputError, match=r"is 11, and the controller is for 5.*mode_11\.urdf"):
        stage.connect()
    robot = UnitreeRobot(stage.bus, find_model("g1", 11), stage.clock)

    stage.edit_states(setting("mode_machine", 0))
    stage.clock.sleep(0.01)
    with pytest.raises(SafetyStop, match="mode_machine changed to 0"):
        robot.read()
    if is_loopback:
        stage.connect()
    else:
        with pytest.raises(InputError, match="mode_machine is 0"):
            stage.connect()
    assert stage.firmware.mode and not stage.bus.sent[COMMAND_TOPIC]


def test_another_robot_or_none_is_named():
    stage = Stage("g1")
    with pytest.raises(InputError, match="is no go2: it sends unitree_hg"):
        UnitreeRobot(stage.bus, MODELS["go2"], stage.clock)
    with pytest.raises(InputError, match="nothing came from a go2"):
        UnitreeRobot(MemoryBus(), MODELS["go2"], SteppedClock())


@pytest.mark.parametrize(
    ("machine", "absent"),
    [(11, []), (14, [13, 14]), (10, [13, 14, 20, 21, 27, 28])],  # from Unitree's examples
)
def test_each_g1_walks_with_its_joints_in_their_places_and_its_hands_left_out(machine, absent):
    names = np.array(list(MODELS["g1"].joint_limits))
    stored = {"robot": {"model": "<mujoco/>", "driven": names[:12].tolist()}, "task": {}}
    hand = ("left_hand_thumb_0_joint",)
    export = write_export("export", "g1", without=names[absent], hand=hand, jaxrl_loco=stored)
    stage = Stage("g1", WALK, hangs=True, machine=machine)
    sent = []
    stage.bus.edit[COMMAND_TOPIC] = lambda message: sent.append(message.copy())
    stage.drive(export, seconds=2.6)
    motors = sent[125]["motor_cmd"][:29]
    assert np.flatnonzero(motors["kp"] == 0).tolist() == absent
    assert motors["q"][[18, 25]] == pytest.approx(np.take(g1().home, [18, 25]))  # the elbows
    assert sent[0]["mode_machine"] == machine and not stage.firmware.rejected


def test_a_go2_below_freezing_is_not_taken_for_a_hot_one():
    stage = Stage("go2")
    readings = []
    for byte in (251, 130):
        stage.edit_states(lambda state, byte=byte: state["motor_state"]["temperature"].fill(byte))
        robot = stage.connect()
        stage.clock.sleep(0.01)
        readings.append(robot.read().casing_celsius[0])
    assert readings == [-5, 130]


def test_a_second_program_is_refused():
    stage = Stage("go2")
    first = stage.connect()
    first.take_control()
    stage.clock.step = lambda: (first.drive(MotorCommand(0, 0, 1)), stage.rehearsal.step())
    with pytest.raises(InputError, match="Another program is sending"):
        stage.connect().take_control()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_dry_run_sends_nothing_and_checks_the_signs(sign, capsys):
    stage = Stage("go2")

    def moved_by_hand(state):
        """Nose down at 0.4 rad/s, with one knee opening, and start pressed."""
        angle = 0.4 * stage.clock.now()
        state["imu_state"]["quaternion"] = np.cos(angle / 2), 0, np.sin(angle / 2), 0
        state["imu_state"]["gyroscope"][1] += sign * 0.4
        state["motor_state"]["q"][5] = angle - 2.6
        state["motor_state"]["dq"][5] = 0.4
        state["wireless_remote"][2] = 4 * (angle > 0.1)

    stage.edit_states(moved_by_hand)
    if sign > 0:
        stage.drive(seconds=1.5, dry_run=True)
    else:
        with pytest.raises(SafetyStop, match=r"disagree with their angles: gyro y\."):
            stage.drive(seconds=1.5, dry_run=True)
    printed = capsys.readouterr().out
    assert "FL_calf_joint up, pitched nose down" in printed and "button start" in printed
    assert f"Signs: {1 + (sign > 0)} rates agree" in printed and "Standing up" not in printed
    assert set(stage.bus.sent) == {STATE_TOPIC}


def test_an_excitation_swings_every_joint_of_a_hanging_robot_and_logs_only_that(monkeypatch):
    monkeypatch.setattr("jaxrl_loco.hardware.excitation.SECONDS", 4.0)
    stage = Stage("go2", WALK, hangs=True)
    stage.drive(excite=True, log=Path("log.csv"))
    time, targets, positions, _, kp, _ = np.split(
        np.loadtxt("log.csv", delimiter=",", skiprows=1), [1, 13, 25, 37, 49], axis=1
    )
    np.testing.assert_allclose(np.diff(time, axis=0), 0.005, atol=2e-5)
    assert len(time) == 800 and (kp == 40).all() and not stage.firmware.is_stiff
    assert (np.ptp(positions, axis=0) > 0.25).all() and (np.ptp(targets, axis=0) <= 0.5).all()
    assert np.abs(np.diff(targets, axis=0)).max() < 0.02


@pytest.mark.parametrize("excite", [False, True])
@pytest.mark.parametrize(
    ("fault", "column", "value"),
    [("infinite_gyro", "gyro_x", np.inf), ("dead_imu", "quaternion_w", 0)],
)
def test_a_log_ends_with_the_reading_that_stopped_the_robot(fault, column, value, excite):
    with pytest.raises(SafetyStop):
        Stage("go2", f"{WALK} 2.5:{fault}", hangs=True).drive(log=Path("log.csv"), excite=excite)
    log = np.genfromtxt("log.csv", delimiter=",", names=True, deletechars="")
    assert log[column][-1] == value != log[column][-2]
    assert log["FR_hip_joint.kp"][-2:].tolist() == [40, 0]
