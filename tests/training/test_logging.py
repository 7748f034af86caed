import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest

from jaxrl_loco import Event, InputError, evaluate_run, fit, resume
from jaxrl_loco.reporting.hardware import HardwareMonitor
from jaxrl_loco.runs.folders import open_run
from jaxrl_loco.tasks import events
from tests.small import BATCH, read_metrics, small_config


class Notebook:
    def __init__(self):
        self.rows, self.closed = [], 0

    def report(self, row):
        self.rows.append(row)

    def close(self):
        self.closed += 1


def test_evaluation_keeps_the_best_weights_across_a_resume():
    changes = {"evaluate_every": 2, "evaluation_episodes": 2, "total_steps": 4 * BATCH}
    config, own = small_config("ppo_go1", changes | {"log_to": ()}), Notebook()
    run = fit(config, run_dir="runs/a", loggers=[own], quiet=True)
    assert (own.rows, own.closed) == (read_metrics(run), 1) and not list(run.path.glob("events*"))
    assert own.rows[0]["hardware/memory_mb"] > 50
    resume(run, {"total_steps": 7 * BATCH}, quiet=True)

    returns = {
        r["iteration"]: r["evaluation/return"]
        for r in read_metrics(run)
        if "evaluation/return" in r
    }
    assert list(returns) == [2, 4, 6, 7] and len(set(returns.values())) == 4
    (kept,) = (run.path / "best/checkpoints").iterdir()
    assert int(kept.name) == max(returns, key=returns.get)
    best = evaluate_run(run.path / "best", conditions=["nominal"], episodes=2)["nominal"]
    assert best["return"] == pytest.approx(max(returns.values()))
    assert open_run("latest").path == run.path
    with pytest.raises(InputError, match="only weights"):
        resume(run.path / "best")

    shutil.rmtree(kept / "score")
    resume(run, {"total_steps": 8 * BATCH}, quiet=True)
    names = {x.name for x in kept.parent.iterdir()}
    assert names == {f"{kept.name}.damaged", "00000008"}


def test_weights_and_biases_gets_every_row_with_three_axes_offline(monkeypatch, tmp_path):
    import wandb

    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    try:
        run = fit(small_config("ppo_go1", {"log_to": "wandb"}), quiet=True)
    finally:
        wandb.teardown()
    (log,) = run.path.glob(f"wandb/offline-*/run-{(run.path / 'wandb_id').read_text()}.wandb")
    content = log.read_bytes()
    assert all(
        content.count(tag) >= 6 for tag in (b"loss/value", b"iteration", b"seconds", b"steps")
    )


def test_a_missing_wandb_is_refused_before_anything_is_written(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(InputError, match=r"pip install .*\[wandb\]"):
        fit(small_config("ppo_go1", {"log_to": "tensorboard,wandb"}))
    assert not list(Path().iterdir())


def test_each_gpu_is_sampled_through_nvml_at_most_once_a_second(monkeypatch):
    def busy(gpu):
        if gpu:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return SimpleNamespace(gpu=93)

    fakes = {
        "Init": lambda: None,
        "DeviceGetCount": lambda: 2,
        "DeviceGetHandleByIndex": int,
        "DeviceGetMemoryInfo": lambda gpu: SimpleNamespace(used=(gpu + 1) * 4e9),
        "DeviceGetUtilizationRates": busy,
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", fake)
    monkeypatch.setattr("jaxrl_loco.reporting.hardware.time", SimpleNamespace(monotonic=lambda: 0))
    monitor = HardwareMonitor()
    row = {tag[9:]: value for tag, value in monitor.sample().items() if "gpu" in tag}
    assert row == {"gpu0_memory_mb": 4000, "gpu0_percent": 93, "gpu1_memory_mb": 8000}
    assert monitor.sample() == {}


def test_validation_keeps_the_events_that_evaluate_leaves_out():
    kick = Event(events.kick, {"speed": 5.0, "least_share": 1.0})
    changes = {"evaluate_every": 1, "evaluation_episodes": 2, "total_steps": BATCH}
    run = fit(small_config("ppo_go1", changes | {"task.events.kick": kick}), quiet=True)
    assert read_metrics(run)[0]["evaluation/falls"] == 2
    assert evaluate_run(run, conditions=["nominal"], episodes=2)["nominal"]["falls"] == 0
