"""The states and the safety rules, on a two-joint robot and a clock that the test controls."""

import dataclasses
import itertools
import math
import signal
import threading

import numpy as np
import pytest

from jaxrl_loco.errors import InputError, Interrupted, SafetyStop
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import Reading, RobotInterface
from jaxrl_loco.hardware.control.loop import ControlLoop
from jaxrl_loco.hardware.control.repertoire import Repertoire
from tests.hardware.bench import SteppedClock

DT = 0.02
FAULT_AT = 3.0  # s, when the controller is running


def sway(state, signals):
    return state + 1, np.array([0.5, -1.0]) + 0.4 * np.sin(state)


CONTROLLER = RobotController(
    step=sway,
    state_size=1,
    signal_sizes={"gyro": 3, "joint_pos": 2, "command": 3},
    control_dt=DT,
    joint_names=("hip", "knee"),
    kp=np.array([30.0, 40.0]),
    kd=np.array([1.0, 2.0]),
    damping_kd=np.array([7.0, 8.0]),
    start_pose=np.array([0.5, -1.0]),
    joint_limits=np.array([[-1.0, 1.0], [-2.0, 0.1]]),
    command_range=np.array([[-0.6, -0.4, -0.8], [1.0, 0.4, 0.8]]),
)


class Toy(RobotInterface):
    """`spoil` changes each reading from `since` on."""

    joint_names = ("knee", "hip")

    def __init__(self, spoil=lambda x: x, since=FAULT_AT, presses=((0.2, "start"), (2.5, "A"))):
        self.clock = SteppedClock()
        self.sent = []
        self.spoil = spoil
        self._since = since - 1e-6
        self._presses = presses
        self._angles = np.array([-1.8, 0.2])
        self._random = np.random.default_rng(0)

    def read(self):
        now = self.clock.now()
        held = frozenset(name for time, name in self._presses if -1e-6 < now - time < 0.1)
        noise = self._random.normal(0, 0.01, 5)
        reading = Reading(self._angles, noise[:2], np.array([1.0, 0, 0, 0]), noise[2:], held)
        return self.spoil(reading) if now >= self._since else reading

    def drive(self, command):
        self.sent.append((self.clock.now(), command))
        self._angles = np.where(command.kp > 0, command.targets, self._angles)

    def run(self, seconds=4.0, observers=(), **changes):
        controller = dataclasses.replace(CONTROLLER, **changes)
        ControlLoop(self, controller, observers=observers, clock=self.clock).run(seconds)

    def stiff_times(self):
        return [time for time, command in self.sent if command.kp.any()]

    def at(self, seconds):
        return next(command for time, command in self.sent if time >= seconds - 1e-6)

    def assert_damped(self, by):
        last = self.stiff_times()[-1]
        damping = [(time, command) for time, command in self.sent if time > last]
        assert last > FAULT_AT - DT - 1e-6 and damping[0][0] < by + 1e-6
        assert damping[-1][0] - damping[0][0] > 2
        assert all(command.kd.tolist() == [8, 7] for _, command in damping)


def reads(**values):
    arrays = {name: np.array(x, float) if isinstance(x, list) else x for name, x in values.items()}
    return lambda reading: dataclasses.replace(reading, **arrays)


def stuck_knee(reading):
    return reads(joint_pos=[-1, reading.joint_pos[1]], joint_vel=[0, reading.joint_vel[1]])(reading)


def test_it_stands_up_runs_and_damps_by_the_buttons_with_joints_matched_by_name(capsys):
    presses = ((0.1, "A"), (0.5, "start"), (1, "A"), (3, "A"), (4, "select"), (5, "start"))
    robot = Toy(presses=presses)
    robot.run(5.5)
    assert robot.stiff_times()[0] == pytest.approx(0.5)
    np.testing.assert_allclose(robot.at(0.5).targets, [-1.8, 0.2])
    np.testing.assert_allclose(robot.at(1.5).targets, [-1.4, 0.35])
    np.testing.assert_allclose(robot.at(2.98).targets, [-1, 0.5])
    np.testing.assert_allclose(robot.at(3.02).targets, np.array([-1, 0.5]) + 0.4 * math.sin(1))
    assert (robot.at(3.5).kp.tolist(), robot.at(3.5).kd.tolist()) == ([40, 30], [2, 1])
    assert not robot.at(4).kp.any() and robot.at(5).kp.all() and not robot.sent[-1][1].kp.any()
    assert "Timing: 376 steps of 20 ms, and 0 overran" in capsys.readouterr().out


