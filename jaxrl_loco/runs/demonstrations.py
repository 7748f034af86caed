"""A file of transitions: NumPy's .npz, with arrays [T, B, ...] and the settings behind them."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_loco.algorithms.replay import Experience
from jaxrl_loco.core.env import Env
from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.paths import read_arrays, replacing
from jaxrl_loco.runs import compatibility
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.fingerprints import edited_functions, take_fingerprints
from jaxrl_loco.runs.migrations import FORMAT_VERSION, require_known_format

LARGEST = 2 * 10**9  # bytes, unpacked

_GROUPED = ("observation", "next_observation")
_FLAGS = ("terminated", "truncated", "real")


def write_demonstrations(path: Path, steps: Experience, config: Config, env: Env) -> None:
    arrays = {field.name: getattr(steps, field.name) for field in dataclasses.fields(steps)}
    del arrays["memory"]  # Another actor could make nothing of it.
    for kind in _GROUPED:
        arrays |= {f"{kind}/{group}": x for group, x in arrays.pop(kind).items()}
    arrays["meaning"] = json.dumps(compatibility.of_task(config, steps.observation))
    arrays["tuning"] = json.dumps(compatibility.of_tuning(config))
    arrays["format_version"] = FORMAT_VERSION
    arrays["rewards"] = compatibility.of_rewards(config)
    arrays["fingerprints"] = json.dumps(take_fingerprints(config, env))
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def read_demonstrations(path: Path, config: Config, env: Env) -> Experience:
    """With the observation groups that this environment has."""
    source = f"algorithm.demonstrations ({path})"
    arrays = _read_arrays(path)
    ours = compatibility.of_task(config, env.observation_spaces)
    try:  # A file that the user made may have none of these.
        version = int(arrays.get("format_version", FORMAT_VERSION))
        theirs = dict(json.loads(str(arrays.get("meaning", "{}"))))
        tuning = dict(json.loads(str(arrays.get("tuning", "{}"))))
        fingerprints = dict(json.loads(str(arrays.get("fingerprints", "{}"))))
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{source} is damaged. Record it again.") from None
    require_known_format(version, source)
    compatibility.require_same({key: theirs.get(key, ours[key]) for key in ours}, ours, source)
    compatibility.warn_of_tuning(tuning, config, source)
    edited = edited_functions(config, fingerprints)
    if inputs := [x for x in edited if x.startswith("task.observations.")]:
        raise InputError(f"{source} is from before {inputs[0]} was edited. Record it again.")
    is_rewarded_alike = not any(x.startswith("task.rewards.") for x in edited)
    rewards = compatibility.of_rewards(config)
    if not is_rewarded_alike or str(arrays.get("rewards", rewards)) != rewards:
        warn(
            f"{source} has other rewards than this config, and the critics will learn a blend of "
            "the two. To use this config's, record it again with --rewards_from=CONFIG."
        )

    steps = np.shape(arrays.get("reward", ()))
    if len(steps) != 2 or 0 in steps:
        raise InputError(f"{source} needs a `reward` of shape [steps, environments]. Add one.")
    arrays.setdefault("real", np.ones(steps, bool))

    def take(name: str, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        x = arrays.get(name)
        wanted = (*steps, *shape)
        if x is None or x.shape != wanted or x.dtype.kind not in "biuf" or not np.isfinite(x).all():
            raise InputError(
                f"{source} needs `{name}` to be finite numbers of shape {wanted}. Record it from a "
                "run with the same observations and actions."
            )
        return x.astype(dtype, copy=False)

    fields: dict[str, Any] = {name: take(name, (), bool) for name in _FLAGS}
    for kind in _GROUPED:
        spaces = env.observation_spaces.items()
        fields[kind] = {group: take(f"{kind}/{group}", x.shape, x.dtype) for group, x in spaces}
    fields["action"] = take("action", env.action_space.shape, np.float32)
    fields["reward"] = take("reward", (), np.float32)
    return Experience(**fields)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        if (arrays := read_arrays(path, LARGEST)) is not None:
            return arrays
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read algorithm.demonstrations from {path} ({error}). Give a file that was "
            "written by python -m jaxrl_loco.record."
        ) from None
    raise InputError(f"{path} holds over 2 GB. Record fewer steps.")
