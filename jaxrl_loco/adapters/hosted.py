"""Environments that keep their own state, outside JAX, and are called back at every step.

A checkpoint cannot hold that state. So a run's first step, and its first after a resume, only
makes the environments and resets them, and is flagged `idle`.
"""

import collections
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.adapters.gymnasium_spaces import Actions
from jaxrl_loco.adapters.outside import Adapter
from jaxrl_loco.core.env import Outcome
from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.runtime.host_call import call_host

Frames = dict[str, np.ndarray]

_serial_numbers = itertools.count()


class Result(NamedTuple):
    """Of one step. Each array is [B, ...]."""

    observation: Any  # what the step led to
    following: Any  # what the next action answers: a first observation, if there was a reset
    reward: Any
    terminated: Any
    truncated: Any
    idle: Any


class Host(Protocol):
    """A batch of environments, in NumPy."""

    spaces: dict[str, Space]
    actions: Actions
    team_size: int

    def reset(self) -> Frames: ...

    def step(self, action: np.ndarray) -> tuple[Result, list[Mapping[str, Any]]]:
        """Also gives whatever the environments logged."""

    def close(self) -> None: ...


class Hosted(Adapter):
    def __init__(self, open_host: Callable[[int, int], Host]) -> None:
        """`open_host(count, seed)` makes a batch of at least that many rows."""
        example = open_host(1, 0)
        example.close()
        self.observation_spaces = example.spaces
        self.action_space = example.actions.space
        self.action_bounds = example.actions.bounds
        self.team_size = example.team_size
        self._open_host = open_host
        self._name = f"environments {next(_serial_numbers)}"
        self._hosts: dict[int, Host] = {}  # one for each device, by its first row
        self._logs: dict[str, list[float]] = collections.defaultdict(list)
        self._lock = threading.Lock()

    def reset(self, env_params: Any, key: jax.Array, last: Any = None) -> tuple[Any, Observation]:
        """The state is a count of steps, which keeps the calls in order, and the next frames."""
        if last is not None:
            return last, jax.tree.map(lambda x: jnp.where(jnp.isfinite(x), x, 0), last[1])
        blank = {
            group: jnp.zeros((len(env_params), *space.shape), space.dtype)
            for group, space in self.observation_spaces.items()
        }
        return (jnp.zeros(len(env_params)), blank), blank

    def step(
        self, env_params: Any, state: Any, action: jax.Array, key: jax.Array
    ) -> tuple[Any, Outcome]:
        steps, frames = state
        never = jnp.zeros(len(env_params), bool)
        like = steps, Result(frames, frames, steps, never, never, never)
        seed = jax.random.randint(key, (), 0, 2**30)
        steps, result = call_host(self._name, self._serve, like, env_params, steps, action, seed)
        outcome = Outcome(
            result.observation, result.reward, result.terminated, never, {},
            result.truncated, result.idle,
        )  # fmt: skip
        return (steps, result.following), outcome

    def take_logs(self) -> dict[str, float]:
        with self._lock:
            logs = self._logs
            self._logs = collections.defaultdict(list)
        return {tag: math.fsum(values) / len(values) for tag, values in sorted(logs.items())}

    def close(self) -> None:
        while self._hosts:
            self._hosts.popitem()[1].close()

    def _serve(
        self, rows: np.ndarray, steps: np.ndarray, action: np.ndarray, seed: np.ndarray
    ) -> tuple[np.ndarray, Result]:
        first = int(rows[0])
        never = np.zeros(len(rows), bool)
        if first in self._hosts and steps.any():
            result, logs = self._hosts[first].step(action)
            with self._lock:
                for tag, values in itertools.chain.from_iterable(map(_numbers, logs)):
                    self._logs[tag] += values
            flags = (np.asarray(x, bool) for x in result[3:])
            return steps + 1, Result(*result[:2], np.asarray(result.reward, np.float32), *flags)
        if first in self._hosts:
            self._hosts.pop(first).close()
        self._hosts[first] = self._open_host(len(rows), int(seed))
        frames = self._hosts[first].reset()
        return steps + 1, Result(frames, frames, np.zeros_like(steps), never, never, ~never)


def _numbers(info: Mapping[str, Any], prefix: str = "env") -> Iterator[tuple[str, list[float]]]:
    """The finite scalars in an info. In a vector's, `_name` says which rows have a `name`."""
    for key, value in info.items():
        if str(key).startswith("_") or key in ("final_obs", "env_id", "players"):
            continue
        if isinstance(value, Mapping):
            yield from _numbers(value, prefix if key == "final_info" else f"{prefix}/{key}")
        elif isinstance(value, (int, float, np.generic, np.ndarray)):
            values = np.atleast_1d(value)
            if values.ndim == 1 and values.dtype.kind in "biuf":
                values = values[np.isfinite(values) & info.get(f"_{key}", True)]
                if values.size:
                    yield f"{prefix}/{key}", values.astype(float).tolist()
