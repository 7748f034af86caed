"""Several processes that train one run. With one process, everything here is the identity."""

import collections
import contextlib
import os
import re
import traceback
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

from jaxrl_loco.errors import InputError, PeerError, TrainingError
from jaxrl_loco.runtime import slurm

T = TypeVar("T")

_LONGEST_MESSAGE = 8192  # bytes
_HEARTBEAT_SECONDS = 30


def join(coordinator: str | None, hosts: int | None, host_index: int | None) -> None:
    """Wait for the other hosts, as named by these arguments or else by SLURM's `srun`."""
    if coordinator is None and hosts is None and host_index is None:
        if int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1:
            _initialise()
        return
    if coordinator is None or hosts is None or host_index is None:
        raise InputError("Give --coordinator, --hosts and --host_index together.")
    port = coordinator.rpartition(":")[2]
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"--coordinator is {coordinator!r}. Write it as HOST:PORT.")
    if not 0 <= host_index < hosts:
        raise InputError(f"--host_index must be from 0 to {hosts - 1}, not {host_index}.")
    # JAX would listen on every interface.
    _initialise(
        coordinator_address=coordinator,
        num_processes=hosts,
        process_id=host_index,
        coordinator_bind_address=coordinator,
    )


def match_programs() -> None:
    """Call this before anything is compiled for several hosts.

    On JAX 0.12, CPU collectives wait for ever unless the hosts' programs match even in their source
    locations, which vary with the install's path and with which thread traced first.
    """
    if jax.process_count() > 1:
        _require_equal_devices()
        jax.config.update("jax_traceback_in_locations_limit", 0)


def is_writer() -> bool:
    """Only the first host writes to the run's folder."""
    return jax.process_index() == 0


def gather(tree: T) -> T:
    """Every host's arrays on the host, joined along their first axis. All hosts must call it."""
    tree = jax.device_get(tree)
    if jax.process_count() == 1:
        return tree
    from jax.experimental import multihost_utils

    leaves, structure = jax.tree.flatten(tree)
    packed = np.frombuffer(b"".join(leaf.tobytes() for leaf in leaves), np.uint8)
    rows = multihost_utils.process_allgather(packed)  # Each shape sent would be compiled for.
    columns = np.split(rows, np.cumsum([leaf.nbytes for leaf in leaves[:-1]], dtype=int), axis=1)
    joined = [
        np.frombuffer(column.tobytes(), leaf.dtype).reshape(len(rows) * len(leaf), *leaf.shape[1:])
        for column, leaf in zip(columns, leaves, strict=True)
    ]
    return jax.tree.unflatten(structure, joined)


def largest(number: int) -> int:
    return int(gather(np.array([number], np.int32)).max())


def least(number: float) -> float:
    return float(gather(np.array([number], np.float64)).min())


def require_same_config(text: str) -> None:
    checksums = gather(np.array([zlib.crc32(os.fsencode(text))], np.uint32))
    if len(set(checksums)) > 1:
        raise InputError("The hosts differ in their config. Give each the same command and files.")


def from_writer(produce: Callable[[], str]) -> str:
    """Call `produce` on the writer alone. Every host gets its text, or its `InputError`."""
    message = ""
    if is_writer():
        try:
            message = "+" + produce()
        except InputError as error:
            message = f"-{error}"
    sent = os.fsencode(message)[:_LONGEST_MESSAGE].ljust(_LONGEST_MESSAGE, b"\0")
    message = os.fsdecode(gather(np.frombuffer(sent, np.uint8)[None])[0].tobytes().rstrip(b"\0"))
    if message[0] == "-":
        raise InputError(message[1:])
    return message[1:]


@contextlib.contextmanager
def watching_peers() -> Iterator[None]:
    """Turn a failure that the other hosts do not share into a `PeerError`."""
    try:
        yield
    except Exception as error:
        if jax.process_count() == 1 or isinstance(error, (InputError, TrainingError)):
            raise
        cause = str(error).partition("\n")[0]
        if re.search(r"\b(gloo|nccl)", cause, re.IGNORECASE):
            problem = f"Lost the connection to another host ({cause}). Look at that host's output"
        else:
            problem = f"This host failed.\n{traceback.format_exc()}Fix that"
        raise PeerError(f"{problem}, then start them all again with --resume.") from error


def _require_equal_devices() -> None:
    """No host can see before it joins that another's node has more GPUs than its own."""
    counts = collections.Counter(device.process_index for device in jax.devices()).values()
    if min(counts) != max(counts):
        raise InputError(
            f"The hosts have from {min(counts)} to {max(counts)} devices, and need the same number "
            "each. Give srun --gpus-per-task=N, or name each one's GPUs in JAX_LOCAL_DEVICE_IDS."
        )


def _initialise(**options: Any) -> None:
    # That service would swallow SIGTERM, which the training loop handles.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        local_device_ids=slurm.local_device_ids(),
        heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        **options,
    )
