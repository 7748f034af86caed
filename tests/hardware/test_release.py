"""Taking a robot from Unitree's controller: only when it is sound, agreed to, and safe."""

import io
from pathlib import Path

import pytest

from jaxrl_loco.errors import InputError, WriteError
from jaxrl_loco.hardware.unitree import services
from jaxrl_loco.hardware.unitree.models import COMMAND_TOPIC
from tests.hardware.bench import Stage, write_export
from tests.test_writing import no_room_past

SWITCHER = "rt/api/motion_switcher"
BOTH = pytest.mark.parametrize("name", ["go2", "g1"])


class Terminal(io.StringIO):
    def isatty(self):
        return True


def assert_untouched(stage):
    assert stage.firmware.mode and not stage.bus.sent[COMMAND_TOPIC]
    assert not stage.bus.sent["rt/api/sport/request"] and not Path("log.csv").exists()


@BOTH
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("low_battery", "battery is low"),
        ("hot_motor", "too hot"),
        ("dead_imu", "IMU is dead"),
        ("frozen_imu", "frozen"),
        ("frozen_encoders", "frozen"),
    ],
)
def test_an_unsound_robot_is_not_released(name, fault, reason):
    stage = Stage(name, f"before:{fault}", stands=True)
    with pytest.raises(InputError, match=f"left as it is, because .*{reason}"):
        stage.drive(seconds=1, log=Path("log.csv"))
    assert_untouched(stage)


def test_a_controller_that_gives_no_numbers_is_found_before_the_release(monkeypatch):
    stage = Stage("g1")
    step = lambda self, state, signals: (state, signals["joint_pos"] * float("nan"))  # noqa: E731
    monkeypatch.setattr("jaxrl_loco.hardware.control.onnx_file.OnnxFile.__call__", step)
    with pytest.raises(InputError, match="not finite"):
        stage.drive(seconds=1)
    assert_untouched(stage)


def test_a_log_that_cannot_be_written_is_found_before_the_release():
    stage = Stage("g1")
    export = write_export("export", "g1")
    with no_room_past(100), pytest.raises(WriteError, match="cannot be written"):
        stage.drive(export, seconds=1, log=Path("log.csv"))
    assert_untouched(stage)


@BOTH
@pytest.mark.parametrize(
    ("keyboard", "answer"), [(io.StringIO, "yes\n"), *((Terminal, x) for x in ("yes\n", "\n", ""))]
)
def test_only_a_yes_at_a_terminal_releases_it(name, keyboard, answer, monkeypatch):
    monkeypatch.setattr("sys.stdin", keyboard(answer))
    stage = Stage(name, stands=True)
    if keyboard is Terminal and answer == "yes\n":
        stage.drive(seconds=0.1, release=False)
        assert not stage.firmware.mode and stage.firmware.accepted
        return
    with pytest.raises(InputError, match="not yes" if keyboard is Terminal else "give --release"):
        stage.drive(seconds=0.1, release=False, log=Path("log.csv"))
    assert_untouched(stage)


def test_a_fault_that_comes_while_it_waits_for_the_answer_is_seen(monkeypatch):
    stage = Stage("go2")

    def spoil(state):
        state["bms_state"]["soc"] = 10

    terminal = Terminal()
    terminal.readline = lambda: stage.edit_states(spoil) or "yes"
    monkeypatch.setattr("sys.stdin", terminal)
    with pytest.raises(InputError, match="battery is low"):
        stage.drive(seconds=1, release=False)
    assert_untouched(stage)


@pytest.mark.parametrize("lying_down_seconds", [1.5, 7])
def test_a_standing_go2_is_on_the_floor_when_it_is_released(lying_down_seconds, monkeypatch):
    setting = "jaxrl_loco.hardware.rehearsal.firmware._LYING_DOWN_SECONDS"
    monkeypatch.setattr(setting, lying_down_seconds)
    stage = Stage("go2", stands=True)
    heights = []

    def step():
        stage.rehearsal.step()
        heights.extend([stage.rehearsal.body.height] * bool(stage.firmware.mode))

    stage.clock.step = step
    stage.connect().take_control()
    assert heights[0] > 0.25 and heights[-1] < 0.15 and not stage.firmware.mode


@pytest.mark.parametrize("is_loopback", [True, False])
def test_a_go2_that_agrees_to_lie_down_and_does_not_is_not_released(is_loopback):
    stage = Stage("go2", stands=True, is_loopback=is_loopback)
    stage.firmware._lie_down = lambda share: None
    with pytest.raises(InputError, match="would not lie down"):
        stage.connect().take_control()
    assert stage.firmware.mode == "normal" and stage.bus.sent["rt/api/sport/response"]


def test_it_asks_every_five_seconds_for_as_long_as_it_takes():
    stage = Stage("g1")
    asked_at = []

    def note(request):
        if request["header"]["identity"]["api_id"] == services.RELEASE_MODE:
            asked_at.append(stage.clock.now())

    def stall(response):
        if stage.clock.now() < 23:
            assert not stage.bus.sent[COMMAND_TOPIC]
            response["data"] = '{"name": "normal"}'

    stage.bus.edit |= {f"{SWITCHER}/request": note, f"{SWITCHER}/response": stall}
    stage.drive(seconds=0.1)
    assert len(asked_at) == 5 and stage.firmware.accepted and stage.clock.now() < 24


def test_the_first_request_to_each_service_may_be_lost():
    stage = Stage("go2", stands=True)
    for topic in (f"{SWITCHER}/request", "rt/api/sport/request"):

        def spoil_first(request, topic=topic):
            if stage.bus.sent[topic] == 1:
                request["header"]["identity"]["api_id"] = 0

        stage.bus.edit[topic] = spoil_first
    stage.connect().take_control()
    assert not stage.firmware.mode


def test_only_a_simulator_may_lack_a_motion_switcher(monkeypatch, capsys):
    monkeypatch.setattr(services.Client, "is_served", lambda self: False)
    Stage("go2").connect().take_control()
    assert "has no motion switcher" in capsys.readouterr().err
    with pytest.raises(InputError, match="does not answer"):
        Stage("go2", is_loopback=False).connect().take_control()
