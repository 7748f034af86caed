"""Bringing what older releases stored up to today's format. No other code knows an old one.

Each module here goes from one format to the next, with a function for a config, as JSON, and one
for a checkpoint's arrays, by name. `facts` completes an older export's metadata. Demonstrations
have not changed.
"""

import copy

import numpy as np

from jaxrl_loco.config.storage import Json
from jaxrl_loco.errors import InputError
from jaxrl_loco.runs.migrations import to_2, to_3

_STEPS = (to_2, to_3)

# Of all that is stored: configs, checkpoints, demonstrations, and the config in an export.
FORMAT_VERSION = 1 + len(_STEPS)


def require_known_format(version: int, source: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{source} was made by a newer jaxrl_loco. Upgrade to open it.")


def migrate_manifest(stored: Json) -> Json:
    stored = copy.deepcopy(stored)
    for step in _STEPS[stored["format_version"] - 1 :]:
        step.migrate_manifest(stored)
    return stored


def migrate_checkpoint(arrays: dict[str, np.ndarray], version: int) -> dict[str, np.ndarray]:
    for step in _STEPS[version - 1 :]:
        arrays = step.migrate_checkpoint(arrays)
    return arrays
