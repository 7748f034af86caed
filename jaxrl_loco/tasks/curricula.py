"""The built-in ways to take a setting from its start to the config's own value."""

import math

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import Steps, built_in
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.mdp.terms import Progress


@built_in
def by_steps(p: Progress, after: Steps = 0, until: Steps = 1_000_000) -> jax.Array:
    """Move evenly, between those numbers of environment steps."""
    share = jnp.clip((p.steps - after) / max(until - after, 1), 0, 1)
    return p.start + share * (p.final - p.start)


@built_in
def by_success(
    p: Progress, metric: str, above: float = -math.inf, below: float = math.inf, rate: float = 0.02
) -> jax.Array:
    """Move `rate` of the way after each iteration whose metric is `above` or `below` a mark."""
    if metric not in p.metrics:
        raise InputError(f"A curriculum reads no known {metric!r}. {suggest(metric, p.metrics)}")
    succeeds = (above < p.metrics[metric]) & (p.metrics[metric] < below)
    value = p.value + succeeds * rate * (p.final - p.start)
    return jnp.clip(value, jnp.minimum(p.start, p.final), jnp.maximum(p.start, p.final))
