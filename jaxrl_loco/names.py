"""Choosing joints and bodies by name or by pattern."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NewType

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError, suggest

# A name, a wildcard such as "*_calf", or a regular expression such as ".*_knee".
Pattern = NewType("Pattern", str)
Names = str | Sequence[str]


def matching(patterns: Names, known: Sequence[str], kind: str) -> list[str]:
    """Return the names that match each pattern in turn. `_joint` or `_link` may be left off."""
    found: list[str] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = [pattern] if pattern in known else [x for x in known if _matches(pattern, x)]
        if not matches:
            raise InputError(f"{pattern!r} names no {kind}. {suggest(pattern, known)}")
        found += matches
    if not found:
        raise InputError(f"No {kind} is named. Give a name, or a pattern such as '*'.")
    return list(dict.fromkeys(found))


def indices(patterns: Names, known: Sequence[str], kind: str) -> np.ndarray:
    return np.array([known.index(name) for name in matching(patterns, known, kind)])


def by_name(
    values: ArrayLike | Mapping[Pattern, ArrayLike] | None,
    known: Sequence[str],
    kind: str,
    default: ArrayLike = np.nan,
) -> np.ndarray:
    """Give each name a row, from one value for all or from patterns, of which the last wins.

    `default` has the shape of a row, and stands in for None.
    """
    rows = np.full((len(known), *np.shape(default)), np.nan)
    if not isinstance(values, Mapping):
        rows[:] = np.array(values, float)
    else:
        for pattern, value in values.items():
            chosen = indices(pattern, known, kind)
            try:
                rows[chosen] = np.array(value, float)
            except (TypeError, ValueError):
                raise InputError(f"{pattern!r} cannot be {value!r:.200}. Give a number.") from None
    return np.where(np.isnan(rows), default, rows)


def _matches(pattern: str, name: str) -> bool:
    forms = (name, re.sub("_(joint|link)$", "", name))
    with contextlib.suppress(re.error):
        if any(re.fullmatch(pattern, form) for form in forms):
            return True
    return any(pattern == form or fnmatchcase(form, pattern) for form in forms)
