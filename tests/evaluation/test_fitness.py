import json
from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import evaluate
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.evaluation.drills import STAND, Drill, DrillGround
from jaxrl_loco.evaluation.fitness import FIGURES, Fitness, jitter
from jaxrl_loco.evaluation.loading import load_run


def test_jitter_is_what_lies_above_8_hz():
    time = np.arange(250)[:, None] * 0.02
    torques = 30 * np.sin(2 * np.pi * 2 * time) + [3, 4] * np.sin(2 * np.pi * 12 * time)
    assert jitter(torques, 0.02) == pytest.approx(5 / np.sqrt(2))


def test_a_concern_is_a_figure_out_of_bounds_or_lost_to_a_fall():
    fitness = Fitness({"falls": 0, "joint_stops": 0.43, "jitter": None, "delay": 0.02, "kerb": 0})
    assert fitness.concerns() == ["joint_stops", "jitter", "delay"]
    assert fitness.lines()[-1] == "Not yet fit for hardware. Fix: joint_stops, jitter, delay."


def test_each_drill_has_its_own_kick_friction_and_payload(small_run):
    """The run has learned nothing, so its robot only stands."""
    script = [(0.5, STAND), (1, STAND)]
    plain, laden, toppled, sliding, crashed = DrillGround(load_run(small_run), 0).play(
        [
            Drill(script),
            Drill(script, payload=6),
            Drill(script, kick=(0, 4)),
            Drill(script, kick=(0, 2), friction=0.1),
            Drill(script, kick=(3, 0), friction=0.1, kerb_level=9),
        ]
    )
    assert len(plain.fell) == 75 and not plain.fell.any() and not plain.steps.any()
    assert crashed.struck.any() and not plain.struck.any() and not sliding.struck.any()
    assert laden.fell[-1] and toppled.fell[-1] and 25 < len(toppled.fell) < 75
    assert sliding.place[-1, 1] - sliding.place[0, 1] == pytest.approx(2 - 0.981 / 2, abs=0.15)


@pytest.mark.exhaustive
def test_a_robot_that_cannot_walk_is_not_fit_and_the_report_says_so(small_run, capsys):
    flags = ["--conditions=nominal", "--episodes=1", "--fitness", "--json", "--report=page.html"]
    assert exit_status(evaluate.main, [f"--run={small_run.path}", *flags]) == 0
    figures = json.loads(capsys.readouterr().out)["fitness"]
    assert list(figures) == list(FIGURES)
    assert figures["creep_error"] > 0.7 and figures["top_speed"] < 0.3 and figures["kerb"] == 0
    assert all(
        text in Path("page.html").read_text() for text in ("Not yet fit", "Push recovered from")
    )
