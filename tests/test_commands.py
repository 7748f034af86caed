import importlib
import json
import os
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest

from jaxrl_loco import (
    InputError,
    ObservationTerm,
    Physics,
    Reward,
    evaluate,
    export,
    fit,
    go1,
    load_controller,
    override,
    play,
    train,
)
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.tasks.rewards import gait_contacts
from tests.small import ROOT, run_python, small_config, start_python
from tests.toys import Reach, toy_config


def test_go1_learns_to_walk_and_to_stand():
    run_python("-m", "jaxrl_loco.train", f"--config={ROOT}/configs/appo_go1.py")
    result = json.loads(
        run_python("-m", "jaxrl_loco.evaluate", "--run=latest", "--json", "--conditions=nominal")
    )["nominal"]
    # A robot that only stands has errors near 0.4.
    assert result["falls"] == 0 and result["speed_error"] < 0.15 and result["turn_error"] < 0.2

    controller = load_controller("latest")
    scene = LeggedScene(go1(), Physics(timestep=0.002, contacts="all"))
    data, state, feet = mujoco.MjData(scene.model), controller.initial_state(), []
    data.qpos = scene.home_qpos
    mujoco.mj_forward(scene.model, data)
    for _ in range(200):
        signals = {"gyro": data.qvel[3:6], "gravity": -data.xmat[1, 6:], "command": np.zeros(3)}
        signals |= {"joint_pos": data.qpos[7:], "joint_vel": data.qvel[6:]}
        state, data.ctrl = controller.step(state, signals)
        mujoco.mj_step(scene.model, data, nstep=10)
        feet.append(data.geom_xpos[scene.feet])
    assert np.ptp(feet[100:], axis=0).max() < 0.01


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--config.algorithm.learning_rat=0.1", "Did you mean 'learning_rate'"),
        ("--config.task.rewards.trak_speed.weight=1", "Did you mean 'track_speed'"),
        ("--config.task.rewards.track_speed.params.with=1", "Did you mean 'width'"),
        ("--config.algorithm.learning_rate=-1", "learning_rate must be above 0"),
        ("--config.algorithm.learning_rate=nan", "must be a finite number"),
        ("--config.algorithm.learning_rate=0,001", "must be a finite number"),
        ("--config.algorithm.minibatches=7", "does not divide"),
        ("--config.num_envs=1e9", "at most 131072"),
        ("--config.num_envs=2.5", "a whole number"),
        ("--config.seed", "has no value"),
        ("--config.seed.x=1", "has no field"),
        ("--config.physics.backend=mxj", "Did you mean 'mjx'"),
        ("--config.physics.timestep=0.003", "whole number of physics.timestep"),
        ("--config.networks.actor_inputs=sensor", "Did you mean 'sensors'"),
        ("--config.task.randomisation.friction=(1,0.5)", "smaller number first"),
        ("--config.robot.model=go11", "Did you mean 'go1'"),
        ("--config=configs/apo_go1.py", "no config.*Did you mean 'appo_go1'"),
        ("--checkpoint=latest", "no run under"),
        ("--checkpoint=.", "is not a run"),
        ("--checkpoint=RUN", r"another task.*actor_sizes"),
        ("--config.robot.gait_offsets=0,0,.5,.5", "half a cycle"),
        ("--config.robot.feet=a,a,b,c", "repeats a name"),
        ("--config.robot.home=" + "0,50,-100," * 4, "FR_thigh_joint at 50.*radians"),
        ("--config.robot.mirror_joints=() --config.robot.mirror_signs=1", "mirror_signs has 1"),
        ("--config.\x1b[2J=1", r"has no '\\x1b"),
        ("--config=" + "x" * 300, "no config"),
        ("--config=~nobody/x.py", "no config"),
        ("--resume=RUN --run_dir=x", "leave out --run_dir"),
        ("--total_steps=9", "Choose from.*--config.NAME"),
        ("--config.learning_rate=1", "Did you mean 'algorithm.learning_rate'"),
        ("--config.task.rewards.foot_lift.height=1", "Did you mean 'params.height'"),
        ("--config.algorithm=SAC", "in a config file"),
        ("--checkpoint=RUN/checkpoints", "not a run.*Did you mean .*é run"),
        ("--rundir=x", "Did you mean '--run_dir'"),
        ("seed=1", "Unexpected argument"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_no_run_folder(flags, message, small_run, capsys):
    arguments = [flag.replace("RUN", str(small_run.path)) for flag in flags.split()]
    assert exit_status(train.main, ["--config=appo_go1", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("path", "term", "message"),
    [
        ("rewards.mine", Reward(lambda s: s.joint_vel, 1.0), r"shape \(12,\)"),
        ("observations.sensors.terms.mine", ObservationTerm(lambda s: s.gyro), "symmetric=False"),
        ("rewards.mine", Reward(lambda s: s.speed, 1.0), "no attribute 'speed'.*base_vel"),
        ("observations.sensors.terms.mine", ObservationTerm(lambda s: s.base_vel), "on a Senses"),
        ("observations.sensors.terms.mine", ObservationTerm(lambda s: s.gyro, "joints"), "gives 3"),
    ],
)
def test_a_faulty_term_is_refused_before_anything_is_written(path, term, message):
    with pytest.raises(InputError, match=message):
        fit(small_config("ppo_go1", {f"task.{path}": term}))
    assert not list(Path().iterdir())


def test_a_faulty_auxiliary_loss_leaves_nothing_of_the_run():
    config = toy_config(Reach, changes={"algorithm.auxiliary_loss": lambda *given: 1 / 0})
    with pytest.raises(InputError, match="auxiliary_loss failed"):
        fit(config, run_dir="run", quiet=True)
    assert not list(Path().iterdir())

    def fail_after_a_note(*given):
        Path("run/notes.txt").touch()
        raise ValueError

    with pytest.raises(InputError):
        fit(override(config, {"algorithm.auxiliary_loss": fail_after_a_note}), run_dir="run")
    assert list(Path("run").iterdir()) == [Path("run/notes.txt")]


def test_a_term_of_another_task_is_refused():
    config = small_config("ppo_g1_tracking", {"task.rewards.gait": Reward(gait_contacts, 1.0)})
    with pytest.raises(InputError, match="gait_contacts failed"):
        fit(config)


def test_a_reader_that_leaves_early_gets_no_traceback():
    process = start_python("-m", "jaxrl_loco.train", "--config=ppo_go1", "--print_config")
    process.stdout.close()
    assert process.stderr.read() == "" and process.wait() == 1


def test_weights_that_would_mean_something_else_are_refused(small_run):
    with pytest.raises(InputError, match=r"another task.*action_scale"):
        fit(override(small_run.config, {"task.action_scale": 1.0}), checkpoint=small_run)
    assert not list(Path().iterdir())


def test_the_resolved_config_can_be_printed(capsys):
    assert exit_status(train.main, ["--config=ppo_go1", "--config.seed=9", "--print_config"]) == 0
    assert re.search(r"^seed = 9 +# The source of all randomness", capsys.readouterr().out, re.M)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", [train, evaluate, play, export])
def test_a_command_with_no_flags_says_what_it_needs(command, capsys):
    assert exit_status(command.main, []) == 2
    assert "Say w" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["play", "evaluate", "export", "train"])
def test_only_training_reserves_a_gpus_memory(name, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]})
    flags = {"train": ["--resume=none"], "export": ["--run=none", "--out=out"]}
    command = importlib.import_module(f"jaxrl_loco.{name}").main
    assert exit_status(command, flags.get(name, ["--run=none"])) == 2
    assert (os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") == "false") == (name != "train")
