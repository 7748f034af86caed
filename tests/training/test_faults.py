"""Nothing is lost, whatever happens to the real command."""

import os
import pickle
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import jax.numpy as jnp
import psutil
import pytest

from jaxrl_loco import (
    InputError,
    Interrupted,
    ObservationTerm,
    Reward,
    TrainingError,
    fit,
    load_config,
    resume,
)
from tests.small import assert_same_run, read_metrics, small_config, start_python

TRAIN = ("-m", "jaxrl_loco.train", "--config=toy.py", "--quiet")
CONFIG = """
from jaxrl_loco import APPO
from tests.toys import Reach, toy_config

def get_config():
    algorithm = APPO(rollout_steps=4, epochs=1, minibatches=1)
    changes = {"checkpoint_every": 2, "keep_checkpoints": 2, "log_to": "tensorboard"}
    large = {"networks.critic_sizes": (2048,), "algorithm.decay_steps": 500_000}
    return toy_config(Reach, algorithm, 6 * 128, changes | large)
"""
FAILING_SAVE = """
import pathlib, resource, numpy
from jaxrl_loco.command_line import run
from jaxrl_loco.runs.checkpoints import Checkpoints

parts = {"state": {str(index): numpy.ones(9) for index in range(60)}}
checkpoints = Checkpoints(pathlib.Path("saved"))
checkpoints.save(1, parts, 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
run(lambda _: checkpoints.save(2, parts, 2))
"""
FOR_EVER = "--config.total_steps=1e9"
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


@pytest.fixture(autouse=True)
def config_file(work_in_an_empty_folder):
    Path("toy.py").write_text(CONFIG)


def rows_in(run):
    path = Path(run, "metrics.jsonl")
    return path.read_text().count("\n") if path.exists() else 0


@contextmanager
def training(*flags, until, **options):
    process, deadline = start_python(*TRAIN, FOR_EVER, *flags, **options), time.monotonic() + 120
    try:
        while not until():
            assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.002)
        yield process
    finally:
        process.kill()
        process.communicate()


def assert_it_resumes_as_if_unbroken(run):
    total = {"total_steps": 128 * (rows_in(run) + 3)}
    resumed = resume(run, total, config="toy.py", quiet=True)
    assert_same_run(resumed, fit(load_config("toy.py", total), quiet=True))


@pytest.mark.parametrize("kills", [7, pytest.param(20, marks=pytest.mark.exhaustive)])
def test_kills_lose_nothing(kills):
    def changes(pattern):
        def stamps():
            with suppress(FileNotFoundError):  # A save may finish meanwhile.
                return {(path, path.stat().st_mtime_ns) for path in Path("run").glob(pattern)}
            return set()

        before = stamps()
        return lambda: stamps() - before

    chance, kills_in_a_save = random.Random(0), 0
    with training("--run_dir=run", until=Path("run/checkpoints/00000002").exists):
        pass
    for kill in range(kills - 1):
        # As it starts up, once it is writing metrics, or once it has begun a save.
        due, longest = [
            (lambda: True, 3),
            (changes("metrics.jsonl"), 0.4),
            (changes("checkpoints/*-tmp*"), 0.1),
        ][kill % 3]
        with training("--resume=run", until=due):
            time.sleep(chance.uniform(0, longest))
        kills_in_a_save += kill % 3 == 2 and any(Path("run/checkpoints").glob("*-tmp*"))
    assert kills_in_a_save > 0
    assert_it_resumes_as_if_unbroken("run")
    assert len(list(Path("run/checkpoints").iterdir())) == 2


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="file sizes cannot be capped")
@pytest.mark.parametrize(("room", "file"), [(10, "(metrics|checkpoints)"), (16_000, "checkpoints")])
def test_a_full_disk_stops_the_run_and_earlier_checkpoints_survive(room, file):
    with training("--run_dir=run", until=Path("run/checkpoints/00000002").exists) as process:
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (room, room))
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1 and re.search(f"error: Cannot write .*run/{file}", errors)
    assert "Traceback" not in errors
    assert_it_resumes_as_if_unbroken("run")


