"""A depth camera or a lidar as entries of a task's sensors."""

import jax
import jax.numpy as jnp

from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.terms import Sensor
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.range_sensors import RangeSensor


def range_sensors(name: str, device: RangeSensor) -> dict[str, Sensor]:
    """Return the signal, and before it `NAME_outage`: the seconds for which it has been dead."""

    def outage(s: Situation, state: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Its state is 0 before the first step, and then -1 or the seconds so far."""
        chance, fate = jax.random.uniform(key, (2,))
        is_drawn = state == 0
        if device.dead_seconds:
            is_drawn |= chance * device.dead_seconds * (1 - device.dead_share) < s.control_dt
        is_dead = jnp.where(is_drawn, fate < device.dead_share, state > 0)
        seconds = is_dead * (jnp.maximum(state, 0) + s.control_dt)
        return seconds, jnp.where(is_dead, seconds, -1)

    def read(
        s: Situation, state: jax.Array, key: jax.Array, is_due: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Its state is the episode's draw of the mounting error."""
        drawn = jnp.where(state.any(), state, keys.uniform(key, -1, 1, (3,)))
        pose = device.pose(s.base_quat, device.mounting_error * drawn)
        is_working = s.sensor(f"{name}_outage") == 0
        return device.readings(s.cast(device.rays(), pose, is_due & is_working)), drawn

    shape = device.directions().shape[:-1]
    return {
        f"{name}_outage": Sensor(outage, privileged=True),
        name: Sensor(read, shape, hz=device.hz, latency=device.latency, noise=device.spoil),
    }
