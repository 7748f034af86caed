"""A config as text: each path with its value and its meaning."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from jaxrl_loco.config.own_code import function_name
from jaxrl_loco.config.schema import children, is_settings, join

_MEANING_COLUMN = 62
_MOST_SHOWN = 100


def describe(config: Any) -> str:
    """One line for each value, whose path is the one that an override takes."""
    return "\n".join(_lines(config, "", ""))


def _lines(node: Any, path: str, meaning: str) -> Iterator[str]:
    branches = children(node)
    if branches is None:
        value = function_name(node) if callable(node) else repr(node)
        if isinstance(node, str) and "\n" in node:
            value = f"({len(node):,} characters of text)"
        if isinstance(node, tuple) and len(node) > _MOST_SHOWN:
            value = f"({len(node):,} values)"
        yield f"{f'{path} = {value}':<{_MEANING_COLUMN}}  # {meaning}"
        return
    fields = dataclasses.fields(node) if is_settings(node) else ()
    meanings = {field.name: field.metadata.get("meaning", "") for field in fields}
    if path and "." not in path:
        yield f"\n# {path} ({type(node).__name__}): {meaning}"
    for name, child in branches.items():
        yield from _lines(child, join(path, name), meanings.get(name, meaning))
