"""Configs as JSON. Reading one imports nothing: a user's own code is stored by name alone."""

import dataclasses
from typing import Any

from jaxrl_loco.config.own_code import AbsentFunction, function_name, stand_in
from jaxrl_loco.config.schema import (
    CLASSES,
    FUNCTIONS,
    children,
    is_ours,
    is_settings,
)
from jaxrl_loco.errors import InputError

# Of all that is stored: configs, checkpoints, demonstrations, and the config in an export.
FORMAT_VERSION = 2


def require_known_format(version: int, source: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{source} was made by a newer jaxrl_loco. Upgrade to open it.")


def to_json(node: Any) -> Any:
    if callable(node):
        kind = "$function" if node in FUNCTIONS.values() else "$user_function"
        return {kind: function_name(node)}
    branches = children(node)
    if branches is None:
        return node
    label: dict[str, Any] = {}
    if is_settings(node):
        ours = next(filter(is_ours, type(node).__mro__), None)
        label["$type"] = ours and ours.__name__
        if ours is not type(node):
            label["$user_type"] = type(node).__name__
    elif any(map(is_settings, branches.values())):
        label["$order"] = list(branches)  # Terms are joined in order, and tools may sort JSON.
    return label | {name: to_json(child) for name, child in branches.items()}


def from_json(data: Any) -> Any:
    """The inverse of `to_json`, not yet validated. Damage raises `KeyError` or `TypeError`."""
    if not isinstance(data, dict):
        return data
    if "$function" in data:
        return FUNCTIONS[data["$function"]]
    if "$user_function" in data:
        return AbsentFunction(data["$user_function"])
    names = [*data.get("$order", ()), *data]
    branches = {name: from_json(data[name]) for name in dict.fromkeys(names) if name[:1] != "$"}
    if "$type" not in data:
        return branches
    if "$user_type" in data:
        cls = stand_in(data["$user_type"], data["$type"], branches)
    else:
        cls = CLASSES[data["$type"]]
    return cls(**_legacy_values(cls) | branches)


def _legacy_values(cls: type) -> dict[str, Any]:
    fields = dataclasses.fields(cls)
    return {field.name: field.metadata["legacy"] for field in fields if "legacy" in field.metadata}
