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
        """Its state is three draws of the mounting, and one of being dead, which may be redrawn."""
        new, (chance,) = jnp.split(keys.uniform(key, -1, 1, (5,)), [4])
        drawn = jnp.where(state.any(), state, new)
        if device.dead_seconds:
            rate = 1 / (device.dead_seconds * max(1 - device.dead_share, 1e-6))
            is_redrawn = chance < 2 * rate * s.control_dt - 1
            drawn = drawn.at[3].set(jnp.where(is_redrawn, new[3], drawn[3]))
        is_working = drawn[3] >= 2 * device.dead_share - 1
        pose = device.pose(s.base_quat, device.mounting_error * drawn[:3])
        return device.readings(s.cast(device.rays(), pose, is_due & is_working)), drawn

    shape = device.directions().shape[:-1]
    return Sensor(read, shape, hz=device.hz, latency=device.latency, noise=device.spoil)
