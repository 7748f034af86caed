"""Holding a config to its declared types, bounds and rules."""

import ast
import collections.abc
import dataclasses
import inspect
import math
import numbers
import operator
import os
import types
import typing
import warnings
from typing import Any, Literal, TypeVar

from jaxrl_loco.config.schema import is_ours, is_settings, join, leaves
from jaxrl_loco.errors import InputError, suggest

T = TypeVar("T")

_WORDS = {"true": True, "false": False, "none": None}
_BOUNDS = {"above": operator.gt, "at_least": operator.ge, "at_most": operator.le}
_STORABLE = (bool, str, type(None), object)
_NAMES = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


class _WrongType(Exception):
    pass


def validate(config: T, path: str = "") -> T:
    """The config with each value in its declared type, or an `InputError` for the first fault.

    Text stands for the value that it spells, so `"3e-4"` and `"(64, 64)"` are fine.
    """
    node: Any = config
    _check_class(type(node), path or "The config")
    hints = typing.get_type_hints(type(node))
    values = {}
    for field in dataclasses.fields(node):
        where = join(path, field.name)
        values[field.name] = _conform(getattr(node, field.name), hints[field.name], where)
        _check_bounds(values[field.name], field, where)
    node = dataclasses.replace(node, **values)
    if hasattr(node, "check"):
        try:
            node.check()
        except InputError as error:
            raise InputError(f"{path}: {error}" if path else str(error)) from None
    return node


def _check_class(cls: type, path: str) -> None:
    if is_ours(cls):
        return
    if any(map(is_ours, cls.__mro__)) and not getattr(cls, "EXTENSIBLE", False):
        raise InputError(
            f"{path} is a {cls.__name__}, which a run could not store. Only tasks and algorithms "
            "can be subclassed."
        )
    fields = [field.name for field in dataclasses.fields(cls)]
    attributes = {*fields, *inspect.get_annotations(cls)} & set(vars(cls))
    if "__dataclass_fields__" not in vars(cls) and attributes:
        raise InputError(
            f"{cls.__name__}.{min(attributes)} would be ignored. Put @jaxrl_loco.settings above "
            "the class."
        )


def parse_text(text: str) -> Any:
    """The Python literal that the text spells, or the text itself."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        with warnings.catch_warnings(action="ignore"):  # As about a Windows path's backslashes.
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def _conform(value: Any, hint: Any, path: str) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    wants_text = hint in (str, object) or typing.get_origin(hint) is Literal
    spelt = isinstance(value, str) and not wants_text
    meant = parse_text(value) if spelt else value
    if meant is None and typing.get_origin(hint) is tuple:
        meant = ()
    try:
        return _convert(meant, hint, path)
    except _WrongType:
        if spelt and _is_union(hint) and str in typing.get_args(hint):
            return value  # Such as a path that is all digits.
        problem = f"{path} must be {_describe(hint)}, not {value!r:.200}."
        if any(map(dataclasses.is_dataclass, (hint, *typing.get_args(hint)))):
            problem += f" Set one of its fields, as {path}.FIELD, or replace it in a config file."
        raise InputError(problem) from None


def _convert(value: Any, hint: Any, path: str) -> Any:
    origin = typing.get_origin(hint)
    arguments = typing.get_args(hint)
    if _is_union(hint):
        for option in sorted(arguments, key=lambda option: option is not type(value)):
            try:
                return _convert(value, option, path)
            except _WrongType:
                continue
    elif origin is Literal and isinstance(value, str):
        if value.strip().lower() not in arguments:
            raise InputError(f"{path} cannot be {value!r:.200}. {suggest(value, arguments)}")
        return value.strip().lower()
    elif origin is tuple:
        return _convert_tuple(value, arguments, path)
    elif origin is dict and isinstance(value, dict):
        for name in value:
            if not isinstance(name, str) or (arguments[0] is str and not name.isidentifier()):
                raise InputError(f"{path}: rename {name!r} with letters, digits and underscores.")
        return {key: _conform(item, arguments[1], join(path, key)) for key, item in value.items()}
    elif origin is collections.abc.Callable and callable(value):
        return value
    elif hint in (int, float):
        return _convert_number(value, hint)
    elif origin is None and isinstance(value, hint):
        if is_settings(value):
            return validate(value, path)
        if hint not in _STORABLE:
            raise InputError(
                f"{path} is a {hint.__name__}, which a run could not store. Declare it as numbers, "
                "text, a function or settings, or as a tuple or dict of those."
            )
        return value
    raise _WrongType


def _convert_tuple(value: Any, hints: tuple[Any, ...], path: str) -> tuple[Any, ...]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str) and (hints[0] is str or typing.get_origin(hints[0]) is Literal):
        value = [name.strip() for name in value.split(",")]
    items = value if isinstance(value, (tuple, list)) else [value]
    if hints[-1] is Ellipsis:
        hints = hints[:1] * len(items)
    if len(items) != len(hints):
        raise _WrongType
    return tuple(_convert(item, hint, path) for item, hint in zip(items, hints, strict=True))


def _convert_number(value: Any, kind: type) -> Any:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise _WrongType
    number: Any = value
    if not abs(number) < 1e38 or (kind is int and number != math.floor(number)):
        raise _WrongType
    return kind(number)


def _check_bounds(value: Any, field: dataclasses.Field[Any], path: str) -> None:
    for rule, holds in _BOUNDS.items():
        bound = field.metadata.get(rule)
        if bound is None:
            continue
        for where, leaf in leaves(value, path):
            if not all(item is None or holds(item, bound) for item in _numbers(leaf)):
                raise InputError(f"{where} must be {rule.replace('_', ' ')} {bound}, not {leaf}.")


def _is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (types.UnionType, typing.Union)


def _numbers(value: Any) -> list[Any]:
    return [x for item in value for x in _numbers(item)] if isinstance(value, tuple) else [value]


def _describe(hint: Any) -> str:
    origin = typing.get_origin(hint)
    arguments = typing.get_args(hint)
    if _is_union(hint):
        return " or ".join(sorted(map(_describe, arguments), key=lambda text: "," in text))
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    if origin is tuple:
        count = "" if arguments[-1] is Ellipsis else f"{len(arguments)} "
        return f"a tuple of {count}values, each {_describe(arguments[0])}"
    if origin is dict:
        return f"a dict from names to {_describe(arguments[1])}"
    if origin is collections.abc.Callable:
        return "a function"
    return "None" if hint is type(None) else _NAMES.get(hint, f"a {hint.__name__}(...)")
