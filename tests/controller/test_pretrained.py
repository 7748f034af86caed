"""To bundle a run as a controller: python -m tests.controller.test_pretrained RUN NAME"""

import shutil
import sys
import tempfile

import jax
import numpy as np
import pytest

from jaxrl_loco import InputError, export_run, fit, load_controller, load_policy, resume
from jaxrl_loco.pretrained import bundled_controllers
from jaxrl_loco.runs.folders import Run, checkpoints_of, open_run
from jaxrl_loco.runs.manifest import stored_fingerprints, write_manifest
from tests.small import BATCH, ROOT, small_config


@pytest.mark.parametrize("name", [f"pretrained:{x}" for x in bundled_controllers()])
def test_a_bundled_run_is_of_the_manuals_recipe_and_seed_and_acts_as_its_export(name):
    stored = open_run(name).config
    assert (
        f"| `{name}` | `{stored.name}` | {stored.seed} |" in (ROOT / "docs/recipes.md").read_text()
    )

    policy, export = load_policy(name), load_controller(name)
    ours, theirs, step = policy.initial_state(), export.initial_state(), jax.jit(policy)
    rng = np.random.default_rng(0)
    for _ in range(5):
        signals = {k: rng.normal(0, 0.2, shape) for k, shape in policy.signal_shapes.items()}
        signals["joint_pos"] += export.home
        (ours, targets), (theirs, expected) = step(ours, signals), export.step(theirs, signals)
        np.testing.assert_allclose(targets, expected, atol=1e-4)


def test_a_bundled_run_is_fine_tuned_and_never_resumed(capsys):
    sizes = {"networks.actor_sizes": (128, 64), "total_steps": BATCH}
    run = fit(small_config("appo_go2_agile", sizes), checkpoint="pretrained:go2")
    assert "The actor is carried over" in capsys.readouterr().out
    before, after = (load_policy(x).weights.params["output"] for x in ("pretrained:go2", run))
    np.testing.assert_allclose(after["kernel"], before["kernel"], atol=1e-3)
    with pytest.raises(InputError, match="only weights"):
        resume("pretrained:go2")


@pytest.mark.parametrize("name", bundled_controllers())
def test_a_bundled_controller_is_under_750_kb(name):
    files = bundled_controllers()[name].parent.rglob("*")
    assert sum(x.stat().st_size for x in files if x.is_file()) < 750e3


def bundle(source, name):
    run = open_run(source)
    bundled = Run(ROOT / "jaxrl_loco/pretrained" / name, run.config)
    shutil.rmtree(bundled.path, ignore_errors=True)
    bundled.path.mkdir()
    saved = checkpoints_of(run).newest("agent")
    checkpoints_of(bundled).save(saved.iteration, {"agent": saved.arrays}, keep=1)
    write_manifest(bundled.path, run.config, stored_fingerprints(run.path))
    with tempfile.TemporaryDirectory() as scratch:
        export_run(run, f"{scratch}/export")
        shutil.copy(f"{scratch}/export/controller.onnx", bundled.path)
    for note in bundled.path.rglob("commit_success.txt"):
        note.write_text("")  # Orbax puts the folder's whole path there.


if __name__ == "__main__":
    bundle(*sys.argv[1:])
