"""Which way a robot faces, going by what its maker calls left and right."""

import re

import numpy as np

from jaxrl_loco.importing.stance import Limb

# A side, alone or beside front, middle, hind, back or rear. Left is first, since LR is left rear.
_SIDES = {"left": r"left|l[fmhbr]?|[fmhbr]l", "right": r"right|r[fmhbr]?|[fmhb]r"}
_FORWARD_GIVEN_LEFT = {"x": (0, 1), "-x": (0, -1), "y": (-1, 0), "-y": (1, 0)}


def named_forward(limbs: list[Limb]) -> str | None:
    """As `--forward` takes it. None unless the names part the legs into two equal sides."""
    left, right = ([x.rest[:2] for x in limbs if _side_of(x.leg.body) == side] for side in _SIDES)
    if not len(left) == len(right) == len(limbs) / 2:
        return None
    leftwards = np.mean(left, axis=0) - np.mean(right, axis=0)
    return max(_FORWARD_GIVEN_LEFT, key=lambda axis: leftwards @ _FORWARD_GIVEN_LEFT[axis])


def _side_of(name: str) -> str | None:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    sides = (side for word in words for side, form in _SIDES.items() if re.fullmatch(form, word))
    return next(sides, None)
