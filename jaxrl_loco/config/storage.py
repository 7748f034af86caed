"""Configs as JSON. Reading one imports nothing: a user's own code is stored by name alone."""

from typing import Any

from jaxrl_loco.config.own_code import AbsentFunction, function_name, stand_in
from jaxrl_loco.config.schema import (
    CLASSES,
    FUNCTIONS,
    children,
    is_ours,
    is_settings,
)

Json = dict[str, Any]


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
    elif any(is_settings(x) or not name.isidentifier() for name, x in branches.items()):
        label["$order"] = list(branches)  # Terms and patterns have an order, and tools sort JSON.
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
        return stand_in(data["$user_type"], data["$type"], branches)(**branches)
    return CLASSES[data["$type"]](**branches)
