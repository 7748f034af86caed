"""Signals from outside the loop: the socket, the camera's crop, and going stale."""

import socket
import stat
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from jaxrl_loco import InputError, SignalSender, run_robot
from jaxrl_loco.hardware import realsense
from jaxrl_loco.hardware.control.camera import Intrinsics, TrainedCamera
from jaxrl_loco.hardware.control.live import LiveSignals
from jaxrl_loco.hardware.control.signal_socket import listening
from jaxrl_loco.hardware.rehearsal.camera import SimulatedCamera
from jaxrl_loco.hardware.unitree.exports import open_export
from jaxrl_loco.hardware.unitree.models import MODELS
from jaxrl_loco.pretrained import locate_export
from tests.hardware.bench import Stage, SteppedClock, statuses, write_export

CAMERA = TrainedCamera((0.33, 0.0, 0.06), 0.75, (1.0, 0.96), (24, 6), 10.0)
SOCKET = Path("signals")


def seeing_export():
    return write_export("export", "go2", ", float[1, 24, 6] depth", camera=CAMERA._asdict())


def live_signals(clock, names=("depth",)):
    return LiveSignals(names, [open_export(seeing_export(), MODELS["go2"])], clock)


def until(is_done):
    deadline = time.monotonic() + 20
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_each_pixel_of_the_picture_comes_from_the_real_pixel_that_looks_the_same_way():
    real = Intrinsics(fx=240.0, fy=241.0, cx=243.2, cy=133.1)
    rows, columns = np.indices((270, 480))
    left = CAMERA.picture(10 + (real.cx - columns) / real.fx, real) - 10
    up = CAMERA.picture(10 + (real.cy - rows) / real.fy, real) - 10
    np.testing.assert_allclose(left[0], np.tan(0.5) * np.arange(5, -6, -2) / 6, atol=0.003)
    np.testing.assert_allclose(up[:, 0], np.tan(0.48) * np.arange(23, -24, -2) / 24, atol=0.003)
    assert not CAMERA.picture(np.full((24, 6), np.nan), None).any()


def test_a_camera_that_does_not_cover_the_view_is_refused_before_the_loop_starts():
    live = live_signals(SteppedClock())
    narrow = Intrinsics.of_view((240, 320), np.radians([69, 42]))
    with pytest.raises(InputError):
        live.put("depth", np.ones((240, 320)), narrow)
    with pytest.raises(InputError, match=r"sees 69 by 42 degrees .* trained on 57 by 55"):
        live.wait(1.0)


def test_frames_come_at_the_trained_rate_and_a_repeated_one_goes_stale():
    clock = SteppedClock()
    live = live_signals(clock)
    seen = []
    for frame in range(40):
        live.put("depth", np.full((24, 6), 1 + min(frame, 9)))
        values, stale = live.latest()
        seen.append((values["depth"][0, 0], bool(stale)))
        clock.sleep(1 / 30)
    assert [x for x, _ in seen[:10]] == [1, 1, 1, 4, 4, 4, 7, 7, 7, 10]
    assert seen[17] == (10, False) and seen[19] == (0, True)


def test_the_picture_has_only_the_trained_range_and_millimetres_are_refused():
    export = open_export(locate_export("pretrained:go2_parkour"), MODELS["go2"])
    live = LiveSignals(("depth",), [export], SteppedClock())
    frame = np.resize([0.1, 0.5, 2.5, 9.0], export.camera.shape)
    with pytest.raises(InputError, match="Send it in metres"):
        live.put("depth", 1000 * np.maximum(frame, 0.2))
    live.put("depth", frame)
    assert live.latest()[0]["depth"][0, :4].tolist() == [0, 0.5, 2.5, 0]


def test_a_program_sends_through_a_private_socket_and_a_bad_message_harms_no_other(capsys):
    live = live_signals(SteppedClock(), ("depth", "command"))
    sender = SignalSender(SOCKET)
    assert not sender.send("command", [0.1, 0, 0])
    with listening(SOCKET, live.put):
        assert stat.S_IMODE(SOCKET.stat().st_mode) == 0o600
        for message in (
            b"hello\n",
            b'{"name": "command", "shape": [99999999]}\n',
            b'{"name": "command", "shape": [1]}\n\0\0\0\0',
            b'{"name": "command", "shape": [3]}\n' + np.float32([0, np.nan, 0]).tobytes(),
            b'{"name": "\\u001b[2J", "shape": [1]}\n\0\0\0\0',
        ):
            with socket.socket(socket.AF_UNIX) as raw:
                raw.connect(str(SOCKET))
                raw.sendall(message)
                assert raw.recv(1) == b""
        assert not live.latest()[0] and sender.send("command", [0.5, 0, -0.25])
        until(lambda: live.latest()[0])
        with pytest.raises(InputError, match="another loop"), listening(SOCKET, live.put):
            pass
    sender.close()
    printed = capsys.readouterr().out
    assert live.latest()[0]["command"].tolist() == [0.5, 0, -0.25] and not SOCKET.exists()
    assert printed.count("refused") == 4 and "\x1b" not in printed


