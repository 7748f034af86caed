import dataclasses
import json
import os
import shutil
import subprocess
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest

import jaxrl_loco
from jaxrl_loco import ExportError, InputError, ObservationTerm, Reward, go1, load_controller
from jaxrl_loco.controller.export.program import FUNCTIONS, Function
from jaxrl_loco.controller.export.to_c import _string
from jaxrl_loco.export import main
from jaxrl_loco.physics.legged import LeggedScene
from tests.small import ROOT, read_checkpoint, run_python, small_config
from tests.toys import Reach, toy_config

NAME = "<script>\"'*??=é%s\n"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic-errors", "-O2"]
KP, KD = np.arange(30.0, 42), np.linspace(0.8, 1.9, 12)


def lean(s):
    return jnp.arccos(jnp.clip(-s.gravity[2], -0.9, 0.9))


class Encoder(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.gelu(nn.LayerNorm()(nn.Dense(8)(x)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """With the user's own parts, history, memory, and motors in the reverse of the usual order."""
    robot = go1()
    backwards = ("joint_names", "home", "joint_feet", "lift", "mirror_signs")
    robot = dataclasses.replace(
        robot,
        kp=tuple(KP),
        kd=tuple(KD),
        mirror_joints=tuple(11 - twin for twin in robot.mirror_joints[::-1]),
        **{name: getattr(robot, name)[::-1] for name in backwards},
    )
    changes = {
        "name": NAME,
        "robot": robot,
        "task.observations.sensors.history": 3,
        "task.observations.sensors.terms.lean": ObservationTerm(lean, "same"),
        "task.rewards.lean": Reward(lean, -1.0),
        "networks.actor_encoder": Encoder,
        "networks.actor_memory": (4, 3),
        "networks.cell": "lstm",
    }
    folder = tmp_path_factory.mktemp("run")
    return jaxrl_loco.fit(small_config("ppo_go1", changes), run_dir=folder, quiet=True)


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("é export")
    return folder, jaxrl_loco.export_run(run, folder)


def build(folder, compiler, *arguments):
    program = Path("program").absolute()
    subprocess.run([compiler, *STRICT, *arguments, "-lm", "-o", program], cwd=folder, check=True)
    return program


def test_onnx_and_c_follow_jax_over_500_steps(run, exported):
    folder, differences = exported
    assert 0 < differences["onnx"] < 1e-5 and 0 < differences["c"] < 1e-5

    rows = np.genfromtxt(folder / "vectors.csv", delimiter=",", names=True)
    controllers = load_controller(run), load_controller(folder / "controller.onnx")
    states, names = [c.initial_state() for c in controllers], rows.dtype.names
    assert len(rows) == 500 and np.ptp(rows["joint_vel_0"]) > 1
    for row in rows:
        signals = {}
        for name in names:
            signals.setdefault(name.rpartition("_")[0], []).append(row[name])
        for index, controller in enumerate(controllers):
            states[index], targets = controller.step(states[index], signals)
            np.testing.assert_allclose(targets, signals["joint_targets"], atol=1e-5, rtol=0)


def test_memory_is_the_states_tail_and_can_be_set(run, exported):
    signals = dict.fromkeys(("gyro", "gravity", "command"), (0.1, 0.2, -0.9))
    signals |= dict.fromkeys(("joint_pos", "joint_vel"), np.ones(12))
    answers = []
    for controller in load_controller(run), load_controller(exported[0] / "controller.onnx"):
        state = controller.initial_state()
        next_state, targets = controller.step(state, signals)
        # Two sides, two vectors in an LSTM, and layers of 4 and 3.
        assert np.count_nonzero(next_state[controller.memory_slice]) == 2 * 2 * 7
        state[controller.memory_slice] = np.linspace(-1, 1, 28)
        answers.append(controller.step(state, signals)[1])
        assert np.abs(answers[-1] - targets).max() > 1e-4
    np.testing.assert_allclose(*answers, atol=1e-5)


def test_names_gains_and_targets_line_up_with_reversed_motors(run, exported):
    session = onnxruntime.InferenceSession(exported[0] / "controller.onnx")
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert [x.shape for x in session.get_inputs()][:3] == [[1, 3], [1, 3], [1, 12]]
    assert facts["joint_names"][:2] == ["RL_calf_joint", "RL_thigh_joint"]
    assert (facts["kp"], facts["control_dt"]) == (KP.tolist(), 0.02)

    model = LeggedScene(run.config.robot, run.config.physics).model
    for name, kp, kd in zip(facts["joint_names"], facts["kp"], facts["kd"], strict=True):
        (motor,) = np.flatnonzero(model.actuator_trnid[:, 0] == model.joint(name).id)
        assert model.actuator_biasprm[motor, 1:3] == pytest.approx([-kp, -kd])

    # Only the calves stand at -1.8 rad. The recorded robot's follow their targets.
    rows = np.genfromtxt(exported[0] / "vectors.csv", delimiter=",", names=True)[:10]
    for index, name in enumerate(facts["joint_names"]):
        for vector in ("joint_pos", "joint_targets"):
            assert (rows[f"{vector}_{index}"] < -1.2).all() == ("calf" in name)


def test_the_file_alone_evaluates_as_its_run_does(run, exported):
    options = {"conditions": ["noise"], "episodes": 2}
    ours = jaxrl_loco.evaluate_run(run, **options)["noise"]
    theirs = jaxrl_loco.evaluate_run(exported[0] / "controller.onnx", **options)["noise"]
    assert theirs["return"] is None and theirs["falls"] == ours["falls"]
    assert theirs["speed_error"] == pytest.approx(ours["speed_error"], abs=0.01)
    with_own_code = jaxrl_loco.evaluate_run(
        exported[0] / "controller.onnx", config=run.config, **options
    )
    assert with_own_code["noise"]["return"] == pytest.approx(ours["return"], rel=0.01)
    with pytest.raises(InputError, match="your own function"):
        load_controller(run.path)


def test_the_c_builds_strictly_for_cpp_and_names_stay_text(run, exported):
    Path("main.cpp").write_text(
        '#include <cstdio>\n#include "controller.h"\n'
        'int main() { std::printf("%s|%s|%g", controller_name, controller_joint_names[0], '
        "controller_kp[1]); }"
    )
    source = ["-std=c99", *STRICT, "-c", exported[0] / "controller.c"]
    subprocess.run(["cc", *source], check=True)
    program = build(".", "c++", "-I", exported[0], "main.cpp", "controller.o")
    assert subprocess.check_output(program).decode() == f"{NAME}|RL_calf_joint|31"
    assert b"malloc" not in Path("controller.o").read_bytes()


def test_a_name_cannot_end_a_comment_or_a_string():
    assert _string('*/"</script>') == r'"\052\057\042\074\057script\076"'


def test_the_export_carries_the_limits_and_the_damping(exported):
    session = onnxruntime.InferenceSession(exported[0] / "controller.onnx")
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    np.testing.assert_allclose(facts["joint_limits"][0], [-2.818, -0.888], atol=1e-3)
    assert facts["command_range"] == [[-0.6, -0.4, -0.8], [1.0, 0.4, 0.8]]
    assert facts["damping_kd"] == pytest.approx([8] * 12, abs=0.11)


def test_two_prefixes_link_into_one_program_and_a_nan_spoils_no_state(run, exported, capsys):
    Path("walk").mkdir()
    shutil.copy(exported[0] / "robot_loop.c", "walk")
    main_c = """
        #include <math.h>
        #include <stdio.h>
        #include "controller.h"
        #include "walk/controller.h"
        int main(void) {
            float a[CONTROLLER_STATE_SIZE] = {0}, b[WALK_2_STATE_SIZE] = {0}, x[12], y[12];
            controller_signals level = {.gravity = {0, 0, -1}};
            walk_2_signals bad = {.gyro = {NAN}}, good = {.gravity = {0, 0, -1}};
            printf("%d ", walk_2_step(b, &bad, y));
            printf("%d ", isnan(y[11]) != 0);
            printf("%d ", controller_step(a, &level, x) + walk_2_step(b, &good, y));
            printf("%d", x[0] == y[0]);
            return 0;
        }"""
    Path("main.c").write_text(main_c)
    jaxrl_loco.export_run(run, "walk", prefix="walk_2")
    assert "robot_loop.c is kept, but makes no use of walk_2" in capsys.readouterr().err
    sources = "main.c", "walk/controller.c", exported[0] / "controller.c"
    program = build(".", "cc", "-std=c99", "-O0", "-I", exported[0], *sources)
    assert subprocess.check_output(program, text=True) == "1 1 0 1"
    with pytest.raises(InputError, match="cannot start a name in C"):
        jaxrl_loco.export_run(run, "other", prefix="a; b")


@pytest.fixture(scope="module")
def c_loop(exported, tmp_path_factory):
    """Runs robot_loop.c in simulated time, with a fault. Gives its status, words and orders."""
    folder = tmp_path_factory.mktemp("loop")
    source = (exported[0] / "robot_loop.c").read_text()
    for place, hook in (
        ("read_robot(void) {", "spoil();"),
        ("order *o) {", "show(o->kp, o->kd);"),
        ("(void)must_stand;", "speed_told = hypotf(s.command[0], s.command[1]);"),
    ):
        source = source.replace(place, f"{place} {hook}")
    (folder / "loop.c").write_text(source)
    harness = ROOT / "tests/controller/faulty_robot.c"
    includes = ["-I", folder, "-I", exported[0], "-o", folder / "loop"]
    controller = (exported[0] / "controller.c").read_text()
    (folder / "controller.c").write_text(
        controller.replace("cornering = INFINITY", "cornering = 0.25f")
    )
    command = ["cc", "-std=c99", *STRICT, "-O0", *includes, harness, folder / "controller.c"]
    subprocess.run([*command, "-lm"], check=True)

    def run_with(fault, seconds="2.5"):
        """In a run of over 2.5 s, select is pressed then, which leaves the joints as they are."""
        command = [folder / "loop", seconds, fault]
        done = subprocess.run(command, input="", capture_output=True, text=True)
        rows = [line.split() for line in done.stdout.splitlines()]
        orders = np.array([row for row in rows if len(row) == 4], float)
        return done, orders, {row[0]: float(row[1]) for row in rows if len(row) == 2}

    return run_with


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("dead_imu", "IMU is dead"),
        ("frozen_imu", "IMU's readings are frozen"),
        ("infinite_gyro", "gyro's reading is impossible"),
        ("tilt", "tilted"),
        ("dead_encoders", "every encoder reads zero"),
        ("frozen_encoders", "frozen"),
        ("nan_encoder", "beyond its limits"),
        ("late", "fell behind"),
        ("interrupt", "signal"),
    ],
)
def test_the_c_loop_damps_on_a_fault(c_loop, fault, reason):
    done, orders, _ = c_loop(fault)
    assert done.returncode == (130 if fault == "interrupt" else 1) and reason in done.stderr
    time, kp, kd, _ = orders.T
    assert 2.17 < time[kp > 0].max() < 2.25 and time[-1] > 5
    assert kd[kp == 0] == pytest.approx(8, abs=0.11)


@pytest.mark.parametrize("remote", ["no_press", "held_start", "pushed_stick"])
def test_the_c_loop_sends_nothing_until_start_is_pressed_with_centred_sticks(c_loop, remote):
    done, orders, _ = c_loop(remote)
    assert done.returncode == 0 and not len(orders)


@pytest.mark.parametrize(
    ("cause", "status", "stiff_until"),
    [("battery", 1, 6.2), ("hangup", 129, 6.2), ("none", 0, 6.5)],
)
def test_the_c_loop_stands_and_lies_down_while_it_has_control(c_loop, cause, status, stiff_until):
    done, orders, angles = c_loop(cause)
    time, kp, _, speed = orders.T
    assert done.returncode == status and not speed.any() and kp[-1] == 0
    assert time[kp > 0].max() == pytest.approx(stiff_until, abs=0.07)
    assert angles["FR_calf_joint"] == pytest.approx(-1.7, abs=0.01)


def test_the_c_loop_limits_the_speed_and_ignores_a_lost_remote_until_it_is_centred(c_loop):
    assert c_loop("diagonal")[1][:, 3].max() == pytest.approx(1)
    assert c_loop("lost_remote")[1][:, 3].max() == 0


def test_the_c_loop_clamps_commands_and_targets(c_loop):
    def ends(fault):
        return c_loop(fault, "2.6")[2]

    assert ends("huge_command") == ends("top_command") != ends("none")
    assert ends("sharp_corner") == ends("gentle_corner") != ends("top_command")
    assert c_loop("past_the_stop", seconds="0.03")[2]["FR_hip_joint"] == pytest.approx(0.863)


def run_python_loop(folder, presses):
    """With the trainer out of reach, and a clock that a loaded machine cannot make late."""
    program = f"""
import dataclasses, os, sys, time
sys.modules["jaxrl_loco"] = None
sys.path.insert(0, {str(folder)!r})
sys.argv[1:] = ["2.6"]
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
time.monotonic = lambda: 0.0
time.sleep = lambda seconds: None
import robot_loop
read = robot_loop.Robot.read
def read_with_presses(robot):
    robot._typed.extend({presses!r}.get(robot._reads - 2, ()))  # Two come before the first period.
    return read(robot)
robot_loop.Robot.read = read_with_presses
robot_loop.main()"""
    lines = run_python("-c", program).splitlines()[-12:]
    return {name: float(angle) for name, angle in map(str.split, lines)}


def test_both_robot_loops_stand_the_robot_up_by_name_and_agree(exported, c_loop):
    in_python = run_python_loop(exported[0], {1: ["start"], 104: ["A"], 125: ["select"]})
    _, _, in_c = c_loop("none", "2.6")
    assert in_c == pytest.approx(in_python, abs=2e-4) and next(iter(in_c)) == "FR_hip_joint"
    assert in_c["FR_calf_joint"] == pytest.approx(-1.8, abs=0.2) and in_c["FR_hip_joint"] != 0
    assert run_python_loop(exported[0], {})["FR_calf_joint"] == pytest.approx(-1.7)


def test_a_wrong_translation_is_caught_and_a_users_loop_is_kept(run, monkeypatch):
    Path("out").mkdir()
    Path("out/robot_loop.py").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setitem(FUNCTIONS, "cos", Function("Cos", "sinf({0})"))
        with pytest.raises(ExportError, match="C controller differs"):
            jaxrl_loco.export_run(run, "out")
    assert len(list(Path("out").iterdir())) == 1

    monkeypatch.setenv("PATH", "")
    assert jaxrl_loco.export_run(run, "out")["c"] is None
    assert "not checked" in Path("out/README.txt").read_text()
    assert Path("out/robot_loop.py").read_text() == "mine"


@pytest.fixture(scope="module")
def toy_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    (folder / "toy.py").write_text(
        "from tests.toys import Reach, toy_config\ndef get_config(): return toy_config(Reach)"
    )
    jaxrl_loco.fit(toy_config(Reach, steps=256), run_dir=folder / "run", quiet=True)
    return [f"--run={folder / 'run'}", f"--config={folder / 'toy.py'}", "--out=out"]


def put_stubs_first(monkeypatch, names, script):
    Path("stubs").mkdir()
    for name in names:
        Path("stubs", name).write_text(script)
        Path("stubs", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("stubs").absolute()), prepend=os.pathsep)


