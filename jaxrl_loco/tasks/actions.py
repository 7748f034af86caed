"""The built-in ways to turn a share of the action into joint targets."""

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.terms import Numbers
from jaxrl_loco.mdp.views import Senses


@built_in
def position(s: Senses, action: jax.Array, scale: Numbers = 0.3) -> jax.Array:
    """An offset from the neutral pose."""
    return s.neutral[s.acting] + jnp.asarray(scale) * action


@built_in
def relative(s: Senses, action: jax.Array, scale: Numbers = 0.1) -> jax.Array:
    """An offset from the measured joint positions."""
    return s.joint_pos[s.acting] + jnp.asarray(scale) * action


@built_in
def neutral(s: Senses, action: jax.Array) -> jax.Array:
    """The neutral pose, for joints that the policy is to leave alone. Give it a `size` of 0."""
    return s.neutral[s.acting]
