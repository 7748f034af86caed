"""The simulated robot's depth camera, which sends its frames as a real one's program would."""

from collections.abc import Callable

import numpy as np

from jaxrl_loco.hardware.control.camera import Intrinsics, TrainedCamera
from jaxrl_loco.hardware.rehearsal.body import Body
from jaxrl_loco.hardware.rehearsal.faults import Link
from jaxrl_loco.physics.range_sensors import DepthCamera
from jaxrl_loco.physics.rays import MujocoCaster

Send = Callable[[str, np.ndarray, Intrinsics], object]

_D435_VIEW = (np.radians(87), np.radians(58))
_SHAPE = (72, 32)  # Rows matter most, and more rays would not keep to real time.
_LATENCY = 0.06  # s


class SimulatedCamera:
    """It is mounted as the trained one was, and has a RealSense D435's view."""

    def __init__(self, trained: TrainedCamera, body: Body, send: Send) -> None:
        self._camera = camera = DepthCamera(
            pos=trained.pos, pitch=trained.pitch, hz=trained.hz, shape=_SHAPE, fov=_D435_VIEW
        )
        rays = camera.rays()
        self._rays = rays._replace(  # in the base's frame
            origins=np.array(camera.pos), directions=rays.directions @ camera.axes()
        )
        self._body = body
        self._send = send
        self._caster = MujocoCaster(body.scene.model)
        self._link: Link[np.ndarray] = Link(seed=4)
        self._link.delay = _LATENCY
        self._random = np.random.default_rng(5)
        self._due = 0.0
        self.frame = np.zeros(_SHAPE)

    def step(self, now: float, faults: set[str]) -> None:
        taken = []
        if now >= self._due - 1e-9:
            self._due += 1 / self._camera.hz
            self.frame = self.frame if "frozen_camera" in faults else self._render()
            taken = [] if "cut_camera" in faults else [self.frame]
        for frame in self._link.carry(taken, now):
            self._send("depth", frame, Intrinsics.of_view(_SHAPE, _D435_VIEW))

    def _render(self) -> np.ndarray:
        camera = self._camera
        qpos = self._body.qpos
        depth = camera.readings(self._caster.cast(self._rays, qpos, np.r_[0, 0, 0, qpos[3:7]]))
        noise, chance = self._random.uniform((-1, 0), 1, (*_SHAPE, 2)).transpose(2, 0, 1)
        return depth * (1 + camera.noise * noise) * (chance >= camera.holes)
