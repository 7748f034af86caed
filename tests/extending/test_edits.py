"""A function that has been edited since its run was trained."""

from pathlib import Path

import pytest

from jaxrl_loco import (
    InputError,
    evaluate,
    export,
    fit,
    load_config,
    load_controller,
    record_demonstrations,
    train,
)
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.runs.demonstrations import read_demonstrations
from tests.small import BATCH, SMALL

SOURCE = """
import flax.linen as nn
import numpy as np
from jaxrl_loco import *

SCALES = np.array([1.0, 1.0, 1.0])

def my_gyro(s):
    return SCALES * s.gyro

def flip(x):
    return x * np.array([1, -1])

def narrow(s):
    return np.e ** -((s.base_height - s.standing_height) / 0.02) ** 2

class Encoder(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.tanh(nn.Dense(8)(x))

def get_config():
    return load_config("ppo_go1", {
        "task.observations.sensors.terms.gyro": ObservationTerm(my_gyro, "rotation"),
        "task.observations.sensors.terms.lean": ObservationTerm(lambda s: s.gravity[:2], flip),
        "task.rewards.narrow": Reward(narrow, 1.0),
        "task.rewards.stamp": Reward(lambda s: (s.foot_force > 300).sum(), -0.1),
        "networks.actor_encoder": Encoder,
    })
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    file = tmp_path_factory.mktemp("edits") / "mine.py"
    file.write_text(SOURCE)
    return fit(
        load_config(file, SMALL | {"total_steps": BATCH}), run_dir=file.parent / "run", quiet=True
    ).path


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("SCALES * s.gyro", "-57.3 * s.gyro", "task.observations.sensors.terms.gyro"),
        ("1.0])", "1.02])", "task.observations.sensors.terms.gyro"),
        ("[1, -1]", "[-1, 1]", "task.observations.sensors.terms.lean.mirror"),
        ("nn.tanh", "nn.relu", "networks.actor_encoder"),
    ],
)
def test_an_edited_input_is_refused_by_name_everywhere(run, old, new, named, capsys):
    Path("mine.py").write_text(SOURCE.replace(old, new))
    for command, flags in [
        (export, [f"--run={run}", "--out=out"]),
        (evaluate, [f"--run={run}"]),
        (train, [f"--resume={run}", "--config.total_steps=999"]),
    ]:
        assert exit_status(command.main, [*flags, "--config=mine.py"]) == 2
        assert f"function at {named} gives other numbers" in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_comment_changes_nothing_and_an_edited_reward_is_reported_once(run, capsys):
    edited = SOURCE.replace("SCALES * s.gyro", "s.gyro * 2 / 2  # The same.")
    edited = edited.replace("0.02", "0.021").replace("> 300", "> 500")
    Path("mine.py").write_text(edited)
    assert load_controller(run, config="mine.py").control_dt == 0.02
    for iterations, warnings in [(2, 1), (3, 0)]:
        flags = [
            f"--resume={run}",
            "--config=mine.py",
            f"--config.total_steps={iterations * BATCH}",
        ]
        assert exit_status(train.main, flags) == 0
        said = capsys.readouterr().err
        for name in ("narrow", "stamp"):
            assert said.count(f"task.rewards.{name} has been edited") == warnings


def test_an_edit_is_noticed_in_a_source_whose_other_functions_are_gone(run, capsys):
    Path("mine.py").write_text(SOURCE.replace("SCALES * s.gyro", "-57.3 * s.gyro"))
    changes = SMALL | {"task.rewards.narrow": None, "networks.initial_std": 1.0}
    with pytest.raises(InputError, match="inputs differ"):
        fit(load_config("mine.py", changes), checkpoint=run, quiet=True)
    warned = capsys.readouterr().err
    assert "terms.gyro has been edited" in warned and "initial_std will do nothing" in warned


def test_demonstrations_from_before_an_edit_are_refused(run):
    Path("mine.py").write_text(SOURCE)
    record_demonstrations(run, "walk.npz", steps=10, config="mine.py")
    Path("mine.py").write_text(SOURCE.replace("SCALES * s.gyro", "-57.3 * s.gyro"))
    config = load_config("mine.py", SMALL)
    with pytest.raises(InputError, match=r"terms\.gyro was edited"):
        read_demonstrations(Path("walk.npz"), config, config.build_env())


OWN_CLASS = """
import jax
from jaxrl_loco import *
from jaxrl_loco.tasks import clocks

def jitter(s, key):
    return 0.1 * jax.random.uniform(key)

@settings
class Hurried(Joystick):
    def with_own_entries(self, robot):
        hurried = self.with_entries(clock=Clock(clocks.gait, {"frequency": 3.0}))
        return Joystick.with_own_entries(hurried, robot)

def get_config():
    return load_config("ppo_go1", {"task": Hurried(sensors={"jitter": Sensor(jitter)})})
"""


def test_an_edit_to_a_method_or_to_a_term_with_a_key_is_refused():
    Path("mine.py").write_text(OWN_CLASS)
    run = fit(load_config("mine.py", SMALL | {"total_steps": BATCH}), quiet=True).path
    assert load_controller(run, config="mine.py").signal_sizes["jitter"] == 1
    for old, new, message in [
        ("3.0", "3.3", "another controller"),
        ("0.1", "0.2", "sensors.jitter"),
    ]:
        Path("mine.py").write_text(OWN_CLASS.replace(old, new))
        with pytest.raises(InputError, match=message):
            load_controller(run, config="mine.py")
