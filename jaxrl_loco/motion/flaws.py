"""Finding what no robot can follow in a clip, and cutting it out."""

from typing import NamedTuple

import numpy as np

from jaxrl_loco.motion.files.kinematics import Kinematics

# Lengths are in the robot's legs.
_LEAP = 12.0  # a second, of the base
_FASTEST_TURN = 20.0  # rad/s, of the base
_FASTEST_JOINT = 40.0  # rad/s
_SUNK = 0.15
_ALOFT, _ALOFT_SECONDS = 0.15, 1.0
_TOUCHING = 0.03
_CROUCH = 0.5  # the base's least height, upright
_SLIDING, _SLIDING_SECONDS = 1.0, 0.3  # a second, of the slowest foot that touches
_FLOOR_PERCENTILE = 30
_MARGIN_SECONDS = 0.2  # cut on each side of a flaw
_SHORTEST_SECONDS = 1.5  # of a stretch that is kept


class Flaw(NamedTuple):
    kind: str
    seconds: float  # from the clip's start


def sound_stretches(
    rows: np.ndarray,
    dt: float,
    kinematics: Kinematics,
    is_missing: np.ndarray | bool = False,
    upright_only: bool = False,
) -> tuple[list[np.ndarray], list[Flaw]]:
    """Return the stretches of rows between its flaws, and where each flaw begins."""
    from scipy import ndimage  # Slow to import, and only a folder of clips needs it.

    def lasting(is_so: np.ndarray, seconds: float) -> np.ndarray:
        return ndimage.binary_opening(is_so, np.ones(max(round(seconds / dt), 1)))

    def speed(x: np.ndarray) -> np.ndarray:
        return np.diff(x, axis=0, prepend=x[:1]) / dt

    leg = kinematics.leg_length
    placed = kinematics.placed(rows)
    soles, body = kinematics.sole_heights(placed), kinematics.body_height(placed)
    lowest = np.minimum(soles.min(axis=1), body)
    floor = np.percentile(lowest, _FLOOR_PERCENTILE)
    feet = np.linalg.norm(speed(kinematics.foot_positions(placed)[..., :2]), axis=-1)
    slowest = np.where(soles - floor < _TOUCHING * leg, feet, np.inf).min(axis=1)
    is_on_feet = np.isfinite(slowest) & (body - floor > _ALOFT * leg)
    is_down = (body - floor < _TOUCHING * leg) | (rows[:, 2] - floor < _CROUCH * leg)
    turns = np.abs((rows[1:, 3:7] * rows[:-1, 3:7]).sum(axis=1))
    found = {
        "gap in its times": np.broadcast_to(is_missing, len(rows)),
        "leap": np.linalg.norm(speed(rows[:, :3]), axis=1) > _LEAP * leg,
        "impossible speed": (np.abs(speed(rows[:, 7:])).max(axis=1) > _FASTEST_JOINT)
        | np.r_[False, turns < np.cos(_FASTEST_TURN * dt / 2)],
        "sinking": lowest - floor < -_SUNK * leg,
        "floating": lasting(lowest - floor > _ALOFT * leg, _ALOFT_SECONDS),
        "sliding": lasting(is_on_feet & (slowest > _SLIDING * leg), _SLIDING_SECONDS),
        "on the floor": upright_only & is_down,
    }
    flaws = [
        Flaw(kind, dt * first)
        for kind, is_so in found.items()
        for first, _ in _runs(is_so).tolist()
    ]
    margin = np.ones(2 * round(_MARGIN_SECONDS / dt) + 1)
    is_cut = ndimage.binary_dilation(np.any(list(found.values()), axis=0), margin)
    shortest = min(_SHORTEST_SECONDS / dt, len(rows))
    stretches = [rows[first:end] for first, end in _runs(~is_cut) if end - first >= shortest]
    return stretches, sorted(flaws, key=lambda flaw: flaw.seconds)


def _runs(is_so: np.ndarray) -> np.ndarray:
    """Returns [N, 2]: where each run of true values begins and ends."""
    return np.flatnonzero(np.diff(is_so, prepend=False, append=False)).reshape(-1, 2)
