"""What any release stored still opens, acts the same, and resumes.

formats/<version>.zip is written once, by `python -m tests.test_formats`, and never changed.
"""

import contextlib
import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import jaxrl_loco
from jaxrl_loco import SAC, Terrain, fit, load_controller, resume
from jaxrl_loco.config.storage import FORMAT_VERSION
from tests.small import BATCH, ROOT, read_metrics, small_config

FORMATS = ROOT / "tests/formats"
RUNS = [
    pytest.param(
        archive,
        run.name,
        marks=[pytest.mark.jax_sensitive] * (run.name == "appo_go1"),
        id=f"{archive.stem} {run.name}",
    )
    for archive in sorted(FORMATS.glob("*.zip"))
    for run in zipfile.Path(archive).iterdir()
]


def act(controller):
    """Four steps on made-up signals."""
    state, outputs = controller.initial_state(), []
    for step in range(4):
        sizes = sorted(controller.signal_sizes.items())
        signals = {name: 0.5 * np.sin(step + len(name) + np.arange(size)) for name, size in sizes}
        state, targets = controller.step(state, signals)
        outputs.append(targets.tolist())
    return outputs


def go_on(run):
    """The losses of one more iteration, which depend on all that a checkpoint holds."""
    total = {"total_steps": read_metrics(run)[-1]["steps"] + 1}
    row = read_metrics(resume(shutil.copytree(run, "resumed"), total, quiet=True))[-1]
    shutil.rmtree("resumed")
    return {tag: row[tag] for tag in ("iteration", "loss/value", "optimiser/gradient_norm")}


def test_the_current_format_has_stored_runs():
    assert (FORMATS / f"{FORMAT_VERSION}.zip").exists()


@pytest.mark.parametrize(("archive", "name"), RUNS)
def test_a_stored_run_acts_and_resumes_as_it_did(archive, name):
    shutil.unpack_archive(archive)
    run = Path(name)
    expected = json.loads((run / "expected.json").read_text())
    for source in (run, *run.glob("*.onnx")):
        np.testing.assert_allclose(act(load_controller(source)), expected["targets"], atol=1e-4)
    # Contacts magnify the rounding of another CPU, or another MuJoCo.
    assert go_on(run) == pytest.approx(expected["next"], rel=0.2)


def experiments():
    tiny = {"total_steps": 2 * BATCH, "algorithm.learning_rate": 0.02, "log_to": ()}
    tiny |= {"networks.actor_sizes": (4,), "networks.critic_sizes": (4,), "monitor_hardware": False}
    walker = {"task.terrain": Terrain(levels=2), "networks.actor_memory": (2,)}
    walker |= {"algorithm.window": 2, "task.observations.sensors.history": 2}
    yield small_config("appo_go1", tiny | walker)
    yield small_config("ppo_g1_tracking", tiny | {"task.clip.end_seconds": 0.4})
    yield small_config("appo_allegro", tiny)

    jaxrl_loco.record_demonstrations(fit(small_config("ppo_go1", tiny)), "steps.npz", steps=8)
    sac = SAC(rollout_steps=6, warmup_steps=0, replay_size=BATCH, batch_size=16)
    changes = {"name": "sac_go1", "algorithm": sac, "algorithm.demonstrations": "steps.npz"}
    yield jaxrl_loco.override(small_config("ppo_go1", tiny), changes)


def store_runs(folder):
    for config in experiments():
        run = fit(config, run_dir=folder / config.name).path
        expected = {"targets": act(load_controller(run)), "next": go_on(run)}
        (run / "expected.json").write_text(json.dumps(expected))
    jaxrl_loco.export_run(folder / "appo_go1", "export")
    shutil.copy("export/controller.onnx", folder / "appo_go1")
    for note in folder.rglob("commit_success.txt"):
        note.write_text("")  # Orbax puts the folder's whole path there.


if __name__ == "__main__":
    assert not (FORMATS / f"{FORMAT_VERSION}.zip").exists(), "That format is already stored."
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        store_runs(Path("stored"))
        shutil.make_archive(FORMATS / str(FORMAT_VERSION), "zip", "stored")
