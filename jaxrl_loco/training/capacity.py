"""Refusing a run whose transitions cannot fit in memory, before any is allocated."""

import contextlib
import math
from pathlib import Path

import jax
import psutil

from jaxrl_loco.algorithms.off_policy import OffPolicy
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Space
from jaxrl_loco.training.experiment import Config

_COPIES = 3  # on the host: the array itself, and two more while a checkpoint is written


def check_capacity(config: Config, observations: dict[str, Space], actions: Space) -> None:
    seen = sum(math.prod(x.shape) * (1 if x.is_bytes else 4) for x in observations.values())
    transition = 2 * seen + 4 * actions.shape[0] + 7  # With a reward, and three flags.
    algorithm = config.algorithm
    needs = {
        "num_envs or algorithm.rollout_steps": algorithm.rollout_steps * algorithm.rollouts_held
    }
    if isinstance(algorithm, OffPolicy):
        needs["algorithm.replay_size"] = algorithm.replay_rows(config.num_envs)
    room = _room()
    for setting, rows in needs.items():
        count = rows * config.num_envs
        if count * transition > room:
            raise InputError(
                f"{count:,} transitions of {transition:,} bytes need "
                f"{count * transition / 1e9:,.1f} GB, and there is room for {room / 1e9:,.1f} GB. "
                f"Lower {setting}."
            )


def _room() -> float:
    """In bytes. Every host gathers the whole of a checkpoint."""
    host = psutil.virtual_memory().total
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            host = min(host, int(Path(limit).read_text()))
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        host = min(host, cap)
    device = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)
    return min(host / _COPIES, device * jax.device_count())
