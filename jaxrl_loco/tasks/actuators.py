"""The built-in motor models. Each gives the torques of its joints, on one physics step."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.terms import Numbers
from jaxrl_loco.mdp.views import Motors


@built_in
def pd(m: Motors) -> jax.Array:
    return m.kp * (m.target - m.joint_pos) - m.kd * m.joint_vel


@built_in
def torque(m: Motors) -> jax.Array:
    """Direct torque control: these joints' targets are in N m, and zero is neutral."""
    return m.target


@built_in
def speed_curve(m: Motors, top_speed: Numbers, corner_share: float = 0.5) -> jax.Array:
    """Cut the torque down evenly, from `corner_share` of `top_speed` to nothing at all of it.

    Cutting is not enough, since one step at full torque can take a light link past its top speed.
    It cannot get there if its slope against speed, which is implicit, is torque / headroom.
    """
    top = jnp.asarray(top_speed)
    speed, wanted = stop_gradient((m.joint_vel, m.torque))
    limit = jnp.where(wanted > 0, m.torque_limits[:, 1], -m.torque_limits[:, 0])
    headroom = top - jnp.sign(wanted) * speed
    available = limit * jnp.clip(headroom / jnp.maximum((1 - corner_share) * top, 1e-6), 0, 1)
    given = jnp.clip(wanted, -available, available)

    needed = jnp.abs(given) / jnp.maximum(headroom, 1e-6)
    is_uncut = given == wanted
    slope = jnp.maximum(needed - is_uncut * m.kd, 0)
    return jnp.where(is_uncut, m.torque, given) - slope * (m.joint_vel - speed)


@built_in
def backlash(m: Motors, key: jax.Array, gap: float = 0.02, least_share: float = 1.0) -> jax.Array:
    """PD through a gear with play: `least_share` to 1 times `gap` rad, for each joint and episode.

    The motor follows its target freely, and drives the joint only past either end of the play.
    """
    play = gap / 2 * keys.uniform(key, least_share, 1.0, m.target.shape)
    error = m.target - m.joint_pos
    return (jnp.abs(error) > play) * (m.kp * (error - jnp.sign(error) * play) - m.kd * m.joint_vel)


@built_in
def network(
    m: Motors, state: jax.Array, weights: tuple[float, ...], sizes: tuple[float, ...]
) -> tuple[jax.Array, jax.Array]:
    """An actuator net (Hwangbo et al., 2019): one softsign MLP, which every joint shares.

    It reads the position error and the speed on this physics step, and then on earlier ones.
    `sizes` go from that input to the one output. `weights` has each layer's kernel [in, out], by
    rows, and then its bias.
    """
    widths = [int(size) for size in sizes]
    earlier = jnp.broadcast_to(state, (len(m.target), widths[0] - 2))
    x = history = jnp.column_stack([m.target - m.joint_pos, m.joint_vel, earlier])
    rest = np.array(weights, np.float32)
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        kernel, bias, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
        x = (jax.nn.soft_sign(x) if layer else x) @ kernel.reshape(inputs, outputs) + bias
    if len(rest):
        raise ValueError(f"{len(rest)} of the weights are left over from those sizes")
    return x[:, 0], history[:, :-2]
