"""A user's own functions and classes: their stand-ins in a stored config, and their return."""

import dataclasses
from collections.abc import Iterable
from typing import Any, ClassVar, NoReturn, TypeVar

from jaxrl_loco.config.overrides import override, replace_at
from jaxrl_loco.config.schema import (
    CLASSES,
    FUNCTIONS,
    is_ours,
    leaves,
    nodes,
)
from jaxrl_loco.errors import InputError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class AbsentFunction:
    """Stands in for a user's own function, of which a stored config holds only the name."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _absent(f"function {self.name!r}")


class AbsentClass:
    """A base of what stands in for a user's own class. That has its fields, but not its methods."""

    STORED: ClassVar[tuple[str, ...]]  # Any other field takes the default of the real class.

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


def stand_in(name: str, ours: str | None, fields: Iterable[str]) -> type:
    bases = (AbsentClass, CLASSES[ours]) if ours else (AbsentClass,)
    inherited = getattr(bases[-1], "__dataclass_fields__", {})
    own = [(field, object) for field in fields if field not in inherited]
    stored = {"STORED": tuple(fields)}
    return dataclasses.make_dataclass(
        name, own, bases=bases, namespace=stored, frozen=True, kw_only=True
    )


def absent_functions(stored: Any) -> dict[str, AbsentFunction]:
    return {path: value for path, value in leaves(stored) if isinstance(value, AbsentFunction)}


def own_functions(config: Any) -> list[str]:
    """The paths of the user's own functions, present or absent."""
    return [path for path, x in leaves(config) if callable(x) and x not in FUNCTIONS.values()]


def is_own(function: object) -> bool:
    """Whether a function, a bound method or a class comes from outside this package."""
    return not getattr(function, "__module__", "").startswith("jaxrl_loco.")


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
            stored = replace_at(stored, path, cls(**{x: getattr(absent, x) for x in absent.STORED}))
    return override(stored, {})
