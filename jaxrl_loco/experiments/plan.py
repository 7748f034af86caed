"""A sweep's runs: every combination of its settings, each checked before any starts."""

import dataclasses
import itertools
import json
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxrl_loco.config.schema import leaves
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.errors import InputError
from jaxrl_loco.fitting import FREE_ON_RESUME, prepare
from jaxrl_loco.paths import PathLike
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import Run, edited_in, open_run
from jaxrl_loco.runs.manifest import Origin, read_manifest, stored_origin
from jaxrl_loco.runs.recipes import load_config

_MOST_RUNS = 1000
_LONGEST_NAME = 48  # With a checkpoint's paths, this leaves 75 of Windows's 260 for the rest.
_UNSAFE = r"[^\w.,=+-]|\.$"  # Windows drops a last dot.


class Job(NamedTuple):
    folder: Path
    overrides: dict[str, str]  # as a command line has them
    config: Config
    origin: Origin | None


def plan(
    config: PathLike,
    vary: Mapping[str, Sequence[object]],
    fixed: Mapping[str, object],
    checkpoint: PathLike | None,
    out: Path,
) -> list[Job]:
    """In order, the first setting changes most slowly."""
    _check_choices(vary, fixed)
    checked: dict[str, tuple[Config, Origin | None]] = {}
    jobs = []
    for values in itertools.product(*vary.values()):
        varied = dict(zip(vary, map(str, values), strict=True))
        overrides = {path: str(value) for path, value in fixed.items()} | varied
        try:
            loaded = load_config(config, overrides)
            but_for_seed = json.dumps(to_json(dataclasses.replace(loaded, seed=0)))
            if but_for_seed not in checked:
                checked[but_for_seed] = _checked(loaded, checkpoint)
        except InputError as error:
            raise InputError(f"With {_spelt(varied)}: {error} No run was started.") from None
        complete, origin = checked[but_for_seed]
        complete = dataclasses.replace(complete, seed=loaded.seed)
        jobs.append(Job(_folder(out, varied), overrides, complete, origin))
    for job in jobs:
        require_same_run(job)
    return jobs


def split_values(text: str) -> list[str]:
    """At the commas that are outside brackets, so that `(64,64),(128,64)` is two values."""
    values = [""]
    for piece in re.split("(,)", text):
        depth = sum(map(values[-1].count, "([")) - sum(map(values[-1].count, ")]"))
        if piece == "," and depth == 0:
            values.append("")
        else:
            values[-1] += piece
    return [value.strip() for value in values]


def _check_choices(vary: Mapping[str, Sequence[object]], fixed: Mapping[str, object]) -> None:
    if not vary:
        raise InputError("Say what to vary, as in --vary=seed=0,1,2.")
    for path, values in vary.items():
        if isinstance(values, str) or not len(values) or "" in values:
            raise InputError(f"Give {path} a list of values, as in --vary={path}=A,B.")
        if len({str(x).lower() for x in values}) < len(values):
            raise InputError(f"A value of {path} is given twice. Leave one out.")
        if path in fixed:
            raise InputError(f"{path} is both varied and set. Leave one out.")
    if (count := math.prod(map(len, vary.values()))) > _MOST_RUNS:
        raise InputError(f"That is {count:,} runs, and the limit is {_MOST_RUNS:,}. Vary less.")


def _spelt(settings: Mapping[str, str]) -> str:
    return ",".join(f"{path}={value}" for path, value in settings.items())


def _checked(config: Config, checkpoint: PathLike | None) -> tuple[Config, Origin | None]:
    if config.fine_tunes and checkpoint is None:
        raise InputError(
            f"{config.name} fine-tunes a trained policy. Give --checkpoint=RUN, or to train it "
            "from nothing, --config.fine_tunes=False."
        )
    trainer, _, origin = prepare(config, checkpoint, say=lambda line: None)
    return trainer.config, origin


def _folder(out: Path, varied: Mapping[str, str]) -> Path:
    """The same in whatever order they are varied. A name that had to be changed gets a checksum."""
    exact = _spelt(dict(sorted(varied.items())))
    checksum = f"_{zlib.crc32(exact.encode()):08x}"
    is_safe = not re.search(_UNSAFE, exact)
    for folder in out.glob("*/"):
        if folder.name == exact or folder.name.endswith(checksum):
            return folder
    if is_safe and len(exact) <= _LONGEST_NAME:
        return out / exact
    brief = ",".join(f"{path.rpartition('.')[2]}={varied[path]}" for path in sorted(varied))
    return out / (re.sub(_UNSAFE, "_", brief)[: _LONGEST_NAME - len(checksum)] + checksum)


def require_same_run(job: Job) -> None:
    """Refuse a run in the job's folder that is not the one that the job would train."""
    if read_manifest(job.folder) is None:
        return
    stored, wanted = (dict(leaves(to_json(x))) for x in (open_run(job.folder).config, job.config))
    theirs, ours = (x and x["checksum"] for x in (stored_origin(job.folder), job.origin))
    changed = ["--checkpoint"] * (theirs != ours)
    changed += [x for x in stored | wanted if stored.get(x) != wanted.get(x)]
    for path in changed:
        if path not in FREE_ON_RESUME:
            raise InputError(
                f"{job.folder} was trained with another {path}. Give the same settings, or another "
                "--out."
            )
    for path in edited_in(Run(job.folder, job.config)):
        raise InputError(
            f"{job.folder} was trained before your function at {path} was edited. Undo the edit, "
            "or give another --out."
        )