@pytest.mark.parametrize("presses", [((0, "start"),), ((1, "start"), (1, "select"))])
def test_start_does_nothing_if_held_from_the_first_or_with_select(presses):
    robot = Toy(presses=presses)
    robot.run(2)
    assert len(robot.sent) == 100 and not robot.stiff_times()


@pytest.mark.parametrize(
    ("spoil", "periods", "reason"),
    [
        (reads(quaternion=[0, 0, 0, 0]), 0, "IMU is dead"),
        (reads(quaternion=[math.cos(0.42), math.sin(0.42), 0, 0]), 0, "tilted"),
        (reads(quaternion=[0, 0, 1, 0]), 0, "tilted"),
        (reads(gyro=[np.inf, 0, 0]), 0, "gyro is not finite"),
        (reads(gyro=[0, -40, 0]), 0, "impossible 40 rad/s"),
        (reads(gyro=[0, 0, 0]), 3, "IMU's readings are frozen"),
        (reads(joint_pos=[0, 0]), 0, "every encoder reads zero"),
        (reads(joint_pos=[np.nan, 0]), 0, "joint_pos is not finite"),
        (reads(joint_pos=[-1, 1.4]), 0, "hip reads 1.4 rad"),
        (reads(joint_vel=[-70, 0]), 0, "knee reads an impossible -70"),
        (reads(joint_pos=[-1, 0.5], joint_vel=[0.01, 0]), 3, "encoders' readings are frozen"),
        (stuck_knee, 4, "knee is frozen"),
        (reads(sticks=(np.nan, 0, 0)), 0, "sticks is not finite"),
        (reads(signals={"command": [np.nan, 0, 0]}), 0, "command is not finite"),
        (lambda reading: None, 2, "readings have stopped"),
    ],
)
def test_a_bad_reading_ends_in_damping_and_says_why(spoil, periods, reason):
    robot = Toy(spoil)
    with pytest.raises(SafetyStop, match=reason):
        robot.run()
    robot.assert_damped(by=FAULT_AT + periods * DT)


def test_readings_just_within_the_rules_and_two_lost_in_a_row_are_borne():
    count = itertools.count()
    edge = reads(
        quaternion=[math.cos(0.39), 0, math.sin(0.39), 0],
        casing_celsius=[85, 85],
        winding_celsius=[120, 120],
        battery_percent=20,
    )
    robot = Toy(lambda reading: edge(reading) if next(count) % 3 == 2 else None)
    robot.run()
    assert robot.stiff_times()[-1] == pytest.approx(16 - DT)  # Never level, it stops for 10 s.


def test_a_simulator_at_rest_and_a_hand_without_an_imu_are_not_frozen():
    simulated = Toy(reads(gyro=[0, 0, 0], joint_vel=[0, 0]), since=0)
    simulated.is_simulated = True
    simulated.run(step=lambda state, signals: (state, CONTROLLER.start_pose))
    hand = Toy(reads(gyro=[0, 0, 0]), since=0)
    hand.run(signal_sizes={"joint_pos": 2})
    assert min(simulated.stiff_times()[-1], hand.stiff_times()[-1]) > 3.9


def test_a_faulty_robot_will_not_stand_up(capsys):
    robot = Toy(reads(quaternion=[0, 0, 0, 0]), since=0)
    robot.run(1)
    assert not robot.stiff_times()
    assert "It cannot stand up: the IMU is dead" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("given", "command"),
    [
        ({"sticks": (0.5, -0.5, 0.04)}, [0.5, -0.2, 0]),
        ({"sticks": (-1, 3, -9)}, [-0.6, 0.4, -0.8]),
        ({"signals": {"command": np.array([50, -0.1, -50])}}, [1, -0.1, -0.8]),
    ],
)
def test_commands_are_mapped_and_clamped_and_so_are_targets(given, command):
    seen = []

    def wild(state, signals):
        seen.append(signals)
        return state, np.array([9.0, -9.0])

    robot = Toy(reads(**given), since=2.52)
    robot.run(2.6, step=wild, max_speed=2)
    np.testing.assert_allclose(seen[1]["command"], command, rtol=1e-6)
    assert seen[0]["joint_pos"].tolist() == [0.5, -1]
    assert robot.at(2.5).targets.tolist() == [-2, 1]


def from_the_fault_on(robot, misbehave):
    def step(state, signals):
        is_time = robot.clock.now() > FAULT_AT - 1e-6
        return (is_time and misbehave(state)) or sway(state, signals)

    return step


