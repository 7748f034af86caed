"""A run's manifest, config.json: its settings, its format, and what it ran on."""

import importlib.metadata
import json
import os
import platform
from pathlib import Path
from typing import TypedDict

from jaxrl_loco import __version__
from jaxrl_loco.config.own_code import lacks_code, with_code_of
from jaxrl_loco.config.storage import Json, from_json, to_json
from jaxrl_loco.config.validation import validate
from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.paths import PathLike, writing
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.fingerprints import Fingerprints
from jaxrl_loco.runs.migrations import FORMAT_VERSION, migrate_manifest, require_known_format
from jaxrl_loco.runs.recipes import load_config
from jaxrl_loco.runtime import devices

_HEADER = ("format_version", "versions", "devices", "resumes", "fingerprints", "origin")
_BUILT_INS = (
    "algorithms.amp", "algorithms.distillation", "algorithms.sac", "algorithms.td3",
    "adapters.multi_agent", "adapters.pure_jax", "adapters.vector",
    "tasks.in_hand.task", "tasks.joystick.styled", "tasks.tracking.task",
    "tasks.commands", "tasks.curricula", "tasks.events", "tasks.resets", "tasks.objects",
)  # fmt: skip
_PACKAGES = ("jax", "flax", "optax", "mujoco", "mujoco-mjx", "numpy", "orbax-checkpoint")


class Origin(TypedDict):
    """The checkpoint that a fine-tuned run's weights came from."""

    run: str  # its folder
    name: str  # its config's
    iteration: int
    checksum: int  # of the weights


def write_manifest(
    folder: Path, config: Config, fingerprints: Fingerprints, origin: Origin | None = None
) -> None:
    header = _environment() | {"resumes": [], "fingerprints": fingerprints}
    _write(folder, config, header | ({"origin": origin} if origin else {}))


def note_resume(folder: Path, config: Config, iteration: int, fingerprints: Fingerprints) -> None:
    """Store any new settings. What the run began on is kept, since its bits depend on that."""
    stored = read_manifest(folder) or {}
    header = {key: stored[key] for key in _HEADER if key in stored}
    header["resumes"] = [*(header.get("resumes") or ()), {"iteration": iteration} | _environment()]
    _write(folder, config, header | {"fingerprints": fingerprints})


def stored_fingerprints(folder: Path) -> Fingerprints:
    stored = read_manifest(folder)
    return migrate_manifest(stored)["fingerprints"] if stored else {}


def stored_origin(folder: Path) -> Origin | None:
    return (read_manifest(folder) or {}).get("origin")


def read_manifest(folder: Path) -> Json | None:
    try:
        stored = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    is_ours = isinstance(stored, dict) and isinstance(stored.get("format_version"), int)
    return stored if is_ours else None


def config_in(stored: Json, source: Path) -> Config:
    """Read the JSON that a run or an export keeps."""
    require_known_format(stored["format_version"], source)
    _import_built_ins()
    try:
        fields = {key: x for key, x in migrate_manifest(stored).items() if key not in _HEADER}
        return validate(from_json(fields))
    except (KeyError, TypeError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"{source} is damaged ({error}). Restore it.") from None


def with_code(stored: Config, source: Config | PathLike | None) -> Config:
    """Put the user's own functions and classes back in place, from a config that has them."""
    if source is None:
        return stored
    if not isinstance(source, Config):
        if not lacks_code(stored):
            warn(f"A run takes only your own code from a config, so {source} changes nothing.")
        source = load_config(
            source, {"layout": stored.layout, "physics.backend": stored.physics.backend}
        )
    return with_code_of(stored, source)


def _import_built_ins() -> None:
    """Importing a built-in class or term is what lets a stored config name it."""
    for module in _BUILT_INS:
        importlib.import_module(f"jaxrl_loco.{module}")


def _environment() -> Json:
    versions = {"python": platform.python_version(), "jaxrl_loco": __version__}
    versions |= {package: importlib.metadata.version(package) for package in _PACKAGES}
    return {"versions": versions, "devices": devices.count()}


def _write(folder: Path, config: Config, header: Json) -> None:
    content = header | {"format_version": FORMAT_VERSION} | to_json(config)
    draft = folder / "config.json.new"
    with writing(draft):
        with draft.open("w", encoding="utf-8") as file:
            print(json.dumps(content, indent=2), file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(folder / "config.json")
