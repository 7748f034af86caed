"""Drawing a task's command parts, and turning them into signals."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp

from jaxrl_loco.config.own_code import function_name
from jaxrl_loco.tasks.robot.calls import TermCalls
from jaxrl_loco.tasks.robot.state import Part
from jaxrl_loco.tasks.robot.terms import CommandPart
from jaxrl_loco.tasks.robot.views import Situation

_TABLE = "command_parts"


def first_parts(
    table: dict[str, CommandPart], chosen: Mapping[str, jax.Array], s: Situation, calls: TermCalls
) -> dict[str, Part]:
    drawn = {name: _draw(name, term, calls) for name, term in table.items()} | dict(chosen)
    return {name: _part(name, term, drawn[name], s, calls) for name, term in table.items()}


def parts_now(
    table: dict[str, CommandPart], parts: dict[str, Part], s: Situation, calls: TermCalls
) -> dict[str, Part]:
    """The same draws, as seen from this situation."""
    return {name: _part(name, term, parts[name].drawn, s, calls) for name, term in table.items()}


def redrawn(
    table: dict[str, CommandPart], parts: dict[str, Part], dt: float, calls: TermCalls
) -> dict[str, Part]:
    """Some, by chance. Their signals are out of date until `parts_now`."""
    parts = dict(parts)
    for name, term in table.items():
        if term.hold_seconds is not None:
            changes = jax.random.uniform(calls.key(f"when {name}")) < dt / term.hold_seconds
            drawn = jnp.where(changes, _draw(name, term, calls), parts[name].drawn)
            parts[name] = parts[name].replace(drawn=drawn)
    return parts


def describe_parts(table: dict[str, CommandPart]) -> list[str]:
    lines = []
    for name, part in table.items():
        params = "".join(f", with {key}={x}" for key, x in part.params.items())
        lines.append(
            f"The signal {name} is {function_name(part.function)}, of a value that was drawn from "
            f"{part.low} to {part.high}{params}."
        )
    return lines


def _draw(name: str, term: CommandPart, calls: TermCalls) -> jax.Array:
    low, high = (jnp.asarray(x, float).ravel() for x in (term.low, term.high))
    return low + (high - low) * jax.random.uniform(calls.key(f"draw {name}"), low.shape)


def _part(name: str, term: CommandPart, drawn: jax.Array, s: Situation, calls: TermCalls) -> Part:
    """Its function sees no parts, so that it is the same function at a reset and after a step."""
    signal = calls.array(_TABLE, name, term, s.replace(command_parts={}), drawn)
    return Part(drawn, signal.ravel())
