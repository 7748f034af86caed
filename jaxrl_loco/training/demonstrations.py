"""A file of transitions: NumPy's .npz, with arrays [T, B, ...] and the settings behind them."""

import dataclasses
import json
import zipfile
from pathlib import Path

import numpy as np

from jaxrl_loco.algorithms.replay import Experience
from jaxrl_loco.envs.env import Env
from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.paths import read_arrays
from jaxrl_loco.training import meaning
from jaxrl_loco.training.experiment import Config

LARGEST = 2 * 10**9  # bytes, unpacked

_GROUPED = ("observation", "next_observation")
_FLAGS = ("terminated", "truncated", "real")


def write_demonstrations(path: Path, steps: Experience, config: Config) -> None:
    arrays = {field.name: getattr(steps, field.name) for field in dataclasses.fields(steps)}
    for kind in _GROUPED:
        arrays |= {f"{kind}/{group}": x for group, x in arrays.pop(kind).items()}
    arrays["meaning"] = json.dumps(meaning.of_task(config, steps.observation))
    arrays["rewards"] = meaning.of_rewards(config)
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_demonstrations(path: Path, config: Config, env: Env) -> Experience:
    """With the observation groups that this environment has."""
    source, arrays = f"algorithm.demonstrations ({path})", _read_arrays(path)
    ours = meaning.of_task(config, env.observation_spaces)
    if "meaning" in arrays:  # A file that the user made may have none.
        try:
            theirs = dict(json.loads(str(arrays["meaning"])))
        except (ValueError, TypeError):
            raise InputError(f"{source} is damaged. Record it again.") from None
        meaning.require_same({key: theirs.get(key, "missing") for key in ours}, ours, source)
    if "rewards" in arrays and str(arrays["rewards"]) != meaning.of_rewards(config):
        warn(
            f"{source} has other rewards than this config, and the critics will learn a blend of "
            "the two. To pay this config's, record it again with --rewards=CONFIG."
        )

    steps = np.shape(arrays.get("reward", ()))
    if len(steps) != 2 or 0 in steps:
        raise InputError(f"{source} needs a `reward` of shape [steps, environments]. Add one.")
    arrays.setdefault("real", np.ones(steps, bool))

    def take(name: str, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        x, wanted = arrays.get(name), (*steps, *shape)
        if x is None or x.shape != wanted or x.dtype.kind not in "biuf" or not np.isfinite(x).all():
            raise InputError(
                f"{source} needs `{name}` to be finite numbers of shape {wanted}. Record it from a "
                "run with the same observations and actions."
            )
        return x.astype(dtype, copy=False)

    spaces = env.observation_spaces.items()
    now, after = (
        {k: take(f"{kind}/{k}", x.shape, x.dtype) for k, x in spaces} for kind in _GROUPED
    )
    action, reward = (
        take("action", env.action_space.shape, np.float32),
        take("reward", (), np.float32),
    )
    return Experience(now, action, reward, after, *(take(name, (), bool) for name in _FLAGS))  # type: ignore[arg-type]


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
