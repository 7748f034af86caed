"""Refusing a run whose transitions cannot fit in memory, before any is allocated."""

import contextlib
import math
from pathlib import Path

import jax
import psutil

from jaxrl_loco.algorithms.off_policy import OffPolicy
from jaxrl_loco.envs.env import Env
from jaxrl_loco.errors import InputError
from jaxrl_loco.training.experiment import Config

_COPIES = 3  # on the host: the array itself, and two more while a checkpoint is written


def transition_bytes(env: Env) -> int:
    spaces = env.observation_spaces.values()
    seen = sum(math.prod(space.shape) * (1 if space.is_bytes else 4) for space in spaces)
    return 2 * seen + 4 * env.action_space.shape[0] + 7  # With a reward, and three flags.


def check_capacity(config: Config, env: Env) -> None:
    transition = transition_bytes(env)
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
