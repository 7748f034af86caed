"""Configs as JSON. Reading one imports nothing: a user's own code is stored by name alone."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

from jaxrl_loco.config.overrides import override, replace_at
from jaxrl_loco.config.schema import (
    CLASSES,
    FUNCTIONS,
    children,
    is_ours,
    is_settings,
    leaves,
    nodes,
)
from jaxrl_loco.errors import InputError

T = TypeVar("T")

# Of all that is stored: configs, checkpoints, demonstrations, and the config in an export.
FORMAT_VERSION = 2


def require_known_format(version: int, source: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{source} was made by a newer jaxrl_loco. Upgrade to open it.")


@dataclasses.dataclass(frozen=True)
class AbsentFunction:
    """Stands in for a user's own function, of which a stored config holds only the name."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _absent(f"function {self.name!r}")


class AbsentClass:
    """A base of what stands in for a user's own class. That has its fields, but not its methods."""

    def check(self) -> None:
        """Its own rules are not known, and its base's may not hold."""


def require_present(node: object) -> None:
    if isinstance(node, AbsentClass):
        raise _absent(f"class {type(node).__name__!r}")


def _absent(what: str) -> InputError:
    return InputError(
        f"This run used your own {what}, and a run folder holds no code. "
        "Give the config that defines it again: --config=FILE, or config=... in Python."
    )


def function_name(function: object) -> str:
    for name, candidate in FUNCTIONS.items():
        if candidate is function:
            return name
    if isinstance(function, AbsentFunction):
        return function.name
    return getattr(function, "__name__", type(function).__name__)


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
        cls = _stand_in(data["$user_type"], data["$type"], branches)
    else:
        cls = CLASSES[data["$type"]]
    return cls(**_legacy_values(cls) | branches)


def _stand_in(name: str, ours: str | None, fields: Iterable[str]) -> type:
    bases = (AbsentClass, CLASSES[ours]) if ours else (AbsentClass,)
    inherited = getattr(bases[-1], "__dataclass_fields__", {})
    own = [(field, object) for field in fields if field not in inherited]
    return dataclasses.make_dataclass(name, own, bases=bases, frozen=True, kw_only=True)


def _legacy_values(cls: type) -> dict[str, Any]:
    fields = dataclasses.fields(cls)
    return {field.name: field.metadata["legacy"] for field in fields if "legacy" in field.metadata}


def absent_functions(stored: Any) -> dict[str, AbsentFunction]:
    return {path: value for path, value in leaves(stored) if isinstance(value, AbsentFunction)}


def own_functions(config: Any) -> list[str]:
    """The paths of the user's own functions, present or absent."""
    return [path for path, x in leaves(config) if callable(x) and x not in FUNCTIONS.values()]


def lacks_code(stored: Any) -> bool:
    has_stand_in = any(isinstance(node, AbsentClass) for _, node in nodes(stored))
    return has_stand_in or bool(absent_functions(stored))


def with_code_of(stored: T, source: T, partly: bool = False) -> T:
    """The stored config, with the user's functions and classes from the same places in `source`.

    It must have them all, unless `partly`.
    """

    def found(kind: str, name: str, path: str, offered: str) -> bool:
        if offered != name and not partly:
            raise InputError(
                f"The run used your {kind} {name!r} at {path}, and this config does not. "
                "Give the config that the run was trained with."
            )
        return offered == name

    functions = dict(leaves(source))
    for path, absent in absent_functions(stored).items():
        if found("function", absent.name, path, function_name(functions.get(path))):
            stored = replace_at(stored, path, functions[path])

    objects = dict(nodes(source))
    for path in [path for path, node in nodes(stored) if isinstance(node, AbsentClass)]:
        absent = dict(nodes(stored))[path]
        cls = type(objects.get(path))
        if found("class", type(absent).__name__, path, "" if is_ours(cls) else cls.__name__):
            stored = replace_at(stored, path, cls(**children(absent) or {}))
    return override(stored, {})
