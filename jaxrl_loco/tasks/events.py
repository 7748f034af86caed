"""The built-in things that happen to a robot during an episode."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.terms import Intervention
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.rotations import rotate

# Dry friction fades below these speeds, or it would chatter from one control step to the next.
_SLIDING = 0.05  # m/s
_TWISTING = 0.25  # rad/s


@built_in
def push(s: Situation, key: jax.Array, force: float = 50.0) -> Intervention:
    """A level force on the base, in any direction, of up to `force` N."""
    return Intervention(force=force * _level_vector(key))


@built_in
def shove(s: Situation, key: jax.Array, speed: float = 0.5) -> Intervention:
    """Adds up to `speed` m/s either way along the world's x, and along its y."""
    return Intervention(kick=jnp.append(speed * jax.random.uniform(key, (2,), minval=-1), 0))


@built_in
def kick(
    s: Situation,
    key: jax.Array,
    speed: float = 1.0,
    spin: float = 0.0,
    least_share: float = 0.0,
    rough_scale: float = 1.0,
) -> Intervention:
    """Adds a level velocity of `least_share` to 1 times `speed` m/s, and up to `spin` rad/s.

    Off flat ground, the speed is multiplied by `rough_scale`.
    """
    keys = jax.random.split(key)
    scale = 1 if s.roughness is None else jnp.where(s.roughness > 0, rough_scale, 1)
    added = speed * scale * _level_vector(keys[0], least_share)
    turning = spin * jax.random.uniform(keys[1], (3,), minval=-1)
    return Intervention(kick=added, gyro=s.gyro + turning)


@built_in
def drag(
    s: Situation,
    state: jax.Array,
    key: jax.Array,
    force: float = 10.0,
    torque: float = 4.0,
    fade_speed: float = 0.7,
) -> tuple[Intervention, jax.Array]:
    """Dry friction on the base, of up to `force` N and `torque` N m, drawn once an episode.

    It stands in for feet that resist rolling and twisting, which pyramidal cones leave out.
    That slows a creep but not a run, so the force is down to 1/e at `fade_speed` m/s.
    """
    shares = jnp.where(state > 0, state, jax.random.uniform(key, (2,)))
    level = rotate(s.base_quat, s.base_vel).at[2].set(0)
    speed = jnp.linalg.norm(level)
    along = level / jnp.hypot(speed, _SLIDING) * jnp.exp(-jnp.square(speed / fade_speed))
    about = jnp.zeros(3).at[2].set(jnp.tanh(s.gyro[2] / _TWISTING))
    change = Intervention(force=-shares[0] * force * along, torque=-shares[1] * torque * about)
    return change, shares


def _level_vector(key: jax.Array, least: float = 0.0) -> jax.Array:
    size, turns = jax.random.uniform(key, (2,))
    angle = 2 * jnp.pi * turns
    return (least + (1 - least) * size) * jnp.array([jnp.cos(angle), jnp.sin(angle), 0])
