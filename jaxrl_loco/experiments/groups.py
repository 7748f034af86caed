"""Runs, grouped by the settings that differ between them. Within a group only seeds do."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_loco.config.storage import to_json
from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.fitting import FREE_ON_RESUME
from jaxrl_loco.paths import PathLike
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import (
    Run,
    is_finished,
    locate_run,
    open_run,
    runs_under,
)
from jaxrl_loco.runs.manifest import read_manifest, stored_fingerprints, stored_origin

# They do not change what is learned.
_INCIDENTAL = {"seed", "evaluate_every", "evaluation_episodes", *FREE_ON_RESUME} - {"total_steps"}
_MOST_RUNS = 1000
_LONGEST_VALUE = 40

Settings = dict[str, Any]


def find_runs(paths: Iterable[PathLike], config: Config | PathLike | None) -> list[Run]:
    folders: dict[Path, None] = {}
    for path in paths:
        place = locate_run(path)
        found = [place] if read_manifest(place) else sorted(runs_under(place))
        if not found:
            raise InputError(f"{place} is no run, and has none in it. Check the path.")
        folders |= dict.fromkeys(x.resolve() for x in found)
    if not 1 <= len(folders) <= _MOST_RUNS:
        raise InputError(f"Give 1 to {_MOST_RUNS:,} runs, or folders of them, not {len(folders)}.")
    runs = []
    for run in (open_run(folder, config) for folder in folders):
        if is_finished(run):
            runs.append(run)
        else:
            warn(f"{run.path} has no sound checkpoint of its last iteration, so is left out.")
    if not runs:
        raise InputError("None of those runs has finished. Wait for one, or resume it.")
    return runs


def group_runs(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """By label. A second run of a seed is the same run again, and is left out."""
    by_seed: dict[str, dict[int, Run]] = defaultdict(dict)
    for run, versions in zip(runs, _code_versions(runs), strict=True):
        group = by_seed[json.dumps(_settings(run) | versions, sort_keys=True)]
        if (twin := group.setdefault(run.config.seed, run)) is not run:
            warn(f"{run.path} has the settings and the seed of {twin.path}, so is left out.")
    every = list(map(json.loads, by_seed))
    groups: dict[str, list[Run]] = {}
    for settings, group in zip(every, by_seed.values(), strict=True):
        label = _label(settings, every)
        groups[f"{label} ({len(groups) + 1})" if label in groups else label] = [*group.values()]
    return groups


def _settings(run: Run) -> Settings:
    flat = dict(_flattened(to_json(run.config)))
    if origin := stored_origin(run.path):  # By name, since each seed may have a source of its own.
        flat["checkpoint"] = origin["name"]
    return {path: value for path, value in flat.items() if path not in _INCIDENTAL}


def _code_versions(runs: Sequence[Run]) -> Iterable[Settings]:
    """A config has only the name of a user's function, so its edits are numbered, from 1."""
    seen: dict[str, list[np.ndarray]] = defaultdict(list)

    def version(path: str, sums: np.ndarray) -> int:
        tolerance = {"rtol": 1e-3, "atol": 1e-3 * np.median(np.abs(sums))}
        for number, known in enumerate(seen[path], start=1):
            if np.allclose(sums, known, **tolerance):
                return number
        seen[path].append(sums)
        return len(seen[path])

    for run in runs:
        fingerprints = stored_fingerprints(run.path).items()
        yield {f"{path}#version": version(path, np.array(x)) for path, x in fingerprints}


def _flattened(node: Any, path: str = "") -> Iterable[tuple[str, Any]]:
    if not isinstance(node, dict):
        yield path, node
        return
    for name, child in node.items():
        if name != "$order":
            inner = path if name.startswith("$") else f"{path}.{name}".lstrip(".")
            yield from _flattened(child, inner)


def _label(settings: Settings, every: list[Settings]) -> str:
    """Its config's name, and what sets it apart from the others of that name."""
    kin = [other for other in every if other["name"] == settings["name"]]
    paths = dict.fromkeys(path for other in kin for path in other)
    differing = [x for x in paths if any(other.get(x) != settings.get(x) for other in kin)]
    # A whole term or class that differs stands for all that is in it.
    outermost = [x for x in differing if not any(x.startswith(f"{y}.") for y in differing)]
    parts = [f"{path}={str(settings.get(path))[:_LONGEST_VALUE]}" for path in outermost]
    needs_name = len(kin) < len(every) or not parts
    return " ".join([settings["name"]] * needs_name + parts)
