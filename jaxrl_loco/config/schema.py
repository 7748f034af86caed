"""Declaring settings: frozen dataclasses whose fields carry their meaning and their bounds."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar, dataclass_transform

from jaxrl_loco.errors import InputError, suggest

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

REQUIRED: Any = dataclasses.MISSING

# A setting or a term's parameter that counts environment steps. `scale_recipe` scales these.
Steps = Annotated[int, "environment steps"]

# Settings that do nothing as things are, with the reason, by a pattern of their whole paths.
Ignored = dict[str, str]

# All of ours that a stored config may name. The keys are part of the run format.
CLASSES: dict[str, type] = {}
FUNCTIONS: dict[str, Callable[..., Any]] = {}


@dataclass_transform(frozen_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass that configs can hold.

    A class with rules that span its fields states them in a `check` method, which raises
    `InputError`. A subclass that gives a field a plain value changes only its default.
    """
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        default = vars(cls).get(field.name, field)
        if not isinstance(default, dataclasses.Field):
            setattr(cls, field.name, setting(default, **field.metadata))
    declared: Any = dataclasses.dataclass(frozen=True)(cls)
    plain_init = declared.__init__
    known = [field.name for field in dataclasses.fields(declared)]

    @functools.wraps(plain_init)
    def init(self: T, *args: Any, **values: Any) -> None:
        for name in values:
            if name not in known:
                raise InputError(f"{cls.__name__} has no {name!r}. {suggest(name, known)}")
        try:
            plain_init(self, *args, **values)
        except TypeError as error:
            raise InputError(f"{error}. Give settings by name: {', '.join(known)}.") from None

    declared.__init__ = init
    if cls.__module__.startswith("jaxrl_loco."):  # A user's class never shadows one of ours.
        CLASSES[cls.__name__] = declared
    return declared


def setting(
    default: Any,
    meaning: str,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    positional: bool = False,
    tunable: bool = False,
    by_name: bool = False,
) -> Any:
    """A field of a `settings` class. The bounds hold for every number in its value.

    Few fields are `positional`, so that the rest are free to move. A `tunable` one is read anew by
    compiled code, so a curriculum may change it. One that goes `by_name` takes a dict of patterns,
    and an override with such a dict keeps the values that it does not match.
    """
    metadata = {
        "meaning": meaning,
        "above": above,
        "at_least": at_least,
        "at_most": at_most,
        "tunable": tunable,
        "by_name": by_name,
    }
    factory = REQUIRED if default is REQUIRED else lambda: copy.deepcopy(default)
    return dataclasses.field(default_factory=factory, metadata=metadata, kw_only=not positional)


def built_in(function: Function) -> Function:
    """Let a stored config name this function, as `<module>.<function>`."""
    module = function.__module__.rpartition(".")[2]
    FUNCTIONS[f"{module}.{function.__name__}"] = function
    return function


def is_settings(node: Any) -> bool:
    return dataclasses.is_dataclass(node) and not isinstance(node, type) and not callable(node)


def is_ours(cls: type) -> bool:
    return CLASSES.get(cls.__name__) is cls


def children(node: Any) -> dict[str, Any] | None:
    """What a settings object or a dict holds, by name; None for a plain value."""
    if is_settings(node):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return node if isinstance(node, dict) else None


def leaves(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every plain value in a config, with its dotted path."""
    branches = children(node)
    if branches is None:
        yield path, node
        return
    for name, child in branches.items():
        yield from leaves(child, join(path, name))


def tunable_leaves(node: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The numbers in a settings object that a curriculum may change, with their paths."""
    for where, owner in nodes(node, path):
        for field in dataclasses.fields(owner):
            if field.metadata.get("tunable"):
                values = leaves(getattr(owner, field.name), join(where, field.name))
                yield from ((place, x) for place, x in values if _is_numeric(x))


def _is_numeric(value: object) -> bool:
    items = value if isinstance(value, tuple) else (value,)
    return all(type(item) in (int, float) for item in items)


def nodes(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every settings object in a config, with its dotted path; parents come last."""
    for name, child in (children(node) or {}).items():
        yield from nodes(child, join(path, name))
    if is_settings(node):
        yield path, node


def join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
