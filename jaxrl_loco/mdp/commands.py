"""Drawing a task's command parts, and turning the draws into signals."""

import jax
import jax.numpy as jnp

from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.calls import TermCalls
from jaxrl_loco.mdp.tables import Tables
from jaxrl_loco.mdp.views import Situation, with_commands


def draw_commands(task: Tables, calls: TermCalls) -> dict[str, jax.Array]:
    return {
        name: keys.uniform(calls.key(f"draw {name}"), _vector(part.low), _vector(part.high))
        for name, part in task.command_parts.items()
    }


def resample_commands(
    task: Tables, draws: dict[str, jax.Array], calls: TermCalls
) -> dict[str, jax.Array]:
    """Draw again those parts whose time has come."""
    draws, new = dict(draws), draw_commands(task, calls)
    for name, part in task.command_parts.items():
        if part.hold_seconds is not None:
            is_due = calls.is_due(f"command {name}", part.hold_seconds, task.control_dt)
            draws[name] = jnp.where(is_due, new[name], draws[name])
    return draws


def command_signals(
    task: Tables, draws: dict[str, jax.Array], s: Situation, calls: TermCalls
) -> dict[str, jax.Array]:
    """Each part's function sees the signals of those before it in the table."""
    signals: dict[str, jax.Array] = {}
    for name, part in task.command_parts.items():
        view = with_commands(s, signals)
        signals[name] = calls.array("command_parts", name, part, view, draws[name]).ravel()
    return signals


def _vector(x: object) -> jax.Array:
    return jnp.asarray(x, float).ravel()
