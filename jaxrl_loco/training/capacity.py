"""Refusing a run that cannot fit in memory, first by its sizes and then by XLA's accounts."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import psutil

from jaxrl_loco.core.env import Env
from jaxrl_loco.errors import InputError
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runtime import hosts

_COPIES = 3  # on the host: the array itself, and two more while a checkpoint is written
_WEIGHT_BYTES = 16  # with its gradient and Adam's two moments


def transition_bytes(env: Env) -> int:
    spaces = env.observation_spaces.values()
    seen = sum(math.prod(space.shape) * (1 if space.is_bytes else 4) for space in spaces)
    return 2 * seen + 4 * env.action_space.shape[0] + 7  # With a reward, and three flags.


def check_capacity(config: Config, env: Env) -> None:
    """Before anything is compiled. Every host gathers the whole of a checkpoint."""
    room = hosts.least(min(_host_bytes() / _COPIES, _device_bytes() * jax.device_count()))
    for count, things, size, settings in _needs(config, env):
        if count * size > room:
            raise InputError(
                f"{count:,} {things} of {size:,} bytes need {count * size / 1e9:,.1f} GB, and "
                f"there is room for {room / 1e9:,.1f} GB. Lower {settings}."
            )


class Footprint(NamedTuple):
    """Bytes on one device."""

    held: int  # states, rollouts and weights
    rollout_scratch: int
    update_scratch: int

    @classmethod
    def of(cls, config: Config, collect: jax.stages.Compiled, update: jax.stages.Compiled) -> Self:
        """As if both programs ran at once, as they do when the collector runs ahead."""
        rollout: Any = collect.memory_analysis()
        learning: Any = update.memory_analysis()
        queued = config.algorithm.rollouts_ahead * rollout.output_size_in_bytes
        held = queued + sum(
            sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
            for sizes in (rollout, learning)
        )
        return cls(held, rollout.temp_size_in_bytes, learning.temp_size_in_bytes)


def check_footprint(config: Config, footprint: Footprint) -> None:
    """Once the programs are compiled, and before either has run."""
    room = hosts.least(_device_bytes())  # So that the hosts refuse together.
    if sum(footprint) <= room:
        return
    cure = "Lower num_envs, or raise algorithm.minibatches."
    if footprint.rollout_scratch == max(footprint):
        cure = "Lower num_envs."
        if config.physics.backend == "mjx" and config.physics.contacts == "all":
            cure = "Lower num_envs, or set physics.round_boxes=True or physics.contacts=feet."
    raise InputError(
        f"Training needs {sum(footprint) / 1e9:,.1f} GB on each device, of which "
        f"{footprint.rollout_scratch / 1e9:,.1f} GB is the rollout's scratch and "
        f"{footprint.update_scratch / 1e9:,.1f} GB the update's, and there is room for "
        f"{room / 1e9:,.1f} GB. {cure}"
    )


def _needs(config: Config, env: Env) -> Iterator[tuple[int, str, int, str]]:
    """How many there are of what, the bytes of each, and the settings that decide that."""
    algorithm = config.algorithm
    networks = config.networks
    transition = transition_bytes(env)
    held = config.steps_per_iteration * algorithm.rollouts_held
    yield held, "transitions", transition, "num_envs or algorithm.rollout_steps"
    kept = algorithm.replay_rows(config.num_envs) * config.num_envs
    yield kept, "transitions", transition, "algorithm.replay_size"
    stacks = (
        networks.actor_memory + networks.actor_sizes,
        networks.critic_memory + networks.critic_sizes,
    )
    weights = sum(a * b for sizes in stacks for a, b in itertools.pairwise(sizes))
    yield weights, "weights", _WEIGHT_BYTES, "the networks' sizes"


def _host_bytes() -> float:
    host = psutil.virtual_memory().total
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            host = min(host, int(Path(limit).read_text()))
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        host = min(host, cap)
    return host


def _device_bytes() -> float:
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit", _host_bytes() / jax.local_device_count())
