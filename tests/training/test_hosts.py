import os
import socket
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from jax._src import distributed, xla_bridge

from jaxrl_loco import InputError
from jaxrl_loco.runtime import hosts
from tests.small import (
    BATCH,
    ROOT,
    SMALL_FLAGS,
    read_checkpoint,
    read_metrics,
    run_python,
    start_python,
)

TRAIN = ("-m", "jaxrl_loco.train")
TIGHT = """
import jax
from jaxrl_loco import PPO
from jaxrl_loco.training import building, capacity
from tests.toys import Reach, toy_config

if jax.process_index() == 1:
    capacity._device_bytes = lambda: 1000
building.check_capacity = lambda config, env: None

def get_config():
    return toy_config(Reach, PPO(rollout_steps=4, epochs=1, minibatches=1), 128)
"""


@contextmanager
def two_hosts(*flags, slurm=False):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    if slurm:
        job = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_LOCALID": "0"}
        job |= {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "JAX_COORDINATOR_PORT": port}
        job |= {"JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
        processes = [start_python(*TRAIN, *flags, **job, SLURM_PROCID=i) for i in "01"]
    else:
        flags = [f"--coordinator=127.0.0.1:{port}", "--hosts=2", *flags]
        Path("elsewhere").symlink_to(ROOT)  # Hosts need not be installed at the same path.
        processes = [
            start_python(*TRAIN, *flags, f"--host_index={i}", PYTHONPATH=str(path.absolute()))
            for i, path in enumerate([ROOT, Path("elsewhere")])
        ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()


def wait_for_iteration(run, iteration, processes):
    path, deadline = Path(run, "metrics.jsonl"), time.monotonic() + 150
    while not path.exists() or path.read_text().count("\n") < iteration:
        assert time.monotonic() < deadline
        for process in processes:
            assert process.poll() is None, process.communicate()
        time.sleep(0.1)


@pytest.mark.exhaustive
def test_two_hosts_train_as_two_devices_do_and_stop_together():
    flags = ["--config=appo_go1", *SMALL_FLAGS, "--config.keep_checkpoints=1"]
    with two_hosts(*flags, "--run_dir=hosts", "--config.total_steps=1e9") as processes:
        wait_for_iteration("hosts", 3, processes)
        processes[1].terminate()
        outputs = [process.communicate(timeout=60)[0] for process in processes]
        assert [process.returncode for process in processes] == [143, 143]
    assert "steps/s" in outputs[0] and "steps/s" not in outputs[1]

    rows = read_metrics("hosts")
    assert [row["iteration"] for row in rows] == list(range(1, len(rows) + 1))
    state = read_checkpoint("hosts")
    for name in (name for name in state if name.startswith("learner:")):
        np.testing.assert_array_equal(*state[name])
    assert np.not_equal(*state["actors:state:episodes:state:hardware:friction"]).all()

    run_python(*TRAIN, *flags, "--run_dir=devices", f"--config.total_steps={2 * BATCH}", devices=2)
    for ours, theirs in zip(rows, read_metrics("devices"), strict=False):
        for tag in ("loss/value", "reward/track_speed", "episode/return"):
            assert ours[tag] == pytest.approx(theirs[tag], rel=1e-2)

    with two_hosts("--resume=hosts", slurm=True) as processes:
        wait_for_iteration("hosts", len(rows) + 2, processes)
        processes[1].kill()
        _, errors = processes[0].communicate(timeout=60)
    assert processes[0].returncode == 1
    assert "Lost the connection to another host" in errors and "Traceback" not in errors
    assert read_metrics("hosts")[: len(rows)] == rows


@pytest.fixture
def gpus_of_task(monkeypatch):
    """Joins by JAX's own SLURM detection, with no network. Gives the GPUs it would open."""

    def join(tasks, local_id, variables, node=0, platforms="", flags=(None, None, None)):
        step = {
            "SLURM_JOB_ID": "1",
            "SLURM_STEP_NODELIST": "127.0.0.1",
            "SLURM_NTASKS": "8",
            "SLURM_STEP_NUM_TASKS": "8",
            "SLURM_STEP_TASKS_PER_NODE": tasks,
            "SLURM_NODEID": str(node),
            "SLURM_PROCID": str(local_id),
            "SLURM_LOCALID": str(local_id),
        }
        chosen = {}
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", step | variables)
            patch.setattr(distributed, "_jax", Mock())
            patch.setattr(distributed, "global_state", distributed.State())
            patch.setattr(xla_bridge, "backends_are_initialized", lambda: False)
            patch.setattr(type(jax.config), "values", {"jax_platforms": platforms})
            patch.setattr(distributed.config, "update", chosen.__setitem__)
            hosts.join(*flags)
        assert chosen.get("jax_cuda_visible_devices") == chosen.get("jax_rocm_visible_devices")
        return chosen.get("jax_cuda_visible_devices", "all")

    return join


def gpus(visible, on_node="", per_task="", variable="CUDA_VISIBLE_DEVICES"):
    return {variable: visible, "SLURM_GPUS_ON_NODE": on_node, "SLURM_GPUS_PER_TASK": per_task}


SLURM_LAYOUTS = {
    "one each": ("2", gpus("0", "2", "1"), ["0", "0"]),
    "one each, by a wrapper": ("2", gpus("GPU-8f6e"), ["0", "0"]),
    "all visible": ("4", gpus("0,1,2,3", "4"), ["0", "1", "2", "3"]),
    "all visible, two each": ("2(x4)", gpus("0,1,2,3", "4"), ["0,1", "2,3"]),
    "one each, unbound": ("2,1", gpus("0,1", "2", "1"), ["0", "1"]),
    "one task a node": ("1(x8)", gpus("0,1,2,3", "4"), ["0,1,2,3"]),
    "one task a node, no count": ("1(x8)", {}, ["all"]),
    "two each": ("2", gpus("2,3", per_task="a100:2"), ["0,1", "0,1"]),
    "two each, by a mask": ("2", gpus("0,1", "4"), ["0,1", "0,1"]),
    "only a count": ("2", gpus("", "4"), ["0,1", "2,3"]),
    "ROCm, one each": ("2", gpus("1", variable="ROCR_VISIBLE_DEVICES"), ["0", "0"]),
    "ROCm, shared": ("2", gpus("0,1,2,3", variable="ROCR_VISIBLE_DEVICES"), ["0,1", "2,3"]),
    "HIP narrows ROCm": (
        "2",
        {"ROCR_VISIBLE_DEVICES": "0,1", "HIP_VISIBLE_DEVICES": "1"},
        ["0"] * 2,
    ),
    "the user's choice": ("2", gpus("0,1,2,3") | {"JAX_LOCAL_DEVICE_IDS": "3"}, ["3"]),
}


@pytest.mark.jax_sensitive
@pytest.mark.parametrize(
    ("tasks", "variables", "expected"), SLURM_LAYOUTS.values(), ids=SLURM_LAYOUTS
)
def test_slurm_tasks_use_all_their_own_gpus(gpus_of_task, capsys, tasks, variables, expected):
    assert [gpus_of_task(tasks, i, variables) for i in range(len(expected))] == expected
    assert capsys.readouterr().err == ""


def test_slurm_gpus_are_also_divided_when_the_hosts_are_named(gpus_of_task):
    assert gpus_of_task("2", 1, gpus("0", "2", "1"), flags=("127.0.0.1:1234", 2, 1)) == "0"


@pytest.mark.parametrize(
    ("tasks", "node", "variables", "warning"),
    [
        ("3", 0, gpus("0,1,2,3", "4"), "Only 3 of this node's 4 GPUs"),
        ("3(x2),2", 2, gpus("0,1,2,3", "4"), "Only 2 of this node's 4 GPUs"),
        ("2", 0, gpus("0", "1"), "1 GPU(s) for 2 tasks"),
        ("2", 0, {}, "each task takes one"),
    ],
)
def test_an_uneven_split_is_warned_of(
    gpus_of_task, monkeypatch, capsys, tasks, node, variables, warning
):
    monkeypatch.setattr("jaxrl_loco.runtime.slurm._DRIVER_FILES", (".",))
    assert gpus_of_task(tasks, 0, variables, node) == "0"
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variables", "problem"),
    [(gpus("0,1", "2"), "need 4 GPUs, and see 2"), (gpus("0,1", "4"), "which are its own")],
)
def test_an_impossible_split_is_refused_but_for_the_cpu(gpus_of_task, variables, problem):
    with pytest.raises(InputError, match=problem):
        gpus_of_task("4", 0, variables)
    gpus_of_task("4", 0, variables, platforms="cpu")


def test_an_uneven_number_of_devices_is_refused_after_joining(monkeypatch):
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(jax, "devices", lambda: [Mock(process_index=i) for i in (0, 0, 1)])
    with pytest.raises(InputError, match="from 1 to 2 devices"):
        hosts.match_programs()


def test_two_hosts_refuse_together_what_the_smaller_has_no_room_for():
    """The sizes alone fit, so only the check of the compiled programs can refuse it."""
    Path("tight.py").write_text(TIGHT)
    with two_hosts("--config=tight.py", "--run_dir=run") as processes:
        errors = [process.communicate(timeout=150)[1] for process in processes]
        assert [process.returncode for process in processes] == [2, 2], errors
    assert all("error: Training needs" in text for text in errors), errors
