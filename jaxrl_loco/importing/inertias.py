"""Mending the masses and inertias that no body could have."""

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError

_LEAST_SHARE = 1e-4  # of the robot's mass, in a link that moves
_MARGIN = 1.0001  # so that rounding to six digits cannot break the inequality again


def mend_inertias(spec: mujoco.MjSpec, repairs: list[str]) -> None:
    """No principal moment can pass the sum of the other two. Where one does, those are raised."""
    mended = []
    for body in spec.bodies[1:]:
        is_full = not np.isnan(body.fullinertia[0])
        xx, yy, zz, xy, xz, yz = body.fullinertia if is_full else (*body.inertia, 0, 0, 0)
        tensor = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        if not (np.isfinite(tensor).all() and tensor.trace() > 0):
            continue
        moments, axes = np.linalg.eigh(tensor)
        possible = np.maximum(moments, 1e-6 * moments[2])
        possible[:2] *= max(1, _MARGIN * possible[2] / possible[:2].sum())
        if (possible == moments).all():
            continue
        tensor = axes * possible @ axes.T
        if is_full:
            body.fullinertia = tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        else:
            body.inertia = tensor.diagonal()
        if (possible - moments).max() > 1e-3 * moments[2]:
            mended.append(f"{body.name} from {_listed(moments)} to {_listed(possible)}")
    if mended:
        repairs.append(
            f"Repaired principal moments of inertia that no body has: {'; '.join(mended)}."
        )


def mend_masses(spec: mujoco.MjSpec, repairs: list[str]) -> None:
    bodies = spec.bodies[1:]
    least = _LEAST_SHARE * sum(body.mass for body in bodies)
    if least < 1e-3 * _LEAST_SHARE:
        raise InputError("The robot has no mass. Give its links <inertial> elements, in kg.")
    mended = [body for body in bodies if body.mass < least or min(body.inertia) < 1e-8]
    for body in mended:
        body.mass = max(body.mass, least)
        body.inertia = body.inertia + body.mass * 1e-4  # that of a ball a few centimetres wide
    if mended:
        repairs.append(f"Gave a little mass or inertia to: {', '.join(b.name for b in mended)}.")


def _listed(moments: np.ndarray) -> str:
    return f"({', '.join(f'{moment:.3g}' for moment in moments)})"