@pytest.mark.parametrize(
    ("misbehave", "error"),
    [(lambda x: (x, np.array([np.nan, 0])), SafetyStop), (lambda x: 1 / 0, ZeroDivisionError)],
)
def test_a_failing_controller_ends_in_damping(misbehave, error):
    robot = Toy()
    with pytest.raises(error):
        robot.run(step=from_the_fault_on(robot, misbehave))
    robot.assert_damped(by=FAULT_AT)


def test_a_loop_that_is_always_a_little_slow_ends_in_damping():
    robot = Toy()
    with pytest.raises(SafetyStop, match="fell behind"):
        robot.run(step=from_the_fault_on(robot, lambda state: robot.clock.sleep(1.4 * DT)))
    robot.assert_damped(by=FAULT_AT + 6 * DT)


def test_a_loop_that_hangs_is_damped_while_it_hangs():
    robot = Toy()
    damped = threading.Event()
    outcomes = []

    def hang(state):
        drive = robot.drive
        robot.drive = lambda command: (drive(command), damped.set())
        robot.clock.sleep(3 * DT)
        outcomes.append(damped.wait(30))

    with pytest.raises(SafetyStop, match="fell behind"):
        robot.run(step=from_the_fault_on(robot, hang))
    assert outcomes == [True]
    robot.assert_damped(by=FAULT_AT + 3 * DT)


@pytest.mark.parametrize("name", ["INT", "TERM", "QUIT", "TSTP", "USR1", "ALRM"])
def test_a_signal_ends_in_damping(name):
    number = getattr(signal, f"SIG{name}")
    before = signal.getsignal(number)
    robot = Toy()
    with pytest.raises(Interrupted, match=f"signal {number:d}") as stop:
        robot.run(step=from_the_fault_on(robot, lambda state: signal.raise_signal(number)))
    robot.assert_damped(by=FAULT_AT + DT)
    assert stop.value.signal_number == number and signal.getsignal(number) == before


def test_a_slow_observer_holds_nothing_up_and_a_failing_one_is_reported():
    robot = Toy()
    finished = threading.Event()
    robot.spoil = lambda reading: finished.set() or reading

    def observe(tick):
        assert finished.wait(30)
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        robot.run(observers=[observe])
    assert robot.stiff_times()[-1] > FAULT_AT - 2 * DT and not robot.sent[-1][1].kp.any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"joint_names": ("hip", "elbow")}, "robot has no joint named 'elbow'"),
        ({"joint_names": ("hip",)}, "controller has no joint named 'knee'"),
        ({"signal_sizes": {"height": 1}}, r"also needs \['height'\]"),
        ({"command_range": None}, r"also needs \['command'\]"),
    ],
)
def test_a_controller_that_does_not_fit_is_refused(changes, message):
    robot = Toy()
    with pytest.raises(InputError, match=message):
        robot.run(**changes)
    assert not robot.sent


def test_a_wheel_gets_a_speed_only_while_running_and_a_turned_imu_is_no_tilt():
    on_its_side = np.array([1.0, 1, 0, 0]) / 2**0.5
    robot = Toy(lambda reading: dataclasses.replace(reading, quaternion=on_its_side), since=0)
    robot.stand_up = robot.stand_up._replace(least_kp=50)
    wheeled = {"wheels": ("hip",), "kp": np.array([0.0, 40]), "start_pose": np.array([0, -1.0])}
    robot.run(imu_quat=tuple(on_its_side), **wheeled)
    assert robot.at(1).kp.tolist() == [50, 0] and robot.at(1).target_speeds is None
    running = robot.at(3)
    assert running.target_speeds.tolist() == [0, running.targets[1]] and running.kp[1] == 0
    assert robot.sent[-1][1].target_speeds is None


def holds(targets, **changes):
    return dataclasses.replace(CONTROLLER, step=lambda x, _: (x, np.array(targets)), **changes)


def run_with(robot, repertoire, seconds):
    main = holds([0.5, -1.0])
    ControlLoop(robot, main, clock=robot.clock, repertoire=repertoire).run(seconds)


def test_a_skill_fades_in_from_its_button_and_hands_back_at_its_end():
    robot = Toy(presses=((0.2, "start"), (2.3, "B"), (2.5, "A"), (3.0, "B")))
    run_with(robot, Repertoire(skills={"B": holds([0.8, -1.0], seconds=1.0)}), 5.0)
    hip = [robot.at(time).targets[1] for time in (2.4, 2.9, 3.08, 3.9, 4.08, 4.5)]
    assert hip == pytest.approx([0.5, 0.5, 0.6, 0.8, 0.7, 0.5])


