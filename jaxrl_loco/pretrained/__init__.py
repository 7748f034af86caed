"""Bundled controllers, as `pretrained:go2`. Each is a run of only weights, with its export."""

import os
from pathlib import Path

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.paths import PathLike, expand_home

PREFIX = "pretrained:"


def bundled_controllers() -> dict[str, Path]:
    return {x.parent.name: x for x in sorted(Path(__file__).parent.glob("*/controller.onnx"))}


def is_pretrained(path: PathLike) -> bool:
    return os.fspath(path).lower().startswith(PREFIX)


def locate_export(path: PathLike) -> Path:
    if not is_pretrained(path):
        return expand_home(path)
    name = os.fspath(path).lower().removeprefix(PREFIX)
    known = bundled_controllers()
    if name not in known:
        raise InputError(f"There is no {os.fspath(path)!r}. {suggest(name, known, PREFIX)}")
    return known[name]
