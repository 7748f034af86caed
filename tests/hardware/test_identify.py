import json
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import go2, identify, load_config
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.physics.legged import LeggedScene
from tests.hardware.hanging import KD, KP, NAMES, TRUTH, as_text, record, sweep, with_gains

GAINS = [f"--kp={KP}", f"--kd={KD}"]
ONE_KNEE = 0.25 * (np.arange(12) == 2)


def run_identify(columns, *flags):
    Path("log.csv").write_text(as_text(columns))
    return exit_status(identify.main, ["log.csv", "--config=appo_go2", "--out=é out", *flags])


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)


def test_known_joints_and_delay_are_recovered_and_reach_the_configs_model(capsys):
    columns = with_gains(record(sweep(4), delay_steps=7))
    assert run_identify(columns, "--json") == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert found["delay"] == pytest.approx(0.014, abs=1e-3) and not printed.err
    assert found["held_out_error"] < 1e-3 < 0.03 < found["held_out_error_before"]
    assert Path("é out/fit.png").read_bytes().startswith(b"\x89PNG")

    config = load_config("é out")
    model = LeggedScene(config.robot, config.physics).model
    fitted = np.array([model.dof_armature, model.dof_frictionloss, model.dof_damping])[:, 6:]
    np.testing.assert_allclose(fitted, TRUTH, rtol=0.15)
    randomisation = config.task.randomisation
    assert randomisation.action_delay == pytest.approx((0.004, 0.024), abs=1e-3)
    assert randomisation.joint_friction_scale == (0.7, 1.3) and config.robot.kp == go2().kp


def test_still_joints_keep_their_values_and_the_fit_never_sees_the_end(no_plot, capsys):
    columns = record(sweep(4, ONE_KNEE))
    columns["FR_calf_joint.position"][700:] += 0.012
    assert run_identify(columns, *GAINS, "--json") == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert found["joints"]["FR_calf_joint"]["friction"] == pytest.approx(TRUTH[1, 2], rel=0.05)
    assert found["joints"]["FL_calf_joint"]["friction"] == 0.2 and found["delay"] == 0
    assert found["held_out_error"] == pytest.approx(0.012 / 12**0.5, rel=0.25)
    for warning in ("Too little movement", NAMES[5], "no fit.png"):
        assert warning in printed.err


@pytest.mark.parametrize(("joints", "offset"), [(NAMES, 0.21), (["RL_hip_joint"], 0.08)])
def test_a_bad_fit_is_a_failure_even_in_one_joint(joints, offset, no_plot, capsys):
    columns = record(sweep(4, 2 * ONE_KNEE))
    for joint in joints:
        columns[f"{joint}.position"][700:] += offset
    assert run_identify(columns, *GAINS) == 2
    printed = capsys.readouterr()
    assert "The fit is bad" in printed.err and f"is out by {offset:.2f}" in printed.err
    assert not printed.out and not list(Path().glob("é out/*"))


def test_slow_movement_tells_no_armature(no_plot, capsys):
    time = 0.002 * np.arange(2500)[:, None]
    assert run_identify(record(go2().home + ONE_KNEE * (1 - np.cos(time)), noise=0.01), *GAINS) == 0
    printed = capsys.readouterr()
    assert "does not tell the armature of FR_calf_joint" in printed.err
    assert "kp 20, from --kp" in printed.out and "no delay" in printed.out
    assert load_config("é out").robot.armature[2] == 0.01


def test_positions_that_are_read_a_row_late_do_not_spoil_the_fit(no_plot, capsys):
    columns = record(sweep(4, ONE_KNEE))
    late = {name: x[1:] if "position" in name else x[:-1] for name, x in columns.items()}
    assert run_identify(late, *GAINS, "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert found["joints"]["FR_calf_joint"]["damping"] == pytest.approx(TRUTH[2, 2], rel=0.15)
    assert found["delay"] == 0 and "lead their targets" in found["notes"][-1]


STILL = record(sweep(3.2, 0.01))
IN_DEGREES = {name: x if name == "time" else np.degrees(x) for name, x in STILL.items()}
FAULTS = {
    "moves too little to tell": (STILL, GAINS),
    "Give radians": (IN_DEGREES, GAINS),
    "--kp": (STILL, ["--kp=-1"]),
    "--kd has 2 values": (STILL, ["--kd=1,5"]),
    "has no robot": (STILL, ["--config=ppo_cartpole"]),
    "left_hip_pitch_joint.target": (STILL, ["--config=appo_g1"]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_input_gets_one_message_and_no_files(message, capsys):
    columns, flags = FAULTS[message]
    assert run_identify(columns, *flags) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not list(Path().glob("é out/*"))


def test_an_earlier_config_is_never_replaced(capsys):
    Path("é out").mkdir()
    Path("é out/config.py").write_text("mine")
    assert run_identify(STILL) == 2 and "another --out" in capsys.readouterr().err
    assert Path("é out/config.py").read_text() == "mine"