@pytest.mark.parametrize(("pose", "stick"), [([-0.2, -1.0], 0), ([0.5, -1.0], 1)])
def test_a_skill_does_not_start_far_from_its_pose_or_on_the_move(pose, stick):
    robot = Toy(reads(sticks=(stick, 0, 0)), presses=((0.2, "start"), (2.5, "A"), (3.2, "B")))
    run_with(robot, Repertoire(skills={"B": holds([0.8, -1.0], start_pose=np.array(pose))}), 4.0)
    assert robot.at(3.9).targets[1] == 0.5


@pytest.mark.parametrize(
    ("sticks", "yaw"), [((1, 0, -1), -0.3), ((0.5, 0, 1), 0.6), ((0, 0, 1), 0.8)]
)
def test_a_turn_is_slowed_to_the_cornering_that_was_trained(sticks, yaw):
    reading = Reading(np.zeros(2), np.zeros(2), np.eye(4)[0], np.zeros(3), sticks=sticks)
    signals = dataclasses.replace(CONTROLLER, most_cornering=0.3).signals_of(reading)
    assert signals["command"] == pytest.approx([sticks[0], 0, yaw])


def test_a_robot_that_was_never_running_gets_up_only_to_stand(capsys):
    robot = Toy(since=0, presses=((0.2, "start"),))
    robot.spoil = lying_until(robot, 1.0)
    run_with(robot, Repertoire(get_up=holds([0.7, -1.0])), 4.0)
    printed = capsys.readouterr().out
    assert "Getting up" in printed and "Standing. Press A" in printed and "Running" not in printed


def test_an_orientation_that_is_frozen_while_the_gyro_turns_ends_in_damping():
    robot = Toy(lambda reading: reads(gyro=reading.gyro + 1)(reading))
    with pytest.raises(SafetyStop, match="orientation is frozen"):
        robot.run()
    robot.assert_damped(by=FAULT_AT + 3 * DT)


def lying_until(robot, seconds):
    on_its_side = reads(quaternion=[0.7071, 0.7071, 0, 0])
    return lambda reading: on_its_side(reading) if robot.clock.now() < seconds else reading


def test_a_fallen_robot_is_limp_until_start_and_then_gets_up_and_runs_on():
    robot = Toy(presses=((0.2, "start"), (2.5, "A"), (4.0, "start")))
    robot.spoil = lying_until(robot, 5.0)
    run_with(robot, Repertoire(get_up=holds([0.7, -1.0])), 6.5)
    assert not [time for time in robot.stiff_times() if FAULT_AT - 1e-6 < time < 4 - 1e-6]
    hip = [robot.at(time).targets[1] for time in (4.0, 5.4, 6.0)]
    assert hip == pytest.approx([0.7, 0.7, 0.5])


def test_a_robot_that_cannot_get_up_stops_trying():
    robot = Toy(presses=((0.2, "start"), (2.5, "A"), (4.0, "start")))
    robot.spoil = lying_until(robot, 99)
    run_with(robot, Repertoire(get_up=holds([0.7, -1.0])), 14)
    assert robot.stiff_times()[-1] == pytest.approx(12, abs=2 * DT)


def test_a_get_up_controller_waives_no_rule_but_the_tilt():
    robot = Toy(reads(quaternion=[0, 0, 0, 0]))
    with pytest.raises(SafetyStop, match="IMU is dead"):
        run_with(robot, Repertoire(get_up=holds([0.7, -1.0])), 4)


def test_controllers_of_different_periods_are_refused():
    with pytest.raises(InputError, match="periods differ"):
        run_with(Toy(), Repertoire(get_up=holds([0.7, -1.0], control_dt=0.03)), 1)


def commands_seen(robot, seconds, repertoire=None, **changes):
    """Gives a function from a time to the command that the main controller then had."""
    seen = {}

    def record(state, signals):
        seen[round(robot.clock.now(), 2)] = signals["command"].tolist()
        return state, CONTROLLER.start_pose

    main = dataclasses.replace(CONTROLLER, step=record, **changes)
    ControlLoop(robot, main, clock=robot.clock, repertoire=repertoire).run(seconds)
    return seen.get


