import gc
from pathlib import Path

import pytest

from jaxrl_loco import PPO, InputError, TrainingError, fit, load_config
from jaxrl_loco.training import capacity
from jaxrl_loco.training.building import Trainer
from jaxrl_loco.training.capacity import Footprint, check_footprint
from jaxrl_loco.training.health import Health
from tests.toys import Reach, toy_config


@pytest.mark.parametrize(
    ("tag", "calm", "words"),
    [
        (
            "physics/contacts_overflow_rate",
            0,
            "contact buffer was full. Raise physics.warp_contacts",
        ),
        ("physics/height_field_overflow_rate", 0, "Raise task.terrain.cell_size"),
        ("physics/unconverged_rate", 0.01, "Raise physics.solver_iterations"),
    ],
)
def test_a_trouble_is_named_once_with_its_cure(tag, calm, words, capsys):
    health = Health(None, 100)
    health.check({"episode/diverged": 0, tag: calm}, 1, None, None)
    assert not capsys.readouterr().err
    for iteration in (2, 3):
        health.check({"episode/diverged": 0, tag: 0.25}, iteration, None, None)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"warning: {tag} is 0.25.") and words in line


def test_a_run_whose_compiled_programs_do_not_fit_is_refused_and_leaves_nothing(monkeypatch):
    """Its transitions and weights take 0.3 MB, but a minibatch's activations take 130 MB."""
    monkeypatch.setattr(capacity, "_device_bytes", lambda: 1e8)
    monkeypatch.setattr("jaxrl_loco.algorithms.chunks._ROWS", 10**9)  # as on an accelerator
    changes = {"num_envs": 1024, "networks.critic_sizes": (4096,), "algorithm.minibatches": 1}
    with pytest.raises(InputError, match=r"the update's.*room for 0.1 GB.*algorithm.minibatches"):
        fit(toy_config(Reach, changes=changes), run_dir="run", quiet=True)
    assert not Path("run").exists()


def test_boxes_are_named_when_mjx_does_not_fit(monkeypatch):
    monkeypatch.setattr(capacity, "_device_bytes", lambda: 12e9)
    config = load_config("appo_go1_rough", {"physics.backend": "mjx"})
    check_footprint(config, Footprint(10**8, 11 * 10**9, 10**8))
    with pytest.raises(InputError, match=r"25.1 GB.*physics.round_boxes"):
        check_footprint(config, Footprint(10**8, 249 * 10**8, 10**8))


def test_a_runaway_std_is_warned_of_and_then_stops_the_run(capsys):
    algorithm = PPO(rollout_steps=8, entropy_weight=1, learning_rate=0.05)
    with pytest.raises(TrainingError, match=r"policy/std has run away.*entropy_weight"):
        fit(toy_config(Reach, algorithm), quiet=True)
    assert capsys.readouterr().err.count("warning: policy/std") == 1


def test_a_finished_run_lets_go_of_its_trainer():
    fit(toy_config(Reach, steps=1), run_dir="run", quiet=True)
    gc.collect()
    assert not [x for x in gc.get_objects() if type(x) is Trainer and x.config.total_steps == 1]
