"""Sweeps, comparisons, and the one command."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import DEFAULT, Mock

import numpy as np
import pytest
from scipy import stats

from jaxrl_loco import (
    Actuator,
    InputError,
    TrainingError,
    compare,
    compare_runs,
    fit,
    load_config,
    override,
    run_sweep,
    sweep,
)
from jaxrl_loco.__main__ import COMMANDS
from jaxrl_loco.__main__ import main as one_command
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.experiments import sweeping
from jaxrl_loco.experiments.comparing import verdict
from jaxrl_loco.experiments.groups import find_runs, group_runs
from jaxrl_loco.experiments.intervals import difference, estimate
from jaxrl_loco.experiments.page import resampled
from jaxrl_loco.experiments.plan import plan, split_values
from jaxrl_loco.runs.folders import create_run, is_finished, open_run
from jaxrl_loco.runs.manifest import write_manifest
from jaxrl_loco.tasks import actuators
from jaxrl_loco.training.building import Trainer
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


MINE = """
from jaxrl_loco import Reward, load_config

def mine(s):
    return {} * s.gyro[0]

def get_config():
    return load_config("ppo_go1", {{"task.rewards.mine": Reward(mine, 1.0)}})
"""


def test_a_sweep_refuses_runs_from_before_an_edit_to_a_function():
    Path("mine.py").write_text(MINE.format(1))
    (job,) = plan("mine.py", {"seed": [0]}, {}, None, Path("out"))
    create_run(job.config, job.folder, fingerprints=Trainer(job.config).fingerprints)
    assert plan("mine.py", {"seed": [0]}, {}, None, Path("out"))
    Path("mine.py").write_text(MINE.format(-20))
    with pytest.raises(InputError, match=r"before your function at task\.rewards\.mine"):
        run_sweep("mine.py", {"seed": [0]}, "out")


def test_a_sweep_fine_tunes_records_the_source_and_repeats_its_runs_warnings(capsys):
    source = fit(load_config("ppo_cartpole", TINY), quiet=True)
    later = TINY | {"fine_tunes": True, "evaluation_episodes": 3}
    with pytest.raises(InputError, match="Give --checkpoint"):
        run_sweep("ppo_cartpole", {"seed": [1]}, "out", overrides=later)
    (run,) = run_sweep("ppo_cartpole", {"seed": [1]}, "out", overrides=later, checkpoint="latest")
    assert "warning: seed=1: evaluation_episodes will do nothing" in capsys.readouterr().err
    origin = json.loads((run.path / "config.json").read_text())["origin"]
    assert (origin["run"], origin["iteration"]) == (str(source.path), source.config.iterations)

    assert run_sweep("ppo_cartpole", {"seed": [1]}, "out", overrides=later, checkpoint=source)
    with pytest.raises(InputError, match="another --checkpoint"):
        run_sweep("ppo_cartpole", {"seed": [1]}, "out", overrides=later, checkpoint=run)


def test_two_sweeps_into_one_folder_train_a_run_once_and_both_succeed():
    def one_sweep(_):
        return run_sweep("ppo_cartpole", {"seed": [0]}, "out", overrides=TINY)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(one_sweep, range(2))
    assert first == second and Path("out/seed=0.log").read_text().count("Layout:") == 1


def test_on_windows_a_run_is_stopped_with_ctrl_break_so_that_it_saves(monkeypatch, request):
    # A shell starts a background job with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def start(*arguments, **options):
        os.kill(os.getpid(), signal.SIGINT)
        return DEFAULT

    popen = Mock(side_effect=start, **{"return_value.poll.return_value": None})
    windows = SimpleNamespace(Popen=popen, CREATE_NEW_PROCESS_GROUP=512)
    monkeypatch.setattr(sweeping, "subprocess", windows)
    monkeypatch.setattr(sweeping, "signal", SimpleNamespace(CTRL_BREAK_EVENT=1, SIGTERM=15))
    monkeypatch.setattr(sweeping, "_slots", lambda count: [sweeping._Slot([], {})])
    with pytest.raises(KeyboardInterrupt):
        run_sweep("ppo_cartpole", {"seed": [0, 1]}, "out", overrides=TINY)
    assert popen.call_count == 1 and popen.call_args.kwargs["creationflags"] == 512
    popen.return_value.send_signal.assert_called_once_with(1)


def test_long_settings_get_short_folders_and_those_of_earlier_sweeps_are_found():
    vary = {RATE: [0.001, 0.002], "algorithm.entropy_weight": [0.01], "seed": [0]}
    earlier = Path(f"out/algorithm.entropy_weight=0.01,{RATE}=0.001,seed=0")
    earlier.mkdir(parents=True)
    old, new = (job.folder for job in plan("ppo_cartpole", vary, TINY, None, Path("out")))
    assert old == earlier and len(new.name) <= 48 and "learning_rate=0.002" in new.name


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

    for group, returns in zip(groups, ([1, 2, 3], [11, 12, 13]), strict=True):
        group.results["nominal"]["return"] = estimate(returns)
    (line,) = verdict(groups)
    assert f"{groups[1].label} has the best return, 12, which is 10 ± 2.3 more" in line
    assert "a clear lead" in line


def test_one_policy_scores_the_same_whatever_rewards_and_commands_it_was_stored_with(small_run):
    copy_of(small_run, "all/a", 0)
    copy_of(small_run, "all/b", 0)
    changes = {"task.rewards.track_speed.weight": 300, "task.commands.standing_share": 1}
    write_manifest(Path("all/b"), override(open_run("all/a").config, changes), {})
    first, second = compare_runs("all", conditions=["nominal"], episodes=2)
    assert first.label == second.judged_as != second.label
    assert str(first.results) == str(second.results)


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


def test_a_difference_is_welchs():
    first, second = [5.0, 7, 8, 12], [1.0, 2, 4]
    gap, chance = difference(estimate(first), estimate(second))
    expected = stats.ttest_ind(first, second, equal_var=False)
    assert chance == pytest.approx(expected.pvalue)
    assert gap.mean + gap.half_width == pytest.approx(expected.confidence_interval().high)


def test_a_curve_is_the_mean_where_rows_are_many_and_has_no_holes_where_they_are_few():
    curve = resampled(np.array([1, 2, 8]), np.array([2, 4, 1]), np.array([2.0, 5, 8]))
    np.testing.assert_allclose(curve, [3, 2.5, 1])


def test_the_one_command_has_every_command_and_lists_configs_and_runs(small_run, capsys):
    assert set(COMMANDS) == set(test_api.COMMANDS)
    assert "--vary" in run_python("-m", "jaxrl_loco", "sweep", "--help")
    shutil.copytree(small_run.path, "runs/mine")
    assert [exit_status(one_command, [x]) for x in ("configs", "runs", "trian")] == [0, 0, 2]
    out, errors = capsys.readouterr()
    assert "appo_go1  " in out and "runs/mine  288 of 288 steps" in out and "'train'" in errors


def test_a_policy_is_judged_with_the_motors_that_its_actions_are_for():
    by_angle = load_config("ppo_go1").task
    by_torque = override(by_angle, {"actuators.direct": Actuator(actuators.torque)})
    assert by_torque.judged_as(by_angle).actuators == by_torque.actuators
    assert by_angle.judged_as(by_torque).actuators == {}
