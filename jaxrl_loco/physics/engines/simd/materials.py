"""MuJoCo's rules for which geoms collide, and for the parameters of their contact."""

from collections.abc import Collection

import mujoco
import numpy as np

from jaxrl_loco.physics.engines.simd.records import Material, Softness


def can_collide(model: mujoco.MjModel, first: int, second: int) -> bool:
    types, affinities = model.geom_contype, model.geom_conaffinity
    if not (types[first] & affinities[second] or types[second] & affinities[first]):
        return False
    low, high = sorted(int(model.geom_bodyid[geom]) for geom in (first, second))
    if (low << 16) + high in model.exclude_signature:
        return False
    inner, outer = sorted(model.body_weldid[[low, high]])
    is_parent = inner and model.body_weldid[model.body_parentid[outer]] == inner
    return not (inner == outer or is_parent)


def material_of(model: mujoco.MjModel, first: int, second: int, grips: Collection[int]) -> Material:
    """A geom of higher priority decides alone. A grip's friction is left to each robot."""
    top = max(model.geom_priority[[first, second]])
    geoms = [geom for geom in (first, second) if model.geom_priority[geom] == top]
    solrefs = model.geom_solref[geoms]
    is_direct = (solrefs[:, 0] <= 0).any()
    solref = solrefs.min(axis=0) if is_direct else solrefs.mean(axis=0)

    is_grip = np.array([geom in grips for geom in geoms])
    frictions = model.geom_friction[geoms]
    frictions[is_grip, :2] = 0
    return Material(
        condim=model.geom_condim[geoms].max(),
        is_grip=bool(is_grip.any()),
        friction=tuple(np.maximum(frictions.max(axis=0), mujoco.mjMINMU)),
        margin=model.geom_margin[[first, second]].sum(),
        softness=softness_of(model, solref, model.geom_solimp[geoms].mean(axis=0)),
    )


def softness_of(model: mujoco.MjModel, solref: np.ndarray, solimp: np.ndarray) -> Softness:
    least, most, midpoint = np.clip(solimp[[0, 1, 3]], mujoco.mjMINIMP, mujoco.mjMAXIMP)
    width, power = solimp[2], max(solimp[4], 1.0)
    if solref[0] > 0:
        seconds = max(solref[0], 2 * model.opt.timestep)
        stiffness, damping = 1 / (most * seconds * solref[1]) ** 2, 2 / (most * seconds)
    else:
        stiffness, damping = -solref[0] / most**2, -solref[1] / most
    if width <= mujoco.mjMINVAL:
        least = most = (least + most) / 2
        width = 1.0
    return Softness(stiffness, damping, least, most, 1 / width, midpoint, power)
