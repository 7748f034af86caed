import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from jaxrl_loco import Tracking, evaluate_run, export_run, fit, load_controller, record_playback
from jaxrl_loco.tasks.evaluation import StepRecord
from tests.small import BATCH, small_config, system_in

CASES = {
    "ppo_g1_tracking": (
        {"task.clip.start_seconds": 1, "task.clip.end_seconds": 1.4, "task.hold_seconds": 0},
        "finished",
        1,
        "reference_pelvis",
    ),
    "appo_allegro": ({}, "spin", pytest.approx(0, abs=0.02), "ball"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_trains_exports_and_is_measured_and_shown_from_the_file_alone(name):
    changes, figure, untrained, shown = CASES[name]
    changes = changes | {"total_steps": BATCH, "algorithm.learning_rate": 1e-6}
    run = fit(small_config(name, changes), quiet=True)
    assert max(export_run(run, "out").values()) < 1e-5
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]
    subprocess.run(["cc", *strict, "out/robot_loop.c"], check=True)

    controller = load_controller("out/controller.onnx")
    clip = getattr(run.config.task, "clip", None)
    pose = clip.rows(run.config.robot)[0, 7:] if clip else controller.home
    np.testing.assert_allclose(controller.start_pose, pose, atol=1e-6)
    assert np.allclose(pose, controller.home, atol=0.05) == (clip is None)

    results = evaluate_run("out/controller.onnx", conditions=["nominal"], episodes=1)["nominal"]
    assert results[figure] == untrained
    record_playback("out/controller.onnx", seconds=0.2).save_html("playback.html")
    assert any(
        body.endswith(shown) for body in system_in(Path("playback.html").read_text())["geoms"]
    )


@pytest.mark.parametrize(
    ("clip", "foot", "expected"),
    [
        ([0.02, 0.1, 0.1], [0, -0.001, 0], 0),
        ([0.02, 0.1, 0.1], [0.3, 0.05, 0.3], 0.75),
        ([0.02, 0.0, 0.0], [0, 0, 0], None),
    ],
)
def test_a_robot_that_finishes_a_clip_is_also_judged_on_taking_its_steps(clip, foot, expected):
    def view(heights):
        still = np.zeros((3, 1, 1))
        joints = dict.fromkeys(["joint_pos", "joint_vel", "peak_torque"], still)
        bodies = SimpleNamespace(pos=still[..., None])
        heights = np.reshape(heights, still.shape)
        return SimpleNamespace(**joints, bodies=bodies, base_pos=still, foot_height=heights)

    situation = view(foot)
    situation.reference = view(clip)
    never = np.zeros((3, 1), bool)
    records = StepRecord(0.0, never, never, ~never, {}, situation)
    results = Tracking().measure(records, scene=None)
    assert results["finished"] == 1
    assert results["foot_lift"] == pytest.approx(expected)
