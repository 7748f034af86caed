"""Ray casting in a scene: by the vector engine where it can, and otherwise by MuJoCo."""

import copy
import functools
import hashlib
import threading

import jax
import mujoco
import numpy as np

from jaxrl_loco.physics.batching import vmappable
from jaxrl_loco.physics.engines.simd.rays import SimdCaster
from jaxrl_loco.physics.engines.simd.support import Unsupported
from jaxrl_loco.physics.models import fingerprint
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Caster, Rays
from jaxrl_loco.runtime.host_call import call_host

_SURROUNDINGS, _LIMBS, _BASE = range(3)  # groups of geoms


class RayCaster:
    """Casts for one robot, and under `vmap` for all of them in one call."""

    def __init__(self, model: mujoco.MjModel, physics: Physics) -> None:
        self._model = model
        self._physics = physics

    def __call__(
        self, rays: Rays, qpos: jax.Array, pose: jax.Array, is_due: jax.Array
    ) -> jax.Array:
        cast = vmappable(functools.partial(self._caster, rays))
        return cast(qpos[None], pose[None], is_due[None])[0]

    @functools.cached_property
    def _caster(self) -> Caster:
        if self._physics.backend in ("native", "motrix"):
            return MujocoCaster(self._model)
        try:
            return SimdCaster(self._model, self._physics.threads)
        except Unsupported:
            return MujocoCaster(self._model)


class MujocoCaster:
    """A `Caster`. `cast` serves one robot, in NumPy."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model = copy.copy(model)
        bodies = model.geom_bodyid
        of_robot = np.where(model.body_weldid[bodies] == 1, _BASE, _LIMBS)
        model.geom_group = np.where(model.body_rootid[bodies] == 1, of_robot, _SURROUNDINGS)
        self._data = mujoco.MjData(model)
        self._lock = threading.Lock()  # Each device calls from a thread of its own.

    def __call__(
        self, rays: Rays, qpos: jax.Array, pose: jax.Array, is_due: jax.Array
    ) -> jax.Array:
        def serve(qpos: np.ndarray, pose: np.ndarray, is_due: np.ndarray) -> np.ndarray:
            distances = np.zeros(like.shape, np.float32)
            for robot in np.flatnonzero(is_due & np.isfinite(np.c_[qpos, pose]).all(axis=1)):
                with self._lock:
                    distances[robot] = self.cast(rays, qpos[robot], pose[robot])
            return distances

        like = jax.ShapeDtypeStruct((len(qpos), len(rays.directions)), np.float32)
        pattern = hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in rays)).hexdigest()
        name = f"mujoco rays {fingerprint(self._model)} {pattern}"
        return call_host(name, serve, like, qpos, pose, is_due)

    def cast(self, rays: Rays, qpos: np.ndarray, pose: np.ndarray) -> np.ndarray:
        model, data = self._model, self._data
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mju_quat2Mat(turn := np.empty(9), pose[3:].astype(float))
        origins = data.qpos[:3] + pose[:3] + rays.origins @ turn.reshape(3, 3).T
        directions = rays.directions @ turn.reshape(3, 3).T

        groups = np.array([1, rays.meet_limbs, 0, 0, 0, 0], np.uint8)
        distances = np.empty(count := len(directions))
        hit = np.empty(count, np.int32)
        if origins.ndim == 1:
            mujoco.mj_multiRay(
                model, data, origins, directions.ravel(), groups, True, -1, hit, distances, None,
                count, mujoco.mjMAXVAL,
            )  # fmt: skip
        else:
            for index, ray in enumerate(zip(origins, directions, strict=True)):
                distances[index] = mujoco.mj_ray(model, data, *ray, groups, True, -1, hit[:1])
        return np.where((distances > 0) & (distances < rays.reach), distances, 0)