def during(robot, *spells):
    """Each spell is a start, an end, and the values that the readings then have."""

    def spoil(reading):
        for start, end, values in spells:
            if start - 1e-6 < robot.clock.now() < end - 1e-6:
                reading = reads(**values)(reading)
        return reading

    robot.spoil = spoil
    return robot


FORWARD = {"sticks": (1, 0, 0)}


@pytest.mark.parametrize(
    "pushed", [FORWARD, {"sticks": (0, 0, -0.06)}, {"signals": {"command": [0, 0.3, 0]}}]
)
def test_start_and_a_do_nothing_while_a_stick_is_pushed(pushed):
    presses = ((0.2, "start"), (1, "start"), (3.5, "A"), (4.5, "A"))
    robot = during(Toy(since=0, presses=presses), (0, 0.6, pushed), (3.2, 4, pushed))
    command_at = commands_seen(robot, 5)
    assert robot.stiff_times()[0] == pytest.approx(1)
    assert command_at(4.48) is None and command_at(4.5) == [0, 0, 0]


@pytest.mark.parametrize("cause", ["get-up", "clip's end", "A"])
def test_after_a_hand_over_the_sticks_are_ignored_until_they_are_centred(cause):
    presses = {"get-up": [(3.2, "start")], "clip's end": [(3, "B")], "A": [(3, "B"), (3.8, "A")]}
    robot = Toy(since=0, presses=((0.2, "start"), (2.5, "A"), *presses[cause]))
    fall = [(3, 3.4, {"quaternion": [0.7071, 0.7071, 0, 0]})] * (cause == "get-up")
    during(robot, *fall, (3.5, 5, FORWARD), (5.2, 6, FORWARD))
    other = holds([0.7, -1.0], seconds=1.0)
    command_at = commands_seen(robot, 5.5, Repertoire(get_up=other, skills={"B": other}))
    assert command_at(4.2) == command_at(4.9) == [0, 0, 0] and command_at(5.3) == [1, 0, 0]


@pytest.mark.parametrize(
    ("given", "changes", "command"),
    [
        (FORWARD, {}, [1, 0, 0]),
        ({"sticks": (0.5, 0, 1)}, {}, [0.5, 0, 2]),
        ({"sticks": (-1, 1, 0)}, {}, [-(0.5**0.5), 0.5**0.5, 0]),
        ({"signals": {"command": np.array([3, 0, 0])}}, {}, [1, 0, 0]),
        (FORWARD, {"max_speed": 2.5}, [2.5, 0, 0]),
        (FORWARD, {"max_speed": 5}, [3, 0, 0]),
    ],
)
def test_the_speed_is_one_metre_a_second_at_most_unless_raised(given, changes, command):
    fast = np.array([[-2, -1.5, -2], [3, 1.5, 2]])
    command_at = commands_seen(Toy(reads(**given)), 3.1, command_range=fast, **changes)
    assert command_at(3.04) == pytest.approx(command)


def test_a_skill_keeps_to_the_main_controllers_speed():
    skills = Repertoire(skills={"B": CONTROLLER})
    main = dataclasses.replace(CONTROLLER, max_speed=0.3)
    assert skills.matched_to(Toy(), main).skills["B"].max_speed == 0.3


def test_a_lost_remote_stands_the_robot_until_it_is_back_with_centred_sticks():
    spells = (2.6, 4, FORWARD), (3, 3.5, {"has_remote": False}), (4.2, 5, FORWARD)
    command_at = commands_seen(during(Toy(since=0), *spells), 4.5)
    assert [command_at(time)[0] for time in (2.9, 3, 3.9, 4.3)] == [1, 0, 0, 1]


def test_a_button_that_is_down_as_the_remote_returns_is_no_press():
    robot = during(Toy(since=0, presses=((1, "start"),)), (0.5, 1, {"has_remote": False}))
    robot.run(2)
    assert not robot.stiff_times()


def test_sticks_that_stay_the_same_for_ten_seconds_stand_the_robot_but_a_hand_does_not():
    stuck = commands_seen(Toy(reads(**FORWARD)), 13.5)
    assert stuck(12.9) == [1, 0, 0] and stuck(13.1) == [0, 0, 0]
    held = commands_seen(Toy(lambda x: reads(sticks=(0.5 + x.gyro[0] / 10, 0, 0))(x)), 13.5)
    assert held(13.1)[0] == pytest.approx(0.5, abs=0.01)


