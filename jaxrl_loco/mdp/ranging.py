"""A depth camera or a lidar as an entry of a task's sensors."""

import jax
import jax.numpy as jnp

from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.terms import Sensor
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.range_sensors import RangeSensor


def range_sensor(device: RangeSensor) -> Sensor:
    def read(
        s: Situation, state: jax.Array, key: jax.Array, is_due: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Its state is the episode's draws: three of the mounting, and one of being dead."""
        drawn = jnp.where(state.any(), state, keys.uniform(key, -1, 1, (4,)))
        is_working = drawn[3] >= 2 * device.dead_share - 1
        pose = device.pose(s.base_quat, device.mounting_error * drawn[:3])
        return device.readings(s.cast(device.rays(), pose, is_due & is_working)), drawn

    shape = device.directions().shape[:-1]
    return Sensor(read, shape, hz=device.hz, latency=device.latency, noise=device.spoil)
