"""Changing a config by dotted paths, from Python or from the command line."""

import dataclasses
import typing
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from jaxrl_loco.config.schema import REQUIRED, children, is_settings, join, leaves
from jaxrl_loco.config.validation import parse_text, validate
from jaxrl_loco.errors import InputError, suggest

T = TypeVar("T")

_PREFIX = "--config."


def override(config: T, changes: Mapping[str, Any]) -> T:
    """A validated copy of the config with the changes made, in order.

    In a table, such as `task.rewards`, None removes an entry, and a whole entry under a new name
    adds one. So does a clip's `file` under a new name. A path into settings that are None, such as
    `task.terrain`, starts from defaults.
    """
    for path, value in changes.items():
        config = replace_at(config, path, value)
    return validate(config)


def replace_at(config: T, path: str, value: object) -> T:
    """With no validation, so the value may be an array under `jit`."""
    return _replace(config, path.split("."), value, "")


def split_overrides(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Take each `--config.a.b=VALUE` or `--config.a.b VALUE` out of a command line."""
    changes = {}
    others = []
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
    removes = is_entry and (parse_text(value) if isinstance(value, str) else value) is None
    holds_terms = any(map(is_settings, branches.values()))
    adds = is_entry and not removes and (is_settings(value) or not holds_terms)
    if name not in branches and not adds:
        deeper = [x for x, _ in leaves(node) if x.endswith("." + ".".join(names))]
        hint = f"Did you mean {deeper[0]!r}?" if len(deeper) == 1 else suggest(name, branches)
        raise InputError(f"{path or 'The config'} has no {name!r:.200}. {hint}")
    if removes:
        return {key: item for key, item in branches.items() if key != name}

    child = branches.get(name)
    if child is None and rest and is_settings(node):
        child = _optional_settings(node, name)
    if isinstance(child, dict) and len(rest) == 2 and is_settings(node) and rest[0] not in child:
        child = child | _new_entry(node, name, *rest)
    if not rest and is_settings(node) and node.__dataclass_fields__[name].metadata.get("by_name"):
        value = _over(child, value)
    changed = {name: _replace(child, rest, value, join(path, name))}
    return node | changed if isinstance(node, dict) else dataclasses.replace(node, **changed)


def _over(old: object, new: object) -> object:
    """Put new patterns after the old values, which stay wherever none matches."""
    patterns = parse_text(new) if isinstance(new, str) else new
    if not isinstance(patterns, dict) or old in ((), None):
        return new
    earlier = old if isinstance(old, dict) else {".*": old}
    return {key: x for key, x in earlier.items() if key not in patterns} | patterns


def _optional_settings(node: Any, name: str) -> Any:
    """The defaults of the class that this field can hold, if it can hold one."""
    kind = _held_class(node, name)
    return kind() if kind else None


def _new_entry(node: Any, table: str, name: str, field: str) -> dict[str, Any]:
    """Only an entry's first setting begins it, so that a misspelt name elsewhere is refused."""
    kind = _held_class(node, table)
    if kind is None:
        return {}
    fields = dataclasses.fields(kind)
    needs_more = any(x.default is REQUIRED and x.default_factory is REQUIRED for x in fields)
    return {} if needs_more or field != fields[0].name else {name: kind()}


def _held_class(node: Any, name: str) -> Any:
    options = typing.get_args(typing.get_type_hints(type(node))[name])
    return next((option for option in options if hasattr(option, "__dataclass_fields__")), None)
