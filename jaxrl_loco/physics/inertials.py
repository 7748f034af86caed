"""Robots that differ in their masses and joints, with the constants that MuJoCo derives."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from jaxrl_loco.physics.scene import FREE_BODY
from jaxrl_loco.physics.state import Inertials

INERTIAL_FIELDS = (
    "body_mass",
    "body_inertia",
    "body_ipos",
    "body_subtreemass",
    "body_invweight0",
    "dof_armature",
    "dof_frictionloss",
    "dof_invweight0",
    "dof_M0",
)


def vary_inertials(
    model: mujoco.MjModel,
    mass_scale: np.ndarray,
    payload: np.ndarray,
    centre_shift: np.ndarray,
    armature_scale: np.ndarray | float = 1.0,
    friction_scale: np.ndarray | float = 1.0,
    size_scales: Mapping[int, np.ndarray] | None = None,
) -> dict[str, Any]:
    """Each robot's `Inertials`. The C engine derives them for all back ends, since MJX cannot.

    Args:
        model: the nominal robot.
        mass_scale: a factor on each body's mass and inertia, [B, nbody].
        payload: a point mass added to the base, as a share of the nominal robot's mass, [B].
        centre_shift: metres added to the base's centre of mass, [B, 3].
        armature_scale: a factor on each joint's rotor inertia, [B, nv].
        friction_scale: a factor on each joint's dry friction, [B, nv].
        size_scales: by geom, a factor on its size [B]. It must be its body's only geom.
    """
    batch = Batch(model, len(payload), 1)
    fields = {name: batch.expand(name) for name in INERTIAL_FIELDS}
    for geom, scale in (size_scales or {}).items():
        for name in ("geom_size", "geom_rbound", "geom_aabb"):
            fields[name] = batch.expand(name)
            fields[name][:, geom].T[...] *= scale
        fields["body_inertia"][:, model.geom_bodyid[geom]] *= scale[:, None] ** 2
    fields["body_mass"] *= mass_scale
    fields["body_inertia"] *= mass_scale[..., None]
    fields["body_mass"][:, FREE_BODY] += payload * model.body_subtreemass[FREE_BODY]
    fields["body_ipos"][:, FREE_BODY] += centre_shift
    fields["dof_armature"] *= armature_scale
    fields["dof_frictionloss"] *= friction_scale
    batch.set_const()
    return {name: values.astype(np.float32) for name, values in fields.items()}


def carrying(model: mujoco.MjModel, payloads: np.ndarray) -> Inertials:
    """Make nominal robots, with these shares of their mass on their bases."""
    count = len(payloads)
    return vary_inertials(model, np.ones((count, model.nbody)), payloads, np.zeros((count, 3)))
