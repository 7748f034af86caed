"""Bundled recipes take real iterations on each back end. `pytest -m exhaustive` has them all."""

from importlib.util import find_spec

import pytest

from benchmarks.presets import load_preset, robot_presets
from jaxrl_loco import fit
from jaxrl_loco.runtime.layout import CPU_BACKENDS
from tests.small import read_metrics

ROBOTS = 8
# Each kind of contact on the vector engine and of task on MJX, and the hand on Warp.
USUAL = {
    ("appo_go1", "native"),
    ("appo_go1_rough", "simd"),
    ("ppo_go2_getup", "simd"),
    ("appo_go1", "mjx"),
    ("ppo_g1_tracking", "mjx"),
    ("appo_allegro", "mjx"),
    ("appo_allegro", "warp"),
}


def case(name, backend):
    marks = [] if (name, backend) in USUAL else [pytest.mark.exhaustive]
    if backend == "warp" and not find_spec("warp"):
        marks.append(pytest.mark.skip("the warp extra is not installed"))
    if backend == "motrix" and not find_spec("motrixsim"):
        marks.append(pytest.mark.skip("Motrix is not installed"))
    return pytest.param(name, backend, marks=marks)


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        case(name, backend)
        for backend in ("simd", "native", "warp", "mjx", "motrix")
        for name in robot_presets()
        if (name, backend) != ("appo_allegro", "simd")  # Its ball is a second free body.
    ],
)
def test_a_recipe_takes_two_iterations(name, backend):
    changes = {
        "layout": "cpu" if backend in CPU_BACKENDS else "gpu",
        "physics.backend": backend,
        "num_envs": ROBOTS,
        "total_steps": 2 * 6 * ROBOTS,
        "algorithm.rollout_steps": 6,
        "log_to": (),
    }
    if not name.startswith(("sac", "td3")):
        changes["algorithm.minibatches"] = 2
    rows = read_metrics(fit(load_preset(name, changes, "teacher"), quiet=True))
    assert len(rows) == 2
    for row in rows:
        assert row["episode/diverged"] == 0 and row["physics/overflow_rate"] == 0
        assert row["reward/action_rate"] < 0 < max(row[x] for x in row if x.startswith("reward/"))
