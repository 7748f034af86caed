"""The memory that each robot recipe needs on one GPU, by XLA's own accounts.

python -m benchmarks.footprint [CONFIG ...] [--layout gpu]

Without an accelerator the same programs are compiled for the CPU, so the figures are an estimate.
"""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from unittest import mock

import jax

from benchmarks.presets import load_preset, robot_presets
from benchmarks.report import print_table
from jaxrl_loco import Config
from jaxrl_loco.runs.config import resolve
from jaxrl_loco.runtime import devices
from jaxrl_loco.training.building import Trainer
from jaxrl_loco.training.capacity import Footprint


@contextlib.contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """There, MJX is chosen for a large batch, and simulates all of it at once."""
    with (
        mock.patch("jaxrl_loco.runtime.layout.has_accelerator", return_value=True),
        mock.patch("jaxrl_loco.physics.batching.has_accelerator", return_value=True),
    ):
        yield


def footprint(config: Config) -> Footprint:
    trainer = Trainer(config, on_all_devices=True)
    seeds = devices.replicate(jax.random.PRNGKey(0)), devices.divide(trainer.env_params), None
    learner, actors = devices.result_shapes(devices.on_each(trainer.begin), *seeds)
    behaviour = learner.behaviour
    collect = devices.on_each(trainer.collect, donate=(1,))
    update = devices.on_each(trainer.update, donate=(0,))
    _, rollout = devices.result_shapes(collect, behaviour, actors)
    return Footprint.of(
        config,
        devices.compile_ahead(collect, behaviour, actors, runs_once=True)(),
        devices.compile_ahead(update, learner, rollout, runs_once=True)(),
    )


def measure(name: str, layout: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder, as_on_a_gpu():
        config = resolve(load_preset(name, {"layout": layout}, folder))
        sizes = footprint(config)
    jax.clear_caches()
    megabytes = [f"{size / 1e6:,.0f}" for size in (*sizes, sum(sizes))]
    return [f"`{name}`", config.physics.backend, f"{config.num_envs:,}", *megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=robot_presets())
    parser.add_argument("--layout", default="gpu")
    arguments = parser.parse_args()
    sizes = ["held, MB", "rollout's scratch", "update's scratch", "in all"]
    rows = (measure(name, arguments.layout) for name in arguments.configs)
    print_table(["config", "physics", "robots", *sizes], rows)


if __name__ == "__main__":
    main()
