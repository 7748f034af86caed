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
from jaxrl_loco.physics.state import Rays

_OVERHEAD = 1.0  # m above the base, from which its rays go down
_REACH = 20.0  # m


@settings
class HeightScan:
    """Each value is the base's height over a point, m. They go by `ahead`, and then by `left`."""

    ahead: tuple[float, ...] = setting((-0.3, -0.15, 0.0, 0.15, 0.3, 0.45), "Base x offsets, m.")
    left: tuple[float, ...] = setting((-0.15, 0.0, 0.15), "Base y offsets, m.")
    measured: bool = setting(False, "The real robot has this sensor, so the actor may read it.")
    noise: float = setting(0.02, "Uniform measurement noise, m.", at_least=0)
    delay: float = setting(0.0, "Latency beyond other sensors', s.", at_least=0, at_most=1)
    hz: float | None = setting(None, "Rate, Hz; None is every control step.", above=0)
    holes: float = setting(0.0, "Fraction of points that read 0.", at_least=0, at_most=1)
    offset: float = setting(0.0, "Maximum per-episode height bias, m.", at_least=0)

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
            hz=self.hz,
            noise=self.spoil if self.holes else self.noise,
            bias=self.offset,
            latency=self.delay,
            privileged=not self.measured,
        )

    def read(self, s: Situation) -> jax.Array:
        ahead, left = (grid.ravel() for grid in np.meshgrid(self.ahead, self.left, indexing="ij"))
        points = np.stack([ahead, left, np.zeros(self.size)], axis=-1)
        if s.has_scenery:
            down = np.tile([0.0, 0.0, -1.0], (self.size, 1))
            pose = jnp.concatenate([jnp.array([0, 0, _OVERHEAD]), heading(s.base_quat)])
            return s.cast(Rays(points, down, _REACH, meet_limbs=False), pose) - _OVERHEAD
        # The same rays' lengths, from a table: that is quicker, and stays on an accelerator.
        places = s.base_pos + rotate(heading(s.base_quat), jnp.asarray(points))
        return s.base_pos[2] - s.ground.height(places[:, :2])

    def spoil(self, heights: jax.Array, key: jax.Array) -> jax.Array:
        chance, error = jax.random.uniform(key, (2, self.size))
        return jnp.where(chance < self.holes, 0, heights + self.noise * (2 * error - 1))

    def check(self) -> None:
        if not 0 < self.size <= 10_000 or not np.allclose(self.left, np.negative(self.left[::-1])):
            raise InputError("give 1 to 10,000 points, with `left` the same on both sides of 0.")
