"""What any release stored still opens, acts the same, and resumes.

formats/<version>.zip is written once, by `python -m tests.test_formats`, and never changed.
2-more.zip has more runs by the release that wrote 2.zip, one of them of its own example task.
"""

import contextlib
import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxrl_loco
from jaxrl_loco import SAC, Terrain, fit, load_controller, resume
from jaxrl_loco.runs.checkpoints import Checkpoints
from jaxrl_loco.runs.folders import open_run
from jaxrl_loco.runs.migrations import FORMAT_VERSION
from jaxrl_loco.runtime import devices
from jaxrl_loco.training.session import Session
from tests.small import BATCH, ROOT, read_checkpoint, read_metrics, small_config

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


def test_the_current_format_has_stored_runs():
    assert (FORMATS / f"{FORMAT_VERSION}.zip").exists()


@pytest.mark.parametrize(("archive", "name"), RUNS)
def test_a_stored_run_acts_as_it_did_and_goes_on_from_all_that_it_had_learned(archive, name):
    shutil.unpack_archive(archive)
    run = Path(name)
    code = ROOT / "examples/own_task.py" if name == "own_task" else None
    expected = json.loads((run / "expected.json").read_text())["targets"]
    for source in (run, *run.glob("*.onnx")):
        np.testing.assert_allclose(act(load_controller(source, config=code)), expected, atol=1e-4)

    stored = read_checkpoint(run)
    with pytest.MonkeyPatch.context() as patch:  # So that it saves what it has loaded.
        patch.setattr(Session, "iterate", load_only(Session.iterate))
        resume(run, {"total_steps": 3 * BATCH}, config=code, quiet=True)
    loaded = read_checkpoint(run)
    for path, array in stored.items():
        if path.startswith("learner:"):
            path = path.replace(":discriminator:", ":agent:auxiliary:")
            np.testing.assert_array_equal(loaded[path], array, path)
    assert [row["iteration"] for row in read_metrics(run)] == [1, 2, 3]


def load_only(iterate):
    def iterate_and_forget(session):
        before = jax.device_get(session.learner)
        row = iterate(session)
        session.learner = devices.place(before)
        return row

    return iterate_and_forget


def test_a_robot_of_format_2_keeps_its_terrain_level():
    shutil.unpack_archive(FORMATS / "2.zip")
    stored = read_checkpoint("appo_go1")
    stored["actors:state:episodes:state:task_state:level"][0, :6] = 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxrl_loco.runs.checkpoints.FORMAT_VERSION", 2)
        Checkpoints(Path("appo_go1/checkpoints")).save(3, {"state": stored}, keep=1)
    run = resume("appo_go1", {"total_steps": 4 * BATCH}, quiet=True)
    levels = read_checkpoint(run)["actors:state:episodes:state:task_state:terrain:level"]
    assert levels.tolist() == [[1] * 6 + [0] * 2]


def test_a_g1_of_format_2_keeps_its_torques_and_bodies_and_its_decay_follows_its_length():
    shutil.unpack_archive(FORMATS / "2-more.zip")
    config = open_run("appo_g1_agile").config
    assert config.build_env().scene.torque_range[4:6, 1].tolist() == [50, 50]
    bodies = ("waist_yaw_link", "waist_roll_link", "torso_link", "left_knee_link")
    assert config.task.rewards["knocks"].params["bodies"] == bodies
    assert (config.algorithm.decay_steps, config.robot.corner_share) == (None, 0)


def test_a_run_of_format_1_keeps_the_defaults_of_its_day():
    shutil.unpack_archive(FORMATS / "1.zip")
    config = open_run("appo_go1").config
    assert (config.physics.self_collision, config.task.limit_targets) == (False, False)


def experiments():
    tiny = {"total_steps": 2 * BATCH, "algorithm.learning_rate": 0.02, "log_to": ()}
    tiny |= {"networks.actor_sizes": (4,), "networks.critic_sizes": (4,), "monitor_hardware": False}
    walker = {"task.terrain": Terrain(levels=2), "networks.actor_memory": (2,)}
    walker |= {"algorithm.window": 2, "task.observations.sensors.history": 2}
    walker |= {"algorithm.soap": True}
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
        expected = {"targets": act(load_controller(run))}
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
