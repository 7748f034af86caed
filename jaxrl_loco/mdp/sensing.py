"""What a real sensor makes of a true value: latency, bias, noise, and a rate of its own."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.errors import users_code
from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.calls import TermCalls
from jaxrl_loco.mdp.state import RobotState
from jaxrl_loco.mdp.tables import Tables
from jaxrl_loco.mdp.terms import Sensor
from jaxrl_loco.mdp.views import Situation, with_sensors

_AT_ONCE = 1e-6  # s


def sample(task: Tables, state: RobotState, s: Situation, calls: TermCalls) -> Situation:
    """Add each sensor's true value. One that takes `is_due` keeps its last sample meanwhile."""
    for name, sensor in task.sensors.items():
        is_due = _wait(task, name, state, calls) < _AT_ONCE
        given = {"is_due": is_due} if sensor.takes("is_due") else {}
        if sensor.privileged:
            value = calls.call("sensors", name, sensor, s, **given)
        else:
            value = calls.shaped(sensor.shape, "sensors", name, sensor, s, **given)
            value = _held("sensor truths", name, value, is_due, calls) if given else value
        s = with_sensors(s, {name: value})
    return s


def measure(task: Tables, state: RobotState, s: Situation, calls: TermCalls) -> RobotState:
    """Update the measured signals. At an episode's start, delay lines fill with the first value."""
    is_first = not state.measured
    episode_key = keys.from_words(state.episode_key)
    measured = {}
    for name, sensor in task.sensors.items():
        if sensor.privileged:
            continue
        value = s.sensor(name) + bias(task, name, state)
        value = _noisy(name, sensor, value, calls.key(f"noise {name}"))
        if sensor.hz:
            wait = _wait(task, name, state, calls)
            is_due = wait < _AT_ONCE
            calls.keep("sensor waits", name, jnp.maximum(wait + is_due / sensor.hz, 0))
            value = _held("sensor samples", name, value, is_due, calls)
        measured[name] = _late(task, name, value, episode_key, calls, is_first)
    return state.replace(measured=measured)


def bias(task: Tables, name: str, state: RobotState) -> jax.Array | float:
    """Return a sensor's error for this episode."""
    sensor = task.sensors.get(name)
    if sensor is None or not sensor.bias:
        return 0.0
    key = keys.named(keys.from_words(state.episode_key), f"bias {name}")
    return keys.uniform(key, -sensor.bias, sensor.bias, sensor.shape)


def _wait(task: Tables, name: str, state: RobotState, calls: TermCalls) -> jax.Array:
    """Return the seconds until a sensor's next sample. With no rate, there are none."""
    return calls.recall("sensor waits", name) - task.control_dt * bool(state.measured)


def _held(
    table: str, name: str, value: jax.Array, is_due: jax.Array, calls: TermCalls
) -> jax.Array:
    value = jnp.where(is_due, value, calls.recall(table, name))
    calls.keep(table, name, value)
    return value


def _late(
    task: Tables,
    name: str,
    value: jax.Array,
    episode_key: jax.Array,
    calls: TermCalls,
    is_first: bool,
) -> jax.Array:
    """Interpolate between past control steps. Frames are never blurred: their age is rounded."""
    least, most = np.add(task.randomisation.sensor_delay, task.sensors[name].latency)
    steps = math.ceil(most / task.control_dt - 1e-9)
    if not steps:
        return value
    past = jnp.stack([value] * steps) if is_first else calls.recall("sensor pasts", name)
    line = jnp.concatenate([value[None], past])
    calls.keep("sensor pasts", name, line[:-1])

    age = keys.uniform(keys.named(episode_key, "sensor delay"), least, most) / task.control_dt
    if value.ndim > 1 or task.sensors[name].hz:
        return line[jnp.round(age).astype(int)]
    weights = jnp.maximum(1 - jnp.abs(np.arange(len(line)) - age), 0)
    return (weights * line.T).T.sum(axis=0)


def _noisy(name: str, sensor: Sensor, value: jax.Array, key: jax.Array) -> jax.Array:
    if not callable(sensor.noise):
        return value + keys.uniform(key, -sensor.noise, sensor.noise, value.shape)
    fix = f"It is given (value, key), and returns an array of shape {value.shape}."
    with users_code(f"task.sensors.{name}.noise failed", fix):
        return jnp.asarray(sensor.noise(value, key), float).reshape(value.shape)