def test_without_a_remote_a_skill_ends_and_a_controller_that_cannot_stand_lies_down():
    robot = Toy(reads(has_remote=False), presses=((0.2, "start"), (2.5, "A"), (2.7, "B")))
    run_with(robot, Repertoire(skills={"B": holds([0.8, -1.0])}), 7)
    assert [robot.at(time).targets[1] for time in (5.9, 6.5)] == pytest.approx([0.8, 0.5])
    with pytest.raises(SafetyStop, match="remote is lost"):
        Toy(reads(has_remote=False)).run(20, command_range=None, signal_sizes={"gyro": 3})


def assert_it_stood_and_lay_down(robot):
    """From the fault on, it takes 2 s to stand, and 2 s to reach the pose that it rose from."""
    assert robot.at(FAULT_AT + 1.9).kp.all()
    assert robot.stiff_times()[-1] == pytest.approx(FAULT_AT + 4, abs=3 * DT)
    assert robot.at(robot.stiff_times()[-1]).targets == pytest.approx([-1.8, 0.2], abs=0.01)
    assert not robot.sent[-1][1].kp.any()


@pytest.mark.parametrize(
    ("worn", "reason"),
    [
        ({"casing_celsius": [30, 86]}, "hip is too hot: its casing"),
        ({"winding_celsius": [121, 30]}, "knee is too hot: its winding"),
        ({"battery_percent": 19}, "battery is low"),
    ],
)
def test_a_worn_robot_stands_and_lies_down_even_if_the_reading_recovers(worn, reason):
    robot = during(Toy(since=0), (2.6, 9, FORWARD), (FAULT_AT, FAULT_AT + 0.1, worn))
    forward = []
    with pytest.raises(SafetyStop, match=reason):
        robot.run(9, step=lambda x, signals: forward.append(signals["command"][0]) or sway(x, {}))
    assert forward[5:] == [1] * 20 + [0] * 100
    assert_it_stood_and_lay_down(robot)


def test_the_end_of_the_time_lays_the_robot_down():
    robot = Toy()
    robot.run(FAULT_AT)
    assert_it_stood_and_lay_down(robot)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ])
def test_a_signal_that_nobody_sent_lays_the_robot_down(number):
    robot = Toy()
    with pytest.raises(Interrupted, match=f"signal {number:d}"):
        robot.run(9, step=from_the_fault_on(robot, lambda _: signal.raise_signal(number)))
    assert_it_stood_and_lay_down(robot)


def test_a_log_that_fails_lays_the_robot_down():
    robot = Toy()
    has_failed = threading.Event()

    def observe(tick):
        if tick.time > FAULT_AT - 2.5 * DT:
            if tick.time > FAULT_AT - 1.5 * DT:  # By now, the first failure has been noted.
                has_failed.set()
            raise OSError("full")

    robot.spoil = lambda reading: has_failed.wait(30) and reading
    with pytest.raises(OSError, match="full"):
        robot.run(9, observers=[observe])
    assert_it_stood_and_lay_down(robot)


def test_select_and_a_loss_of_control_still_damp_at_once_while_it_stops():
    robot = Toy(reads(battery_percent=5), presses=((0.2, "start"), (2.5, "A"), (3.5, "select")))
    with pytest.raises(SafetyStop, match="battery is low"):
        robot.run()
    robot.assert_damped(by=3.5)
    robot = during(Toy(), (3, 9, {"battery_percent": 5}), (3.5, 9, {"quaternion": [0, 0, 1, 0]}))
    with pytest.raises(SafetyStop, match="tilted"):
        robot.run()
    robot.assert_damped(by=3.5)


def test_wear_is_warned_of_once_before_it_stops_anything(capsys):
    Toy(reads(battery_percent=29, casing_celsius=[76, 75])).run()
    battery, knee = sorted(x for x in capsys.readouterr().out.splitlines() if "Warning" in x)
    assert "battery is at 29%" in battery and "casing of knee is at 76 C" in knee


def test_a_fixed_signal_reaches_the_controller():
    def echo(state, signals):
        return state, signals["pose"]

    posed = dataclasses.replace(CONTROLLER, step=echo, signal_sizes={"pose": 2})
    robot = Toy()
    controller = posed.with_signals({"pose": np.array([0.3, -0.9])})
    ControlLoop(robot, controller, clock=robot.clock).run(3)
    assert robot.at(2.8).targets.tolist() == [-0.9, 0.3]
    with pytest.raises(InputError, match="Give 2 numbers"):
        posed.with_signals({"pose": np.zeros(3)})
