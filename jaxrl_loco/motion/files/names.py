"""Finding the robot's joints and bodies among a file's names, however those are spelt."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from jaxrl_loco.errors import InputError

BASES = ("pelvis", "base", "root", "trunk")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_SIDES = {"l": "left", "r": "right"}
_AFFIXES = {"joint", "jnt", "link", "dof", "q", "qpos", "pos", "position", "angle", "rad", "deg"}
_NOT_ANGLES = {
    "vel", "velocity", "qvel", "dq", "qd", "speed", "acc", "acceleration", "tau", "torque",
    "effort", "force", "kp", "kd",
}  # fmt: skip
_MOST_NAMED = 4  # in one message


def words(name: str) -> list[str]:
    """`LeftKnee (rad)` is left, knee and rad."""
    return [word.lower() for word in _WORD.findall(unicodedata.normalize("NFKC", name))]


def match(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, list[int]]:
    """Where each of our names is among theirs, which may all have an affix such as `g1/`."""
    exact = {x: [i for i, y in enumerate(theirs) if x.lower() == y.lower()] for x in ours}
    if all(exact.values()):
        return exact
    by_affix: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(dict)
    our_stems = {name: _stem(name) for name in ours}
    for index, their_stem in enumerate(map(_stem, theirs)):
        for name, stem in our_stems.items():
            if stem and stem <= their_stem:
                affix = tuple(sorted((their_stem - stem).elements()))
                by_affix[affix].setdefault(name, []).append(index)
    affixes = [affix for affix in by_affix if not _NOT_ANGLES.intersection(affix)]
    fits = {affix: (len(by_affix[affix]), -len(affix)) for affix in affixes}
    best = max(fits.values(), default=None)
    found: dict[str, list[int]] = {}
    for affix in (x for x in affixes if fits[x] == best):
        for name, places in by_affix[affix].items():
            found.setdefault(name, []).extend(places)
    return found


def find_joints(ours: Sequence[str], theirs: Sequence[str]) -> list[int]:
    """The place of each of our joints, or nothing if none is named."""
    found = match(ours, theirs)
    if not found:
        return []
    if missing := [name for name in ours if name not in found]:
        raise InputError(
            f"names joints, but not {listed(missing)}. Name each of the robot's once, or none."
        )
    if repeated := [name for name in ours if len(found[name]) > 1]:
        raise InputError(f"names {listed(repeated)} more than once. Keep one of each.")
    return [found[name][0] for name in ours]


def find_base(ours: str, theirs: Sequence[str]) -> int:
    for name in (ours, *BASES):
        if found := match([name], theirs):
            return found[name][0]
    raise InputError(
        f"names bodies ({listed(theirs)}), but not the base, {ours}. Add that body, or give "
        "`base_pos` and `base_quat`."
    )


def meaningful(names: Sequence[str]) -> Sequence[str]:
    """Nothing, if they are only numbered, as `q0`, `q1` and so on."""
    kinds = {re.sub(r"\d+", "", name) for name in names}
    return names if len(kinds) > 1 else ()


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(name[:40] for name in names[:_MOST_NAMED]) + more


def _stem(name: str) -> Counter[str]:
    return Counter(_SIDES.get(word, word) for word in words(name) if word not in _AFFIXES)
