import subprocess
from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import evaluate_run, export_run, fit, load_controller, record_playback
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
