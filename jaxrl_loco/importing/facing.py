"""Which way a robot faces, going by what its maker calls left and right."""

import re

import numpy as np

# For each axis that a robot may face along, the turn about z that brings it to x.
YAWS = {"x": 0.0, "y": -np.pi / 2, "-x": np.pi, "-y": np.pi / 2}

_LEAST_GAP = 0.01  # m, between the left feet and the right
# A side, alone or beside front, middle, hind, back or rear. Left is first, since LR is left rear.
_SIDES = {"left": r"left|l[fmhbr]?|[fmhbr]l", "right": r"right|r[fmhbr]?|[fmhb]r"}


def named_forward(feet: dict[str, np.ndarray], assumed: str) -> str:
    """The axis that puts every leg named left on the left, or else the one that was assumed.

    `feet` has each foot's place by its link's name, with the robot already turned as assumed.
    """
    left, right = ([feet[name][:2] for name in feet if _side_of(name) == side] for side in _SIDES)
    if len(left) == len(right) == len(feet) / 2:
        for axis in (assumed, *YAWS):
            turn = YAWS[axis] - YAWS[assumed]
            leftwards = np.array([np.sin(turn), np.cos(turn)])
            if min(left @ leftwards) > max(right @ leftwards) + _LEAST_GAP:
                return axis
    return assumed


def _side_of(name: str) -> str | None:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    sides = (side for word in words for side, form in _SIDES.items() if re.fullmatch(form, word))
    return next(sides, None)
