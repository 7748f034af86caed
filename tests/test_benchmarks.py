import functools
import os
import time
from types import SimpleNamespace
from unittest.mock import Mock

import jax
import pytest

from benchmarks import accelerator
from benchmarks.accelerator import Job, jobs, run_all


def test_a_failing_row_of_the_accelerator_benchmark_is_reported_and_the_rest_go_on(capsys):
    work = [
        Job("raises", functools.partial(int, "x")),
        Job("dies", functools.partial(os._exit, 9)),
        Job("works", functools.partial(dict, result="fine")),
    ]
    assert not run_all(work, minutes=5)
    rows = capsys.readouterr().out.splitlines()[2:5]
    assert "FAILED: ValueError: invalid literal" in rows[0]
    assert "FAILED: its process ended with status 9" in rows[1]
    assert rows[2].endswith("| fine |")


def test_a_row_that_hangs_is_stopped(capsys):
    assert not run_all([Job("hangs", functools.partial(time.sleep, 600))], minutes=0.05)
    assert "FAILED: it took over 1 s" in capsys.readouterr().out


def test_the_full_benchmark_has_each_back_end_at_each_size():
    labels = {job.label for job in jobs(small=False)}
    for engine in ("gpu layout, mjx", "gpu layout, warp", "hybrid layout, simd"):
        assert {f"{engine}, {robots} robots" for robots in ("1,024", "4,096", "16,384")} <= labels


def test_without_a_gpu_the_accelerator_benchmark_runs_only_when_small(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setattr(accelerator, "run_all", measure := Mock(return_value=True))
    monkeypatch.setattr("sys.argv", ["accelerator"])
    with pytest.raises(SystemExit, match=r"needs a GPU\. JAX found only a CPU"):
        accelerator.main()
    assert not measure.called

    monkeypatch.setattr("sys.argv", ["accelerator", "--small"])
    with pytest.raises(SystemExit, match=r"^0$"):
        accelerator.main()
    assert measure.called


def test_the_accelerator_benchmark_names_its_gpu(monkeypatch, capsys):
    card = SimpleNamespace(platform="gpu", device_kind="Tesla T4")
    monkeypatch.setattr(jax, "local_devices", lambda: [card])
    monkeypatch.setattr(accelerator, "attempt", lambda job, seconds: job.measure())
    accelerator.require_gpu()
    assert "Tesla T4" in capsys.readouterr().out
