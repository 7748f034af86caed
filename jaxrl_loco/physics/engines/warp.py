"""MJX on NVIDIA's Warp, whose contacts and constraints go in buffers of a fixed size."""

from collections.abc import Callable

import jax
import numpy as np

from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.physics.engines.mjx import MjxEngine, World, mjx, own_device
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import EngineOutput, Troubles

_ROWS_PER_CONTACT = 6

# The flags of Warp's `OverflowType` that stand for each buffer.
_BUFFERS = {
    "contacts": ("BROADPHASE", "NARROWPHASE", "CCD"),
    "constraints": ("NEFC", "NJMAX_NNZ"),
    "height_field": ("HFIELD",),
    "collider": ("CONTACT_MATCH", "EPA_HORIZON"),
}


class WarpEngine(MjxEngine):
    def __init__(self, scene: Scene, contacts: int) -> None:
        """`contacts` is the room for each robot."""
        self._warp = import_extra("warp", "warp")
        self._warp.config.log_level = max(self._warp.config.log_level, self._warp.LOG_WARNING)
        if own_device().platform == "gpu" and not self._warp.is_cuda_available():
            raise InputError(
                "Warp cannot use this GPU: its wheels need NVIDIA driver 580 or later. Update the "
                "driver, or set physics.backend to mjx."
            )
        self._contacts = contacts
        super().__init__(scene)

    def _put_model(self) -> mjx.Model:
        device = own_device()
        mode = self._warp.JaxCallableGraphMode[graph_mode(device.platform)]
        model = mjx.put_model(self._scene.model, device, impl="warp", graph_mode=mode)
        # MJX 4.2 hands JAX these bit masks as Python ints, which it refuses once they pass 31 bits.
        masks = ("sensor_plain_types", "sensor_maybe_plain_types")
        changes = {f"_impl.{name}": np.int64(getattr(model._impl, name)) for name in masks}
        # Warp would print for each robot at each step. Training warns once instead.
        return model.tree_replace(changes | {"opt._impl.warn_overflow": 0})

    def _make_data(self, robots: int) -> mjx.Data:
        """Contacts are pooled over the robots. A joint needs rows for its limit and friction."""
        model = self._scene.model
        rows = _ROWS_PER_CONTACT * self._contacts + 2 * model.nv
        contacts = robots * self._contacts
        return mjx.make_data(model, own_device(), impl="warp", naconmax=contacts, njmax=rows)

    def _map(self, simulate: Callable[[World], EngineOutput], worlds: World) -> EngineOutput:
        return jax.vmap(simulate)(worlds)

    def _step(self, model: mjx.Model, data: mjx.Data) -> tuple[mjx.Data, Troubles]:
        from mujoco.mjx.third_party.mujoco_warp import OverflowType

        data = mjx.step(model, data)

        def raised(*flags: str) -> jax.Array:
            return (data._impl.overflow & sum(int(OverflowType[flag]) for flag in flags)).any()

        troubles = {f"{buffer}_overflow": raised(*flags) for buffer, flags in _BUFFERS.items()}
        troubles["overflow"] = raised(*(flag for flags in _BUFFERS.values() for flag in flags))
        troubles["unconverged"] = raised("ITERATIONS")
        return data, troubles


def graph_mode(platform: str) -> str:
    """On a GPU, the default captures its CUDA graph again whenever XLA moves a buffer.

    Staging copies buffers to fixed places, and so captures once. A CPU has no graphs to capture.
    """
    return "WARP_STAGED" if platform == "gpu" else "JAX"
