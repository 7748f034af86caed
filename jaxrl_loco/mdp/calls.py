"""Calling terms, each with its own state and its own random stream."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.own_code import function_name
from jaxrl_loco.errors import InputError, users_code
from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.terms import Interval, Term

# By table and by name: each term's state, less its initial one, so that all zeros is the start.
TermStates = dict[str, dict[str, jax.Array]]


class TermCalls:
    """Calls terms for one robot at one step, and gathers their next states."""

    def __init__(self, states: TermStates, key: jax.Array | None = None) -> None:
        self.states = {table: dict(entries) for table, entries in states.items()}
        self._key = key

    def fork(self) -> "TermCalls":
        """Make calls with the same random streams, whose next states are thrown away."""
        return TermCalls(self.states, self._key)

    def key(self, purpose: str) -> jax.Array:
        if self._key is None:
            raise InputError(f"{purpose} cannot have a `key`, since it must be repeatable.")
        return keys.named(self._key, purpose)

    def recall(self, table: str, name: str) -> jax.Array:
        return self.states.get(table, {}).get(name, jnp.zeros(()))

    def keep(self, table: str, name: str, state: jax.Array) -> None:
        self.states.setdefault(table, {})[name] = state

    def call(
        self, table: str, name: str, term: Term, view: object, *inputs: jax.Array, **more: jax.Array
    ) -> Any:
        given: dict[str, object] = {"is_due": jnp.array(True)} if term.takes("is_due") else {}
        given |= term.params | more
        if term.takes("key"):
            given["key"] = self.key(f"task.{table}.{name}")
        initial = np.asarray(term.initial_state, np.float32)
        if term.takes("state"):
            given["state"] = initial + self.recall(table, name)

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
            self.keep(table, name, jnp.asarray(result[1], float) - initial)
            return result[0]

    def array(
        self, table: str, name: str, term: Term, view: object, *inputs: jax.Array, **more: jax.Array
    ) -> jax.Array:
        result = self.call(table, name, term, view, *inputs, **more)
        with users_code(f"task.{table}.{name} gave a {type(result).__name__}", "Return numbers."):
            return jnp.asarray(result, jnp.float32)

    def shaped(
        self,
        shape: tuple[int, ...],
        table: str,
        name: str,
        term: Term,
        view: object,
        *inputs: jax.Array,
        **more: jax.Array,
    ) -> jax.Array:
        """Call a term that must give this shape. One number may stand for a vector of one."""
        value = self.array(table, name, term, view, *inputs, **more)
        if value.shape != shape and (value.shape, shape) != ((), (1,)):
            fix = f"Give {shape}." if shape else "Reduce it to one number, with .sum() or .any()."
            raise InputError(f"task.{table}.{name} gives an array of shape {value.shape}. {fix}")
        return value.reshape(shape)

    def is_due(self, name: str, interval: Interval, dt: float) -> jax.Array:
        """Whether something that recurs happens on this step.

        One number is the mean interval of a Poisson process, and a pair bounds a uniform one.
        """
        key = self.key(f"when {name}")
        seconds = jnp.asarray(interval)
        if not seconds.ndim:
            return jax.random.uniform(key) < dt / seconds
        left = self.recall("timers", name)
        left = jnp.where(left > 0, left, keys.uniform(key, seconds[0], seconds[1])) - dt
        self.keep("timers", name, jnp.where(left < dt / 2, 0, left))
        return left < dt / 2
