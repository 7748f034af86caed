import json
import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from jaxrl_loco import Config, InputError, load_controller, resume
from jaxrl_loco.runs.checkpoints import Checkpoints
from jaxrl_loco.runs.folders import claim, create_run, locate_run, open_run


def test_latest_skips_folders_that_are_not_runs():
    old, new = create_run(Config(name="zebra"), None), create_run(Config(name="ant", seed=4), None)
    os.utime(old.path / "config.json", (1, 1))
    for name, text in [("notes", "{}"), ("broken", "{"), ("list", "[1]")]:
        Path("runs/ant", name).mkdir()
        Path("runs/ant", name, "config.json").write_text(text)
    Path("runs/ant/zzz").mkdir()
    assert open_run("latest") == new
    assert locate_run("latest/best") == Path("runs/ant", new.path.name, "best")


def test_a_run_has_one_trainer_at_a_time():
    run = create_run(Config(), None)
    with claim(run), pytest.raises(InputError, match="Another process"):
        resume(run)
    with claim(run):
        pass


def test_runs_never_share_a_folder():
    assert len({create_run(Config(), None).path for _ in range(3)}) == 3
    create_run(Config(), "mine")
    with pytest.raises(InputError, match="not empty"):
        create_run(Config(), "mine")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format_version": 99}, "newer"),
        ({"seed": "many"}, "damaged"),
        ({"robot": {"$type": "Popen"}}, "damaged"),
        ({"robot": {"$function": "os.system"}}, "damaged"),
    ],
)
def test_a_stored_config_is_checked_and_can_name_nothing_of_its_own(edit, message):
    path = create_run(Config(), "run").path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(InputError, match=message):
        open_run("run")


def test_a_missing_or_damaged_checkpoint_is_named(small_run):
    with pytest.raises(InputError, match="no checkpoint yet"):
        load_controller(create_run(small_run.config, "new"))
    shutil.copytree(small_run, "copy")
    shutil.rmtree("copy/checkpoints/00000006/agent")
    with pytest.raises(InputError, match="00000006 is damaged"):
        load_controller("copy")


def test_a_save_does_not_cross_one_that_is_under_way_to_another_folder():
    ours, theirs = Checkpoints(Path("ours")), Checkpoints(Path("theirs"))
    for iteration in range(12):
        ours.start_saving(iteration, {"state": {"x": np.ones(9)}}, keep=99)
        time.sleep(0.004 * iteration)
        theirs.save(iteration, {"state": {"x": np.zeros(9)}}, keep=99)
    ours.wait()
    assert ours.iterations() == theirs.iterations() == list(range(12))


def test_a_checkpoint_fills_only_places_of_its_own_shapes_and_format(monkeypatch):
    folder = Checkpoints(Path("saved"))
    folder.save(1, {"agent": {"x": np.ones((2, 3))}}, keep=1)
    with pytest.raises(InputError, match=r"no x of shape \(3, 2\)"):
        folder.newest("agent").restore({"x": np.ones((3, 2))})
    monkeypatch.setattr("jaxrl_loco.runs.checkpoints.FORMAT_VERSION", 99)
    folder.save(2, {"agent": {"x": np.ones(1)}}, keep=2)
    with pytest.raises(InputError, match="newer jaxrl_loco"):
        folder.newest("agent")


def test_a_folder_whose_checkpoints_would_pass_the_path_limit_is_refused_at_the_start():
    room = os.pathconf(".", "PC_PATH_MAX") - len(str(Path.cwd())) - 100
    with pytest.raises(InputError, match="too long a path"):
        create_run(Config(), "folder789/" * (room // 10))


def test_a_users_fields_are_stored_under_their_own_names():
    class Own(NamedTuple):
        clock: np.ndarray
        phase: np.ndarray

    checkpoints = Checkpoints(Path("saved"))
    checkpoints.save(1, {"state": Own(np.ones(1), np.zeros(1))}, keep=1)
    assert checkpoints.newest("state").restore(Own(np.empty(1), np.empty(1))) == (1, 0)
