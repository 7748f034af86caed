"""Calling terms, each with its own state and its own random stream."""

import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.own_code import function_name
from jaxrl_loco.errors import InputError, users_code
from jaxrl_loco.tasks.robot.terms import Term

# By table and by name: each term's state, less its initial one, so that all zeros is the start.
TermStates = dict[str, dict[str, jax.Array]]


class TermCalls:
    """Calls terms for one robot at one step, and gathers their next states."""

    def __init__(self, states: TermStates, key: jax.Array | None = None) -> None:
        self.states = {table: dict(entries) for table, entries in states.items()}
        self._key = key

    def key(self, purpose: str) -> jax.Array:
        """By name, so that a new term leaves the others' numbers as they were."""
        if self._key is None:
            raise InputError(f"{purpose} cannot have a `key`, since it must be repeatable.")
        return jax.random.fold_in(self._key, zlib.crc32(purpose.encode()))

    def call(self, table: str, name: str, term: Term, view: object, *inputs: jax.Array) -> Any:
        given: dict[str, Any] = dict(term.params)
        if term.takes("key"):
            given["key"] = self.key(f"task.{table}.{name}")
        initial = np.asarray(term.initial_state, np.float32)
        if term.takes("state"):
            given["state"] = jnp.add(initial, self.states.get(table, {}).get(name, 0.0))

        what = f"The term {function_name(term.function)} failed on a {type(view).__name__}"
        known = [field for field, x in vars(view).items() if x is not None and field[0] != "_"]
        fields = ", ".join(known)
        fix = f"Write it with jax.numpy, and jnp.where for an if, from these fields: {fields}."
        with users_code(what, fix):
            result = term.function(view, *inputs, **given)
            if not term.takes("state"):
                return result
            if not (isinstance(result, tuple) and len(result) == 2):
                raise InputError(f"task.{table}.{name} has a `state`. Return (value, next_state).")
            self.states.setdefault(table, {})[name] = jnp.asarray(result[1], float) - initial
            return result[0]

    def array(self, table: str, name: str, term: Term, view: object, *inputs: Any) -> jax.Array:
        result = self.call(table, name, term, view, *inputs)
        with users_code(f"task.{table}.{name} gave a {type(result).__name__}", "Return numbers."):
            return jnp.asarray(result, jnp.float32)

    def number(self, table: str, name: str, term: Term, view: object) -> jax.Array:
        value = self.array(table, name, term, view)
        if value.shape != ():
            raise InputError(
                f"task.{table}.{name} gives an array of shape {value.shape}. "
                "Reduce it to one number, with .sum() or .any()."
            )
        return value
