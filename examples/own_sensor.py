"""A sensor of your own: the Go1 gets a switch in each foot. Copy this file anywhere.

python -m jaxrl_loco.train --config=own_sensor.py
python -m jaxrl_loco.export --run=latest --config=own_sensor.py --out=with_switches

The export then has an input called `foot_switches`.
"""

import jax
import jax.numpy as jnp

from jaxrl_loco import Config, ObservationTerm, Sensor, Situation, load_config
from jaxrl_loco.tasks import observations


def foot_switches(s: Situation, newtons: float = 10.0) -> jax.Array:
    return s.foot_force[:, 2] > newtons


def misreads(value: jax.Array, key: jax.Array) -> jax.Array:
    """One reading in fifty is wrong."""
    return jnp.where(jax.random.bernoulli(key, 0.02, value.shape), 1 - value, value)


def get_config() -> Config:
    sensor = Sensor(foot_switches, (4,), hz=25.0, latency=0.02, noise=misreads)
    seen = ObservationTerm(observations.sensor, "feet", {"name": "foot_switches"})
    changes = {
        "task.sensors.foot_switches": sensor,
        "task.observations.sensors.terms.foot_switches": seen,
    }
    return load_config("appo_go1", changes)