MAC_STUB = "#!/bin/sh\necho 'xcode-select: note: No developer tools were found' >&2\nexit 1\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [(MAC_STUB, "No developer tools"), ("not a program", "Exec format error")],
    ids=["stub", "damaged"],
)
def test_an_export_is_written_when_no_compiler_works(toy_run, monkeypatch, capsys, script, cause):
    put_stubs_first(monkeypatch, ("cc", "gcc", "clang"), script)
    main(toy_run)
    printed = capsys.readouterr()
    assert "the C is unchecked" in printed.out
    assert printed.err.count("warning:") == 1 and cause in printed.err
    assert Path("out/controller.onnx").exists() and Path("out/controller.c").exists()


def test_the_compiler_after_a_stub_checks_the_c(toy_run, monkeypatch, capsys):
    put_stubs_first(monkeypatch, ("cc",), MAC_STUB)
    main(toy_run)
    printed = capsys.readouterr()
    assert "The C controller follows JAX" in printed.out
    assert f"Using {shutil.which('gcc') or shutil.which('clang')} instead" in printed.err


def test_a_working_compiler_that_rejects_the_controller_is_an_error(toy_run, monkeypatch):
    monkeypatch.setattr(
        "jaxrl_loco.controller.export.bundle.template", lambda *names: "#error no\n"
    )
    with pytest.raises(ExportError, match="could not build the controller"):
        main(toy_run)
    assert not list(Path("out").iterdir())


def test_a_damaged_file_is_refused(exported):
    Path("cut.ONNX").write_bytes((exported[0] / "controller.onnx").read_bytes()[:999])
    with pytest.raises(InputError, match="damaged"):
        load_controller("cut.ONNX")


def test_files_that_no_export_wrote_are_not_replaced(run, exported):
    shutil.copy(exported[0] / "controller.h", ".")
    Path("README.txt").write_text("mine")
    with pytest.raises(InputError, match=r"README\.txt that no export wrote"):
        jaxrl_loco.export_run(run, ".")
    assert Path("README.txt").read_text() == "mine"


def test_weights_are_not_stored_under_the_name_of_the_users_class(run):
    assert "actor:params:encoder:Dense_0:kernel" in read_checkpoint(run, "agent")