@pytest.mark.exhaustive
@pytest.mark.skipif(IS_ROOT and not shutil.which("setpriv"), reason="root can write anywhere")
def test_a_read_only_disk_stops_the_run_which_still_opens_and_later_resumes():
    through = ["setpriv", "--bounding-set=-dac_override"] if IS_ROOT else []
    has_saved = Path("run/checkpoints/00000002").exists
    with training("--run_dir=run", until=has_saved, through=through) as process:
        Path("run/checkpoints").chmod(0o555)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1 and re.search("error: Cannot write .*run/checkpoints", errors)

    subprocess.run(["chmod", "-R", "a-w", "run"], check=True)
    refused = start_python(*TRAIN, "--resume=run", FOR_EVER, through=through)
    assert "Cannot write the run" in refused.communicate(timeout=60)[1] and refused.returncode == 2
    reader = start_python("-m", "jaxrl_loco.evaluate", "--run=run", TRAIN[2], through=through)
    assert "nominal" in reader.communicate(timeout=60)[0]

    subprocess.run(["chmod", "-R", "u+w", "run"], check=True)
    assert_it_resumes_as_if_unbroken("run")


def test_a_checkpoint_of_many_arrays_that_cannot_be_written_gets_one_line():
    Path("save.py").write_text(FAILING_SAVE)
    process = start_python("save.py")
    assert re.fullmatch("error: Cannot write .*\n", process.communicate(timeout=120)[1])


def test_a_run_whose_checkpoints_are_gone_is_refused_and_keeps_its_metrics():
    run = fit(load_config("toy.py"), quiet=True)
    rows = read_metrics(run)
    shutil.rmtree(run.path / "checkpoints")
    with pytest.raises(InputError, match="trained for 6 iterations, and has no checkpoint"):
        resume(run, quiet=True)
    assert read_metrics(run) == rows


def test_a_run_that_died_before_its_first_checkpoint_starts_again_and_keeps_its_metrics():
    with pytest.raises(ZeroDivisionError):
        fit(load_config("toy.py"), run_dir="run", on_iteration=lambda _: 1 / 0, quiet=True)
    first = Path("run/metrics.jsonl").read_text()
    resume("run", config="toy.py", quiet=True)
    assert Path("run/metrics.1.jsonl").read_text() == first and rows_in("run") == 6


def test_a_moved_run_whose_newest_checkpoint_is_damaged_falls_back_and_says_so(capsys):
    run = shutil.move(fit(load_config("toy.py"), quiet=True), "déplacé ici")
    files = Path(run, "checkpoints/00000006/state").rglob("*")
    largest = max(filter(Path.is_file, files), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)

    resume(run, config="toy.py", quiet=True)  # It had finished, but for the damage.
    assert re.search("00000006 is damaged .*Using 00000004", capsys.readouterr().err)
    assert Path(run, "checkpoints/00000006.damaged").exists()
    assert_it_resumes_as_if_unbroken(run)


@pytest.mark.exhaustive
def test_a_second_trainer_is_refused_and_a_second_ctrl_c_leaves_at_once():
    Path("toy.py").write_text(CONFIG + "\nimport atexit, time; atexit.register(time.sleep, 600)")
    with training("--run_dir=run", until=lambda: rows_in("run")) as process:
        Path("toy.py").write_text(CONFIG)
        for flag, message in [("--resume=run", "Another process"), ("--run_dir=run", "not empty")]:
            second = start_python(*TRAIN, FOR_EVER, flag)
            assert message in second.communicate(timeout=60)[1] and second.returncode == 2
        process.send_signal(signal.SIGINT)
        assert "Stopped and saved" in process.stderr.readline()
        assert Path(f"run/checkpoints/{rows_in('run'):08d}").exists()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 128 + signal.SIGINT


def test_ctrl_c_in_a_program_saves_and_leaves_no_thread_of_ours():
    with pytest.raises(Interrupted) as stop:
        fit(load_config("toy.py"), run_dir="run", on_iteration=lambda _: signal.raise_signal(2))
    assert pickle.loads(pickle.dumps(stop.value)).signal_number == 2
    assert len(read_metrics("run")) == 1 and Path("run/checkpoints/00000001").exists()
    for thread in threading.enumerate():
        if thread.name.startswith(("collector", "checkpoint")):
            thread.join(timeout=5)
            assert not thread.is_alive()


@pytest.mark.parametrize(
    ("path", "term", "message"),
    [
        ("rewards.bad", Reward(lambda s: jnp.log(s.gravity[2]), 1.0), "NaN or infinity is task"),
        (
            "observations.privileged.terms.bad",
            ObservationTerm(lambda s: 1e30 * s.gyro),
            "weights are not finite at iteration 1. task",
        ),
    ],
)
def test_a_bad_term_is_named_and_nothing_bad_is_saved(path, term, message):
    config = small_config("ppo_go1", {f"task.{path}": term, "checkpoint_every": 1})
    with pytest.raises(TrainingError, match=f"{message}.{path}"):
        fit(config, run_dir="run", quiet=True)
    assert not Path("run/checkpoints").exists()
