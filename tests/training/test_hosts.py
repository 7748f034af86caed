import socket
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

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


@pytest.mark.jax_sensitive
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
