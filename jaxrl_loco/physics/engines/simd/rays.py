"""The vector engine's ray caster as a JAX function."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.physics.engines.simd.calling import Handler
from jaxrl_loco.physics.engines.simd.support import check_visible
from jaxrl_loco.physics.engines.simd.tables import make_tables, own_geoms
from jaxrl_loco.physics.engines.simd.tree import Tree
from jaxrl_loco.physics.state import Rays

_WIDEST_VECTOR = 16


class SimdCaster:
    """A `Caster`. Making one raises `Unsupported` if it cannot see all that MuJoCo would."""

    def __init__(self, model: mujoco.MjModel, threads: int = 0) -> None:
        self._tables = make_tables(model, (), threads)
        own = own_geoms(model, Tree(model))
        is_limb = (model.body_weldid[model.geom_bodyid[own]] > 1) & (model.geom_rgba[own, 3] > 0)
        check_visible(model, np.compress(is_limb, own).tolist())
        self._limbs = np.argwhere(is_limb).astype(np.int32)
        self._handler = Handler("cast")

    def __call__(
        self, rays: Rays, qpos: jax.Array, pose: jax.Array, is_due: jax.Array
    ) -> jax.Array:
        count = len(rays.directions)
        pattern = np.hstack(np.broadcast_arrays(rays.origins, rays.directions))
        pattern = np.pad(pattern, ((0, -count % _WIDEST_VECTOR), (0, 0)), "edge")
        tables = (
            *self._tables,
            pattern.T.reshape(-1, 1).astype(np.float32),
            np.full((1, 1), rays.reach, np.float32),
            self._limbs if rays.meet_limbs else self._limbs[:0],
        )
        distances = jax.ShapeDtypeStruct((len(qpos), count), jnp.float32)
        return self._handler(tables, [qpos, pose, is_due], [distances])[0]
