"""The two commands: what they refuse, and a rehearsal between processes, on loopback."""

import json
import os
import pty
import signal
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from jaxrl_loco import rehearse, run_robot
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.hardware.rehearsal.events import Event, keyboard
from jaxrl_loco.hardware.unitree.dds import configuration
from jaxrl_loco.hardware.unitree.exports import open_export
from jaxrl_loco.hardware.unitree.models import MODELS
from tests.hardware.bench import write_export
from tests.small import ROOT, run_python, start_python

GO2 = ["--robot=go2", "--interface=lo"]
IMPORTED = {"robot": {"model": "<mujoco/>"}}
HEIGHT = {"signals": ", float[1, 1] height", "signal_ranges": {"height": (0.2, 0.3)}}
CLIPS = {
    "signals": ", float[1, 1] clip",
    "clip_seconds": (1, 2),
    "clip_starts": [[0.1] * 12, [0.2] * 12],
}


def wire(name):
    """A domain whose ports are below those that the system hands out, and likely to be free."""
    return [f"--robot={name}", "--interface=lo", f"--domain={1 + os.getpid() % 100}"]


def read_until(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError(f"No {text!r} in: {''.join(lines)}{process.stderr.read()}")


@pytest.mark.parametrize(
    ("name", "ending", "status", "reason"),
    [("go2", "", 129, "signal 1"), ("g1", "7:dead_imu", 1, "the IMU is dead")],
)
def test_a_rehearsal_between_two_processes(name, ending, status, reason):
    write_export("export", name)
    # Each press is repeated, and the timeout is long, since a loaded machine may stall either side.
    presses = "0.2:start 0.8:start 1.4:start 2.6:A 3.2:A 3.8:A 4.4:A 5:A"
    script = f"--script={presses} 2.6:forward=1 {ending}"
    hang = f"--hang={name == 'g1'}"
    robot = start_python("-m", "jaxrl_loco.rehearse", *wire(name), script, hang, "--seconds=100")
    runner = None
    try:
        read_until(robot, "A simulated")
        options = ["--controller=export", "--timeout=10", "--seconds=100"]
        runner = start_python("-m", "jaxrl_loco.run_robot", *wire(name), *options)
        read_until(runner, "Running the controller")
        if not ending:
            assert "stiff  height 0.2" in read_until(robot, "6.00 s")
            runner.send_signal(signal.SIGHUP)
        printed, errors = runner.communicate(timeout=100)
        assert runner.returncode == status and reason in errors and "Timing:" in printed
        assert "Rejected" not in read_until(robot, "damping")
    finally:
        for process in filter(None, (robot, runner)):
            process.kill()
            process.communicate()


def test_it_changes_dialect_for_the_sdk_on_a_newer_cyclone_and_listens_on_loopback_alone():
    Path("both.py").write_text(f"""
import socket, time
from jaxrl_loco.hardware.unitree import dds, idl, messages
bus = dds.Bus("lo", {101 - os.getpid() % 100})
reader = bus.reader("topic", messages.HG_BATTERY)
other = idl.cyclone("domain").DomainParticipant({101 - os.getpid() % 100})
writer = dds.Writer("topic", messages.HG_BATTERY)
writer.open(idl.cyclone("topic").Topic(other, "topic", idl.idl_type(writer.dtype, "uint8")))
def is_heard():
    writer.write(messages.blank(writer.dtype))
    return bool(reader.take())
print(is_heard())
bus.discover()
print(is_heard())
sockets = [socket.fromfd(x, socket.AF_INET, socket.SOCK_DGRAM) for x in dds._sockets() if x > 2]
print({{x.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) for x in sockets}})
""")
    assert run_python("both.py").split() == ["False", "True", r"{b'lo\x00'}"]
    assert "<AllowMulticast>false" in configuration("lo")


@pytest.mark.parametrize("flag", ["controller", "get_up", "B"])
def test_the_built_in_g1s_controller_is_refused_for_another_mode_machine(flag, capsys):
    write_export("imported", "g1", jaxrl_loco=IMPORTED)
    write_export("built_in", "g1")
    flags = ["--controller=imported", "--robot=g1", "--interface=lo", "--mode_machine=11"]
    assert exit_status(run_robot.main, [*flags, f"--{flag}=built_in"]) == 2
    assert "built_in was trained for the built-in G1" in capsys.readouterr().err


def test_a_controller_of_several_clips_starts_at_the_chosen_ones_pose():
    write_export("export", "go2", **CLIPS)
    controller = open_export(Path("export"), MODELS["go2"], {"clip": np.float32([1])})
    assert controller.start_pose.tolist() == [0.2] * 12


def test_run_robot_imports_neither_jax_nor_mujoco():
    write_export("export", "go2")
    program = (
        "import pathlib, sys; from jaxrl_loco import run_robot as x; "
        "x.open_export(pathlib.Path('export'), x.MODELS['go2']); print(*sys.modules)"
    )
    loaded = set(run_python("-c", program).split())
    assert "onnxruntime" in loaded and not {"jax", "mujoco", "scipy"} & loaded


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ({}, ["--robot=g1"], "trained for a go2, not a g1"),
        ({"jaxrl_loco": IMPORTED, "joint_limits": [[-3, 3]] * 12}, [], "is for another robot"),
        ({"jaxrl_loco": IMPORTED, "joint_limits": None}, [], "Export it again"),
        ({"jaxrl_loco": IMPORTED}, ["--robot=g1"], "robot has no joint named 'RL_calf_joint'"),
        ({"signals": ", float[1, 1] height"}, [], "also needs ['height']"),
        ({}, ["--controller=nowhere"], "Cannot open nowhere"),
        ({}, ["--interface=<none>"], "no interface '<none>'"),
        ({}, ["--domain=233"], "from 0 to 232"),
        ({}, ["--timeout=nan"], "--timeout cannot be nan"),
        ({}, ["--excite"], "--log=hanging.csv"),
        ({}, ["--excite", "--dry_run"], "Choose one"),
        ({}, ["--log=log.txt"], "ends in .csv"),
        ({}, ["--mode_machine=5"], "Only a G1"),
        ({}, ["--get_up=export"], "one that gets up"),
        ({}, ["--signal=height=1"], "no signal 'height'"),
        ({}, ["--signal=B:height=1"], "export of --B"),
        (HEIGHT, ["--signal=height=25"], "from 0.2 to 0.3"),
        (HEIGHT, ["--signal=height=0.3", "--B=export"], "also needs ['height']"),
        (CLIPS, ["--signal=clip=2"], "no clip 2"),
    ],
)
def test_run_robot_refuses_in_one_line(changes, flags, message, capsys):
    write_export("export", "go2", **changes)
    assert exit_status(run_robot.main, [*GO2, "--controller=export", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--interface=not_loopback", "loopback alone"),
        ("--script=start", "SECONDS:EVENT"),
        ("--script=1:strat", "Did you mean 'start'"),
        ("--script=1:forward=2", "from -1 to 1"),
        ("--script=1:A=1", "takes no value"),
    ],
)
def test_rehearse_refuses_in_one_line(flag, message, capsys):
    assert exit_status(rehearse.main, [*GO2, flag]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_an_export_of_the_first_release_gets_the_robots_limits_and_its_own_commands(capsys):
    old = zipfile.ZipFile(ROOT / "tests/formats/1.zip").extract("appo_go1/controller.onnx")
    assert exit_status(run_robot.main, [*GO2, f"--controller={old}"]) == 2
    assert "trained for a go1" in capsys.readouterr().err

    model = onnx.load(old)
    stored = next(x for x in model.metadata_props if x.key == "jaxrl_loco")
    stored.value = json.dumps(json.loads(stored.value) | {"robot": {"model": "go2"}})
    onnx.save(model, old)
    controller = open_export(Path(old), MODELS["go2"])
    np.testing.assert_allclose(controller.command_range, [[-0.6, -0.4, -0.8], [1, 0.4, 0.8]])
    assert controller.joint_limits[2, 0] == -2.7227 and (controller.damping_kd == 8).all()


def test_the_keyboard_works_the_remote(monkeypatch):
    typist, terminal = pty.openpty()
    standard_input = os.dup(0)
    os.dup2(terminal, 0)
    monkeypatch.setattr(os, "tcgetpgrp", lambda descriptor: os.getpgrp())
    try:
        with keyboard() as typed:
            assert typed() == []
            os.write(typist, b"1?s")
            events = []
            while len(events) < 2:
                events += typed()
    finally:
        os.dup2(standard_input, 0)
        for descriptor in (typist, terminal, standard_input):
            os.close(descriptor)
    assert events == [Event("start"), Event("forward", -0.25, is_relative=True)]
