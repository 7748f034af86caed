"""The bundled controllers, in a rehearsal: when they start, how fast they go, and how they stop."""

import re
from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco.errors import SafetyStop
from tests.hardware.bench import Stage, statuses

BOTH = pytest.mark.parametrize("name", ["go2", "g1"])

RUN = "0.1:start 2.2:A 2.6:forward=1"
STANDING = {"go2": 0.22, "g1": 0.66}  # m. The G1's tether holds it lower than that.


def rehearse(name, script, **options):
    Stage(name, script).drive(f"pretrained:{name}", **options)


@BOTH
def test_it_starts_only_with_centred_sticks_and_keeps_to_one_metre_a_second(name, capsys):
    script = "0.1:start 1:forward=1 2.2:A 3:forward=0 3.2:A 3.6:forward=1 6:select"
    rehearse(name, script, seconds=6.1)
    _, speeds = statuses(capsys.readouterr().out)
    assert abs(speeds[2]) < 0.05 and speeds[5] == pytest.approx(1, abs=0.25)


@BOTH
def test_a_lost_remote_brings_it_to_a_stand_that_lasts_when_the_remote_returns(name, capsys):
    rehearse(name, f"{RUN} 4:lost_remote 5:mend 7:select", seconds=7.1)
    heights, speeds = statuses(capsys.readouterr().out)
    assert speeds[3] > 0.6 and abs(speeds[6]) < 0.1 and heights[6] > STANDING[name]


@BOTH
def test_a_stuck_remote_brings_it_to_a_stand(name, capsys, monkeypatch):
    monkeypatch.setattr("jaxrl_loco.hardware.control.steering.STUCK_SECONDS", 1.0)
    rehearse(name, f"{RUN} 4:stuck_remote 7:select", seconds=7.1)
    heights, speeds = statuses(capsys.readouterr().out)
    assert speeds[4] > 0.6 and abs(speeds[6]) < 0.1 and heights[6] > STANDING[name]


@pytest.mark.parametrize(("name", "fault"), [("go2", "hot_motor"), ("g1", "battery=19")])
def test_a_worn_robot_stops_its_sprint_and_is_let_down_gently(name, fault, capsys):
    with pytest.raises(SafetyStop, match=r"battery is low|too hot"):
        rehearse(name, f"{RUN} 3:battery=29 5:{fault}", max_speed=3, log=Path("log.csv"))
    printed = capsys.readouterr().out
    heights, speeds = statuses(printed)
    assert speeds[4] > 1.5 and abs(speeds[6]) < 0.3 and heights[6] > STANDING[name]
    assert float(re.search(r"(\S+) s  damping", printed)[1]) > 8
    assert np.ptp(heights[8:]) < 0.03 and heights[8] < STANDING[name]
    assert printed.index("Warning: the battery is at 29%") < printed.index("Stopping")
    log = np.genfromtxt("log.csv", delimiter=",", names=True)
    assert log["battery_percent"][-1] == 19 or log["hottest_casing"][-1] == 125
