import json
import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import InputError, fit, resume
from jaxrl_loco.runs.checkpoints import Checkpoints
from jaxrl_loco.training.collector import Collector
from tests.small import (
    BATCH,
    SMALL_FLAGS,
    assert_same_run,
    read_checkpoint,
    read_metrics,
    small_config,
    start_python,
)


class Crash(Exception):
    pass


@pytest.mark.jax_sensitive
def test_appo_resumes_bit_for_bit_whatever_the_threads_timing(monkeypatch):
    lively = {"lag": 2, "window": 2, "tau": 0.5, "target_every": 2, "kl_penalty": 0.1}
    changes = {f"algorithm.{name}": value for name, value in lively.items()}
    changes |= {
        "algorithm.schedule": "kl_minibatch",
        "checkpoint_every": 3,
        "total_steps": 8 * BATCH,
    }
    config = small_config("appo_go1", changes)
    whole = fit(config, quiet=True)

    collect, naps = Collector._run, random.Random(0)

    def sleepy_collect(*arguments):
        time.sleep(naps.uniform(0, 0.1))
        return collect(*arguments)

    def sleepy_learner(row):
        time.sleep(naps.uniform(0, 0.1))
        if row["iteration"] == 5 and not Path("crashed").exists():
            Path("crashed").touch()
            raise Crash

    monkeypatch.setattr(Collector, "_run", sleepy_collect)
    with pytest.raises(Crash):
        fit(config, run_dir="broken", on_iteration=sleepy_learner, quiet=True)
    resumed = resume("broken", on_iteration=sleepy_learner, quiet=True)

    assert_same_run(resumed, whole)
    assert [row["queue/policy_lag"] for row in read_metrics(resumed)] == [0, 1, 2, 2, 2, 2, 2, 2]
    # Saving waits for the two rollouts ahead, so the next iteration finds them ready.
    assert read_metrics(resumed)[6]["queue/occupancy"] in (2, 3)


def test_a_signal_saves_and_a_longer_resume_matches_one_run(small_run):
    flags = ["--config.task.observations.sensors.history=3", "--config.algorithm.window=2"]
    flags += ["--config.algorithm.soap=True"]
    flags += ["--config=appo_go1", "--run_dir=stopped", "--config.total_steps=1e9"]
    process = start_python("-m", "jaxrl_loco.train", *SMALL_FLAGS, *flags)
    try:
        assert process.stdout.readline().startswith("Run: ")
        assert process.stdout.readline().startswith("Layout: cpu")
        assert "steps/s" in process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        _, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 128 + signal.SIGTERM
    assert "--resume=" in errors and "Traceback" not in errors

    total = {"total_steps": (len(read_metrics("stopped")) + 6) * BATCH}
    extended = resume(shutil.copytree(small_run, "extended"), total, quiet=True)
    assert_same_run(resume("stopped", total, quiet=True), extended)
    stored = json.loads(Path("extended/config.json").read_text())
    assert [note["iteration"] for note in stored["resumes"]] == [6] and stored["versions"]["jax"]


def test_step_counts_pass_two_to_the_31(small_run):
    run, iteration = shutil.copytree(small_run.path, Path("old")), 2**31 // BATCH
    state = read_checkpoint(run) | {"learner:iteration": np.int32([iteration])}
    Checkpoints(run / "checkpoints").save(iteration, {"state": state}, keep=1)
    resume(run, {"total_steps": 2**31 + BATCH}, quiet=True)
    rows, algorithm = read_metrics(run)[6:], small_run.config.algorithm
    assert [row["steps"] for row in rows] == [(iteration + 1) * BATCH, (iteration + 2) * BATCH]
    final_rate = algorithm.learning_rate * algorithm.decay_to
    assert rows[-1]["optimiser/learning_rate"] == pytest.approx(final_rate, rel=1e-4)


def test_resuming_a_finished_run_says_so_and_writes_nothing(small_run, capsys):
    stamp = (small_run.path / "config.json").stat().st_mtime_ns
    assert resume(small_run, config="ppo_go1") == small_run
    printed = capsys.readouterr()
    assert "has finished" in printed.out and "ppo_go1 changes nothing" in printed.err
    assert (small_run.path / "config.json").stat().st_mtime_ns == stamp


def test_a_resume_cannot_change_the_experiment(small_run):
    with pytest.raises(InputError, match=r"cannot change algorithm\.gamma.*--checkpoint"):
        resume(small_run, {"algorithm.gamma": 0.5})
    with pytest.raises(InputError, match="already taken 288 steps"):
        resume(small_run, {"total_steps": 1})


@pytest.mark.exhaustive
def test_ppo_and_appo_start_from_each_others_weights(small_run):
    source = small_run
    for name, extra in [("ppo_go1", {}), ("appo_go1", {"algorithm.lag": 0})]:
        changes = {"task.observations.sensors.history": 3, "total_steps": 2 * BATCH, "seed": 5}
        changes |= {"algorithm.learning_rate": 1e-7} | extra
        run = fit(small_config(name, changes), checkpoint=source, quiet=True)
        theirs, ours = read_checkpoint(source, "agent"), read_checkpoint(run, "agent")
        for parameter in (name for name in theirs if ":params:" in name):
            np.testing.assert_allclose(ours[parameter], theirs[parameter], atol=1e-5)
        assert ours["actor:inputs:count"] == theirs["actor:inputs:count"] + 2 * BATCH
        assert [row["queue/policy_lag"] for row in read_metrics(run)] == [0, 0]
        source = run


def test_the_learning_rate_decays_over_the_run_however_long_that_becomes():
    changes = {"algorithm.decay_steps": None, "algorithm.decay_to": 0, "total_steps": 2 * BATCH}
    run = fit(small_config("ppo_go1", changes | {"algorithm.learning_rate": 0.008}), quiet=True)
    rows = read_metrics(resume(run, {"total_steps": 4 * BATCH}, quiet=True))
    rates = [row["optimiser/learning_rate"] for row in rows]
    assert rates == pytest.approx([0.008, 0.004, 0.004, 0.002])