def test_a_file_is_never_replaced_by_the_socket():
    SOCKET.write_text("mine")
    with pytest.raises(InputError, match="is a file"), listening(SOCKET, print):
        pass
    assert SOCKET.read_text() == "mine"


def test_only_a_socket_that_nobody_holds_is_replaced(monkeypatch):
    monkeypatch.setenv("HOME", ".")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(str(SOCKET))
        with pytest.raises(InputError, match="another path"), listening(SOCKET, print):
            pass
    sender = SignalSender(f"~/{SOCKET}")
    with listening(SOCKET, print):
        assert sender.send("command", [0, 0, 0])
    sender.close()


@pytest.mark.parametrize("fault", ["cut_camera", "frozen_camera"])
def test_the_robot_stands_when_its_camera_fails_and_waits_for_centred_sticks(fault, capsys):
    script = f"0.1:start 2.2:A 2.3:forward=1 4:{fault} 6:mend 8:forward=0 8.2:forward=1"
    stage = Stage("go2", script)
    live = live_signals(stage.clock)
    stage.rehearsal.camera = SimulatedCamera(CAMERA, stage.rehearsal.body, live.put)
    live.wait(1.0)
    stage.drive("export", live=live, seconds=10)
    printed = capsys.readouterr().out
    heights, speeds = statuses(printed)
    assert speeds[3] > 0.2 and np.abs(speeds[5:8]).max() < 0.05 and speeds[9] > 0.2
    assert heights[3:10].min() > 0.17 and printed.count("depth is stale") == 1


@pytest.mark.parametrize("cut", [5.0, 5.6, 6.0])  # going up, on the landing, and going down
def test_the_bundled_go2_climbs_stairs_by_its_camera_and_stands_when_that_is_cut(cut, capsys):
    stage = Stage("go2", f"0.1:start 2.2:A 3:forward=0.8 {cut}:cut_camera", course="staircase")
    export = open_export(locate_export("pretrained:go2_parkour"), stage.model)
    live = LiveSignals(("depth",), [export], stage.clock)
    stage.rehearsal.camera = SimulatedCamera(export.camera, stage.rehearsal.body, live.put)
    live.wait(1.0)
    stage.drive("pretrained:go2_parkour", live=live, seconds=11)
    heights, speeds = statuses(capsys.readouterr().out)
    assert heights[5] > 0.15 + 3 * 0.17 and heights[7:10].min() > 0.2 + 0.17
    assert speeds[4:6].max() > 0.3 and np.abs(speeds[8:10]).max() < 0.15


def test_a_realsense_gives_metres_with_its_intrinsics(monkeypatch):
    rs = mock.Mock()
    profile = rs.pipeline().start()
    profile.get_device().first_depth_sensor().get_depth_scale.return_value = 0.001
    lens = profile.get_stream().as_video_stream_profile().get_intrinsics()
    lens.configure_mock(fx=240.0, fy=240.0, ppx=240.0, ppy=135.0)
    frame = rs.pipeline().wait_for_frames().get_depth_frame()
    frame.get_data.return_value = np.full((270, 480), 1500, np.uint16)
    monkeypatch.setitem(sys.modules, "pyrealsense2", rs)
    live = live_signals(SteppedClock())
    with realsense.streaming(live.put):
        until(lambda: live.latest()[0])
    np.testing.assert_allclose(live.latest()[0]["depth"], np.full((24, 6), 1.5), rtol=1e-6)
    rs.pipeline().stop.assert_called_once()


@pytest.mark.parametrize(
    ("has_camera", "flag", "message"),
    [
        (True, "--seconds=1", "needs .'depth'.*--signals or --realsense"),
        (True, "--live_command", "needs --signals"),
        (False, "--realsense", "has no camera"),
        (False, "--signals=signals", "takes no live signal"),
    ],
)
def test_run_robot_says_what_its_live_signals_lack(has_camera, flag, message):
    export = seeing_export() if has_camera else write_export("export", "go2")
    with pytest.raises(InputError, match=message):
        run_robot.main([f"--controller={export}", "--robot=go2", "--interface=lo", flag])
