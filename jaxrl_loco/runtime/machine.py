"""What this machine offers the process."""

import math
import os
from pathlib import Path

import jax

# Each names the files that hold a quota and its period, in cgroups version 2 and version 1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def has_accelerator() -> bool:
    """Whether JAX runs on a GPU or a TPU here."""
    return jax.default_backend() != "cpu"


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Those of its affinity, or fewer if a container's quota would throttle that many threads."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):  # No container, or a quota of "max".
            continue
        if quota > 0:
            cores = min(cores, math.ceil(quota / period))
    return cores
