"""The ground's height on a small grid that moves and turns with the base."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.terms import Sensor
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.networks.spaces import Mirror
from jaxrl_loco.physics.rotations import heading, rotate


@settings
class HeightScan:
    """Each value is the base's height over a point, m. They go by `ahead`, and then by `left`."""

    ahead: tuple[float, ...] = setting((-0.3, -0.15, 0.0, 0.15, 0.3, 0.45), "Of the base, m.")
    left: tuple[float, ...] = setting((-0.15, 0.0, 0.15), "Of the base, m.")
    measured: bool = setting(False, "The robot has such a sensor, so the actor may read it.")
    noise: float = setting(0.02, "Uniform, on what is measured, m.", at_least=0)
    delay: float = setting(0.0, "Its age, beyond the other signals', s.", at_least=0, at_most=1)

    @property
    def size(self) -> int:
        return len(self.ahead) * len(self.left)

    def mirror(self) -> Mirror:
        return Mirror(
            np.arange(self.size).reshape(-1, len(self.left))[:, ::-1].ravel(), np.ones(self.size)
        )

    def sensor(self) -> Sensor:
        return Sensor(
            self.read,
            (self.size,),
            noise=self.noise,
            latency=self.delay,
            privileged=not self.measured,
        )

    def read(self, s: Situation) -> jax.Array:
        ahead, left = (grid.ravel() for grid in np.meshgrid(self.ahead, self.left, indexing="ij"))
        points = jnp.stack([ahead, left, np.zeros(self.size)], axis=-1)
        places = s.base_pos + rotate(heading(s.base_quat), points)
        return s.base_pos[2] - s.ground.height(places[:, :2])

    def check(self) -> None:
        if not 0 < self.size <= 10_000 or not np.allclose(self.left, np.negative(self.left[::-1])):
            raise InputError("give 1 to 10,000 points, with `left` the same on both sides of 0.")
