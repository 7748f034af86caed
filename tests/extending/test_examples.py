"""Each example works when it is copied anywhere."""

import shutil

import pytest

from jaxrl_loco import (
    InputError,
    evaluate_run,
    export_run,
    fit,
    load_config,
    load_controller,
    resume,
)
from tests.small import BATCH, ROOT, SMALL, read_metrics

USUAL = {"gyro", "gravity", "joint_pos", "joint_vel"}


@pytest.mark.parametrize(
    ("name", "signals", "column"),
    [
        ("own_task", {"goal"}, "arrived"),
        ("own_algorithm", {"command"}, "speed_error"),
        ("own_sensor", {"command", "foot_switches"}, "speed_error"),
        ("actuator_net", {"command"}, "speed_error"),
        ("push_box", {"box"}, "box_speed"),
        ("frozen_walker", {"goal"}, "distance"),
    ],
)
def test_an_example_trains_resumes_evaluates_and_exports(name, signals, column):
    file = shutil.copy(ROOT / f"examples/{name}.py", "my copy.py")
    run = fit(load_config(file, SMALL | {"total_steps": BATCH}), quiet=True).path
    given = None if name == "actuator_net" else file
    if given:
        with pytest.raises(InputError, match=r"your own (class|function).*--config=FILE"):
            resume(run, {"total_steps": 2 * BATCH})
    resumed = resume(run, {"total_steps": 2 * BATCH}, config=given, quiet=True)
    assert len(read_metrics(resumed)) == 2

    given = None if name == "own_algorithm" else given  # A controller needs no algorithm.
    results = evaluate_run(run, conditions=["nominal"], episodes=2, config=given)["nominal"]
    assert results["episodes"] == 2 and column in results
    assert max(export_run(run, "out", config=given).values()) < 1e-4
    assert set(load_controller("out/controller.onnx").signal_sizes) == USUAL | signals
