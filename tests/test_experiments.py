"""Sweeps, comparisons, and the one command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import InputError, TrainingError, compare, compare_runs, run_sweep, sweep
from jaxrl_loco.__main__ import COMMANDS
from jaxrl_loco.__main__ import main as one_command
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.experiments.groups import find_runs, group_runs
from jaxrl_loco.experiments.intervals import estimate
from jaxrl_loco.experiments.page import binned
from jaxrl_loco.experiments.plan import split_values
from jaxrl_loco.runs.folders import is_finished, open_run
from tests import test_api
from tests.small import read_metrics, run_python

TINY = {"total_steps": 64, "num_envs": 2, "algorithm.epochs": 1, "log_to": ()}
RATE = "algorithm.learning_rate"


def test_values_are_split_outside_brackets():
    assert split_values("(64,64), [1, (2,3)],-1e-3") == ["(64,64)", "[1, (2,3)]", "-1e-3"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Say what to vary"),
        (["--vary=seed"], "a list of values"),
        (["--vary=seed=1,1"], "given twice"),
        (["--vary=seed=1,2", "--config.seed=3"], "both varied and set"),
        (["--vary=num_envs=4,-4"], "With num_envs=-4: num_envs"),
        (["--vary=sead=1,2"], "Did you mean 'seed'"),
    ],
)
def test_a_wrong_sweep_starts_no_run(flags, message, capsys):
    assert exit_status(sweep.main, ["--config=ppo_cartpole", "--out=out", *flags]) == 2
    assert message in capsys.readouterr().err and not Path("out").exists()


def test_a_sweep_goes_on_past_a_failure_and_then_does_only_what_is_left():
    blocked = Path("out/seed=0/notes.txt")
    blocked.parent.mkdir(parents=True)
    blocked.touch()
    with pytest.raises(TrainingError, match=r"(?s)1 of 2 runs failed.*seed=0\.log.*is not empty"):
        run_sweep("ppo_cartpole", {"seed": [0, 1]}, "out", overrides=TINY, jobs=1)
    first = read_metrics("out/seed=1")
    blocked.unlink()
    runs = run_sweep("ppo_cartpole", {"seed": [0, 1]}, "out", overrides=TINY)
    assert [run.config.seed for run in runs] == [0, 1] and read_metrics(runs[1]) == first

    (longer,) = run_sweep(
        "ppo_cartpole", {"seed": [1]}, "out", overrides=TINY | {"total_steps": 128}
    )
    assert read_metrics(longer)[:-1] == first
    with pytest.raises(InputError, match=f"another {RATE}"):
        run_sweep("ppo_cartpole", {"seed": [1]}, "out", overrides=TINY | {RATE: 0.5})


def copy_of(run, folder, seed, rate=0.003, **settings):
    shutil.copytree(run.path, folder)
    stored = json.loads(Path(folder, "config.json").read_text()) | {"seed": seed} | settings
    stored["algorithm"]["learning_rate"] = rate
    Path(folder, "config.json").write_text(json.dumps(stored))


def test_runs_are_grouped_by_what_differs_but_the_seed(small_run, capsys):
    copy_of(small_run, "all/a", 0, name="<b>")
    copy_of(small_run, "all/b", 1, name="<b>", checkpoint_every=7)
    copy_of(small_run, "all/c", 0, 0.001, name="<b>")
    copy_of(small_run, "all/twin", 1, name="<b>")
    copy_of(small_run, "all/unfinished", 2, total_steps=10**6)
    groups = compare_runs("all", report="page.html", conditions=["nominal"], episodes=1)
    assert {x.label: len(x.runs) for x in groups} == {f"{RATE}=0.003": 2, f"{RATE}=0.001": 1}
    assert groups[0].results["nominal"]["return"].seeds == 2
    assert capsys.readouterr().err.count("so is left out") == 2
    assert "<svg" in Path("page.html").read_text()


def test_runs_from_before_and_after_an_edit_to_a_function_are_not_pooled(small_run):
    for seed, sums in enumerate(([1.0, 2.0], [1.00001, 2.0], [1.0, 3.0])):
        copy_of(small_run, f"all/{seed}", seed, fingerprints={"task.rewards.mine": sums})
    groups = group_runs(find_runs(["all"], None))
    assert {label: len(runs) for label, runs in groups.items()} == {
        "task.rewards.mine#version=1": 2,
        "task.rewards.mine#version=2": 1,
    }


def test_a_run_whose_last_checkpoint_is_damaged_has_not_finished(small_run):
    copy_of(small_run, "run", 0)
    assert is_finished(open_run("run"))
    shutil.rmtree(f"run/checkpoints/{small_run.config.iterations:08}/state")
    assert not is_finished(open_run("run"))


def test_compare_needs_runs(capsys):
    assert exit_status(compare.main, ["."]) == 2
    assert "has none in it" in capsys.readouterr().err


def test_an_interval_is_students():
    assert estimate([1, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5, 3), rel=1e-3)
    assert (str(estimate([1, 2, 3])), str(estimate([0.5]))) == ("2 ± 2.5", "0.5")


def test_a_curve_is_the_mean_in_each_bin():
    rows = [{"steps": 1, "x": 2}, {"steps": 2, "x": 4}, {"steps": 4}, {"steps": 8, "x": 1}]
    np.testing.assert_equal(binned(rows, "steps", "x", np.array([0, 3, 6, 9])), [3, np.nan, 1])


def test_the_one_command_has_every_command_and_lists_configs_and_runs(small_run, capsys):
    assert set(COMMANDS) == set(test_api.COMMANDS)
    assert "--vary" in run_python("-m", "jaxrl_loco", "sweep", "--help")
    shutil.copytree(small_run.path, "runs/mine")
    assert [exit_status(one_command, [x]) for x in ("configs", "runs", "trian")] == [0, 0, 2]
    out, errors = capsys.readouterr()
    assert "appo_go1  " in out and "runs/mine  288 of 288 steps" in out and "'train'" in errors
