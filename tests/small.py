"""Experiments that are quick to run, and ways to look at what they wrote."""

import base64
import json
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
from orbax.checkpoint import v1 as orbax

import jaxrl_loco
from jaxrl_loco.config.storage import from_json
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.runs.migrations import migrate_manifest

ROOT = Path(__file__).parents[1]
BATCH = 8 * 6
SMALL = {
    "num_envs": 8,
    "total_steps": 6 * BATCH,
    "task.episode_seconds": 0.2,
    "networks.actor_sizes": (16,),
    "networks.critic_sizes": (16,),
    "algorithm.rollout_steps": 6,
    "algorithm.decay_steps": 500_000,  # So that a shorter run is the start of a longer one.
    "algorithm.epochs": 2,
    "algorithm.minibatches": 2,
    "algorithm.soap": False,  # It is slow to compile. `small_run` has it.
}
SMALL_FLAGS = [f"--config.{path}={value}" for path, value in SMALL.items()]


def small_config(name, changes=None):
    return jaxrl_loco.load_config(name, SMALL | (changes or {}))


def migrated_task(task, version):
    """Open a task's JSON as an older format stored it."""
    rest = {"algorithm": {}, "physics": {}, "robot": {"model": "go1"}, "total_steps": 1}
    return from_json(migrate_manifest({"format_version": version, "task": task} | rest)["task"])


def simulator_of(physics, terrain=None):
    return Simulator(LeggedScene(jaxrl_loco.go1(), physics, terrain), physics)


def pipeline_of(config, groups=()):
    return config.task.controller_pipeline(config.robot, groups)


def senses_at(pipeline, clock, **given):
    """What a controller senses at this state of its clock, and the clock's next state."""
    signals = {name: np.zeros(shape, np.float32) for name, shape in pipeline.signal_shapes.items()}
    state = pipeline.initial_state().replace(clock=np.float32(clock))
    return pipeline.senses(state, signals | given), pipeline.act(
        state, state.last_action, signals | given
    )[0].clock


def read_output(scene, output, inertials):
    """A batch's readings, by attribute."""
    readings = jax.jit(jax.vmap(scene.read))(output, inertials)
    return SimpleNamespace(**jax.device_get(readings))


def start_python(*arguments, devices=1, through=(), **variables):
    environment = (
        os.environ
        | {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
        | variables
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*through, sys.executable, *map(str, arguments)], env=environment, **pipes
    )


def run_python(*arguments, devices=1):
    process = start_python(*arguments, devices=devices)
    try:
        output, errors = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output


def system_in(text):
    """The scene and the poses that a playback's page holds."""
    return json.loads(zlib.decompress(base64.b64decode(re.search(r'system = "(.*)"', text)[1])))


def read_metrics(run):
    return [json.loads(line) for line in (Path(run) / "metrics.jsonl").read_text().splitlines()]


def read_checkpoint(run, part="state"):
    path = sorted((Path(run).absolute() / "checkpoints").iterdir())[-1]
    arrays = orbax.load(path, checkpointable_name=part)
    return {
        name: np.asarray(x) for name, x in arrays.items() if name not in ("crc32", "format_version")
    }


def assert_same_run(run, other):
    def untimed(rows):
        timed = ("seconds", "time/", "hardware/", "queue/occupancy")
        return [{k: v for k, v in row.items() if not k.startswith(timed)} for row in rows]

    def bits(arrays):
        return {name: array.tobytes() for name, array in arrays.items()}

    assert untimed(read_metrics(run)) == untimed(read_metrics(other))
    assert bits(read_checkpoint(run)) == bits(read_checkpoint(other))
