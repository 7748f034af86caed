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

from jaxrl_loco import CommandPart, InputError, rehearse, run_robot
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.hardware.rehearsal.events import Event, keyboard
from jaxrl_loco.hardware.unitree.dds import configuration
from jaxrl_loco.hardware.unitree.exports import open_export
from jaxrl_loco.hardware.unitree.models import MODELS
from jaxrl_loco.tasks import commands
from tests.hardware.bench import write_export
from tests.small import ROOT, run_python, small_config, start_python

GO2 = ["--robot=go2", "--interface=lo"]
IMPORTED = {"robot": {"model": "<mujoco/>"}, "task": {}}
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
    script = f"--script={presses} 5.4:forward=1 {ending}"
    hang = f"--hang={name == 'g1'}"
    robot = start_python("-m", "jaxrl_loco.rehearse", *wire(name), script, hang, "--seconds=100")
    runner = None
    try:
        read_until(robot, "A simulated")
        options = ["--controller=export", "--timeout=10", "--seconds=100", "--release"]
        patient = "from jaxrl_loco import run_robot as x; x._LONGEST_TIMEOUT = 10; x.run(x.main)"
        runner = start_python("-c", patient, *wire(name), *options)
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


def test_it_finds_a_peer_on_loopback_that_seeks_by_multicast_alone():
    """Unitree's SDK on Cyclone 11 names its interface, and no more."""
    domain = 1 + (os.getpid() + 50) % 100
    sdk = (
        '<CycloneDDS><Domain><General><Interfaces><NetworkInterface name="lo"/></Interfaces>'
        "<MulticastTimeToLive>0</MulticastTimeToLive></General></Domain></CycloneDDS>"
    )
    peer = f"""
import time
from jaxrl_loco.hardware.unitree import dds, messages
dds.configuration = lambda _: {sdk!r}
writer = (bus := dds.Bus("lo", {domain})).writer("topic", messages.HG_BATTERY)
print("up", flush=True)
for _ in range(1200):
    writer.write(messages.blank(writer.dtype))
    time.sleep(0.05)"""
    ours = f"""
import time
from jaxrl_loco.hardware.unitree import dds, messages
reader = (bus := dds.Bus("lo", {domain})).reader("topic", messages.HG_BATTERY)
print(any(time.sleep(0.05) or reader.take() for _ in range(600)))"""
    process = start_python("-c", peer)
    try:
        read_until(process, "up")
        assert run_python("-c", ours) == "True\n"
    finally:
        process.kill()
        process.communicate()
    assert "<MulticastTimeToLive>0<" in configuration("lo")


@pytest.mark.parametrize("flag", ["controller", "get_up", "B"])
def test_the_built_in_g1s_controller_is_refused_for_another_mode_machine(flag, capsys):
    write_export("imported", "g1", jaxrl_loco=IMPORTED)
    write_export("built_in", "g1")
    flags = ["--controller=imported", "--robot=g1", "--interface=lo", "--mode_machine=11"]
    assert exit_status(run_robot.main, [*flags, f"--{flag}=built_in"]) == 2
    error = capsys.readouterr().err
    assert "built_in was trained for the built-in G1" in error and "g1_29dof_mode_11.urdf" in error


@pytest.mark.parametrize(
    ("export", "message"),
    [
        ({"hand": ["left_hand_thumb_0_joint"]}, "cannot drive a G1's hands"),
        ({"without": ["waist_roll_joint", "waist_pitch_joint"]}, "Give the --mode_machine"),
    ],
)
def test_a_g1s_export_with_the_wrong_joints_is_told_the_way_on(export, message):
    with pytest.raises(InputError, match=message):
        open_export(write_export("export", "g1", jaxrl_loco=IMPORTED, **export), MODELS["g1"])


@pytest.mark.parametrize(
    ("part", "good", "bad", "message"),
    [
        (CommandPart(commands.as_drawn, 0.2, 0.3), [0.3], [25], "0.2 to 0.3, in SI units"),
        (CommandPart(commands.heading_error, -9, 9), [-3], [90], "in radians"),
        (CommandPart(commands.one_hot, 0, 2), [0, 1], [1, 1], "as 1,0 or 0,1"),
        (CommandPart(commands.one_of, 0, 2, params={"rows": (3, 5, 7)}), [5], [7], "as 3 or 5,"),
        (CommandPart(commands.seen_from_base, (-2, -2), (2, 2)), [2, 0], [200, 0], "metres"),
        (CommandPart(lambda s, drawn: drawn / 2, 0, 4), [1], [50], "from -4 to 4"),
    ],
)
def test_every_kind_of_signal_has_bounds(part, good, bad, message):
    config = small_config("appo_go2", {"task.command_parts.x": part})
    signals = f", float[1, {len(good)}] x"
    export = write_export("export", "go2", signals, jaxrl_loco=to_json(config))
    open_export(export, MODELS["go2"], {"x": np.float32(good)})
    with pytest.raises(InputError, match=message):
        open_export(export, MODELS["go2"], {"x": np.float32(bad)})


def test_a_log_never_replaces_a_file(capsys):
    Path("log.csv").write_text("mine")
    flags = [*GO2, "--controller=pretrained:go2", "--log=log.csv"]
    assert exit_status(run_robot.main, flags) == 2 and "another --log" in capsys.readouterr().err
    assert Path("log.csv").read_text() == "mine"


def test_a_controller_of_several_clips_starts_at_the_chosen_ones_pose():
    write_export("export", "go2", **CLIPS)
    controller = open_export(Path("export"), MODELS["go2"], {"clip": np.float32([1])})
    assert controller.start_pose.tolist() == [0.2] * 12


def test_run_robot_imports_neither_jax_nor_mujoco():
    write_export("export", "go2")
    program = (
        "import pathlib, sys; from jaxrl_loco import run_robot as x; "
        "x.open_export(pathlib.Path('export'), x.find_model('go2')); print(*sys.modules)"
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
        ({}, ["--timeout=50"], "in seconds, not milliseconds"),
        ({}, ["--timeout=2"], "in seconds"),
        ({}, ["--timeout=0.001"], "Give 0.02 to 1"),
        ({}, ["--max_tilt=45"], "in radians, not degrees"),
        ({}, ["--max_tilt=3"], "in radians"),
        ({}, ["--max_speed=50"], "m/s"),
        ({}, ["--max_speed=-1"], "m/s"),
        ({"signals": ", float[1, 1] height_scan"}, ["--signal=height_scan=30"], "in metres"),
        ({"signals": ", float[1, 1] lean"}, ["--signal=lean=30"], "from -1 to 1"),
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
