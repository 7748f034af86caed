"""Changing a config by dotted paths, from Python or from the command line."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from jaxrl_loco.config.schema import children, is_settings, join
from jaxrl_loco.config.validation import parse_text, validate
from jaxrl_loco.errors import InputError, suggest

T = TypeVar("T")

_PREFIX = "--config."


def override(config: T, changes: Mapping[str, Any]) -> T:
    """A validated copy of the config with the changes made, in order.

    In a table of named terms, such as `task.rewards`, None removes a term, and a whole term under
    a new name adds one.
    """
    for path, value in changes.items():
        config = _replace(config, path.split("."), value, "")
    return validate(config)


def split_overrides(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Take each `--config.a.b=VALUE` or `--config.a.b VALUE` out of a command line."""
    changes, others = {}, []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith(_PREFIX):
            others.append(argument)
            continue
        path, equals, value = argument.removeprefix(_PREFIX).partition("=")
        if not equals:
            value = next(remaining, "--")
            if value.startswith("--"):
                raise InputError(f"{argument} has no value. Write {argument}=VALUE.")
        changes[path] = value
    return changes, others


def _replace(node: Any, names: list[str], value: Any, path: str) -> Any:
    if not names:
        return value
    name, *rest = names
    branches = children(node)
    if branches is None:
        raise InputError(f"{path} is one value and has no field {name!r}. Set {path} itself.")

    is_entry = isinstance(node, dict) and not rest
    if name not in branches and not (is_entry and is_settings(value)):
        raise InputError(f"{path or 'The config'} has no {name!r}. {suggest(name, branches)}")
    if is_entry and (parse_text(value) if isinstance(value, str) else value) is None:
        return {key: item for key, item in branches.items() if key != name}

    changed = {name: _replace(branches.get(name), rest, value, join(path, name))}
    return node | changed if isinstance(node, dict) else dataclasses.replace(node, **changed)
