"""Sharing out the policy's action among a task's `actions`, which give the joint targets."""

from typing import NamedTuple

import jax
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.calls import TermCalls
from jaxrl_loco.mdp.mirrors import Mirrors
from jaxrl_loco.mdp.terms import Action
from jaxrl_loco.mdp.views import Senses
from jaxrl_loco.names import indices
from jaxrl_loco.networks.spaces import Space


class _Share(NamedTuple):
    term: Action
    joints: np.ndarray  # in the robot's order
    space: Space


class Actions:
    """Turns the policy's action into joint targets.

    Attributes:
        space: of the whole action.
        low, high: what it is clipped to.
    """

    def __init__(
        self,
        table: dict[str, Action],
        joints: tuple[str, ...],
        limit: float,
        mirrors: Mirrors | None,
    ) -> None:
        self._shares = {name: _share(name, x, joints, mirrors) for name, x in table.items()}
        self.space = Space.concatenate([x.space for x in self._shares.values() if x.space.size])
        bounds = [_bounds(name, x, limit) for name, x in self._shares.items()]
        self.low, self.high = np.hstack(bounds, dtype=np.float32)

    def targets(self, senses: Senses, action: jax.Array, calls: TermCalls) -> jax.Array:
        """A joint that no entry names stays at its neutral target."""
        targets = senses.neutral
        for name, (term, joints, space) in self._shares.items():
            own, action = action[: space.size], action[space.size :]
            view = senses.replace(_acting=tuple(joints.tolist()))
            values = calls.shaped(joints.shape, "actions", name, term, view, own)
            targets = values if len(joints) == len(targets) else targets.at[joints].set(values)
        return targets


def _share(name: str, term: Action, known: tuple[str, ...], mirrors: Mirrors | None) -> _Share:
    joints = np.sort(indices(term.joints, known, "driven joint")) if term.joints else np.arange(0)
    size = len(joints) if term.size is None else term.size
    mirror = None
    if mirrors and term.mirror == "joints":
        mirror = mirrors.of_joints(joints)
    elif mirrors and term.mirror:
        mirror = mirrors.of(term.mirror, size, f"task.actions.{name}")
    return _Share(term, joints, Space(size, mirror))


def _bounds(name: str, share: _Share, limit: float) -> np.ndarray:
    term, size = share.term, share.space.size
    ends = (-limit if term.low is None else term.low, limit if term.high is None else term.high)
    if not {np.size(end) for end in ends} <= {1, size}:
        raise InputError(f"task.actions.{name}: low and high need one value each, or {size}.")
    return np.array([np.broadcast_to(end, size) for end in ends])
