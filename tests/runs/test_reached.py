import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from jaxrl_loco import Curriculum, export_run, fit, load_config
from jaxrl_loco.runs.folders import Run, open_run
from jaxrl_loco.runs.reached import with_reached_commands
from jaxrl_loco.tasks.curricula import by_steps
from tests.small import BATCH, small_config


def test_an_export_claims_only_the_speeds_that_its_curriculum_reached():
    ramp = Curriculum(by_steps, "task.commands.high", (1.0, 0.4, 0.8), {"until": 8 * BATCH})
    changes = {"task.commands.high": (3.0, 0.4, 0.8), "task.curricula.speed": ramp}
    changes |= {"total_steps": 2 * BATCH, "evaluate_every": 2, "evaluation_episodes": 1}
    run = fit(small_config("ppo_go1", changes), quiet=True)
    export_run(run, "out")
    facts = onnxruntime.InferenceSession("out/controller.onnx").get_modelmeta().custom_metadata_map
    a_quarter_of_the_way = (1.5, 0.4, 0.8)
    np.testing.assert_allclose(json.loads(facts["command_range"])[1], a_quarter_of_the_way)
    best = with_reached_commands(open_run(run.path / "best"), 2)
    np.testing.assert_allclose(best.config.task.commands.high, a_quarter_of_the_way)


@pytest.mark.parametrize(("steps", "speed"), [(0.3e6, 1.2), (1.15e6, 2.6), (34e6, 4.0)])
def test_weights_alone_claim_the_speed_that_their_steps_had_reached(steps, speed):
    config = load_config("appo_go2_agile")
    iteration = round(steps / config.steps_per_iteration)
    run = with_reached_commands(Run(Path("weights"), config), iteration)
    assert run.config.task.commands.high[0] == pytest.approx(speed, abs=0.02)
