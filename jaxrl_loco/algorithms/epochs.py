"""Learning from a rollout in shuffled minibatches of sequences, as PPO and distillation do."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import optax

from jaxrl_loco.algorithms.algorithm import Algorithm
from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.core.learner import Metrics
from jaxrl_loco.errors import InputError, users_code
from jaxrl_loco.networks.normaliser import Real, real_mean
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.networks.torsos import ESTIMATE, Extras

_HUBER = 0.1

State = TypeVar("State")


@settings
class OnPolicy(Algorithm):
    epochs: int = setting(4, "Learning epochs per iteration.", at_least=1, at_most=1000)
    minibatches: int = setting(4, "Minibatches per epoch.", at_least=1)
    sequence_length: int | None = setting(
        None, "Truncated BPTT length, steps; None is the whole rollout.", at_least=1
    )
    auxiliary_loss: Callable[..., Any] | None = setting(
        None, "Custom per-step loss of (extras, kept_extras, observation)."
    )

    def learns_from_sequences(self, networks: Networks) -> bool:
        return networks.is_recurrent

    def steps_in_sequence(self, networks: Networks) -> int:
        if not self.learns_from_sequences(networks):
            return 1
        return self.sequence_length or self.rollout_steps

    def ignored(self, networks: Networks) -> Ignored:
        if self.learns_from_sequences(networks):
            return {}
        return {"algorithm.sequence_length": "no network has a memory, and no loss needs sequences"}

    def resized(self, rollout: float, minibatches: int) -> Self:
        shortened = self if self.sequence_length else super().resized(rollout, minibatches)
        return dataclasses.replace(shortened, minibatches=minibatches * self.minibatches)

    def check_fit(self, networks: Networks, envs: int, devices: int) -> None:
        steps = self.rollout_steps
        length = self.steps_in_sequence(networks)
        if steps % length:
            raise InputError(
                f"algorithm.rollout_steps ({steps}) must be a multiple of "
                f"algorithm.sequence_length ({length}). Change one of them."
            )
        if (count := envs * steps // length) % self.minibatches:
            raise InputError(
                f"A device's batch of {count}{' sequences' * (length > 1)} ({envs} of num_envs, "
                f"for {steps} algorithm.rollout_steps) does not divide into {self.minibatches} "
                "algorithm.minibatches. Change one of the three."
            )

    def auxiliary(
        self, networks: Networks, extras: Extras, kept: Extras, observation: Observation, real: Real
    ) -> Metrics:
        """Return the estimator's loss and the user's own, by their tags, if there are such."""
        losses = {}
        if networks.actor_estimates:
            # Nearly an absolute error, so that the moments after a push do not drown the rest.
            truth = observation[networks.actor_estimates].reshape(extras[ESTIMATE].shape)
            errors = optax.huber_loss(extras[ESTIMATE], truth, delta=_HUBER) / _HUBER
            losses["loss/estimate"] = real_mean(errors.mean(axis=-1), real)
        if self.auxiliary_loss is None:
            return losses
        fix = "It is given (extras, kept_extras, observation), each a dict of arrays [T, N, ...]."
        with users_code("algorithm.auxiliary_loss failed", fix):
            loss = jnp.asarray(self.auxiliary_loss(extras, kept, observation))
        steps = next(iter(observation.values())).shape[:2]
        if loss.shape != steps:
            raise InputError(
                f"algorithm.auxiliary_loss gave shape {loss.shape}. Give one number for each "
                f"step, {steps}, by summing over the last axis alone."
            )
        return losses | {"loss/auxiliary": real_mean(loss, real)}

    def run_epochs(
        self,
        networks: Networks,
        descend: Callable[[State, Any, jax.Array], tuple[State, Metrics]],
        state: State,
        batch: Any,
        key: jax.Array,
        after_epoch: Callable[[State, Metrics], State] = lambda state, _: state,
    ) -> tuple[State, Metrics]:
        """Cut a batch [T, B, ...] into sequences, and descend on minibatches [L, N, ...] of them.

        The metrics are [epochs, minibatches].
        """
        length = self.steps_in_sequence(networks)

        def cut(x: jax.Array) -> jax.Array:
            steps, envs, *rest = x.shape
            pieces = x.reshape(steps // length, length, envs, *rest).swapaxes(0, 1)
            return pieces.reshape(length, steps // length * envs, *rest)

        sequences = jax.tree.map(cut, batch)

        def take(state: State, drawn: tuple[jax.Array, jax.Array]) -> tuple[State, Metrics]:
            return descend(state, jax.tree.map(lambda x: x[:, drawn[0]], sequences), drawn[1])

        def epoch(state: State, drawn: tuple[jax.Array, jax.Array]) -> tuple[State, Metrics]:
            state, metrics = jax.lax.scan(take, state, drawn)
            return after_epoch(state, metrics), metrics

        # One sort shuffles. `jax.random.permutation` takes several, to break the rarest of ties.
        count = jax.tree.leaves(sequences)[0].shape[1]
        shape = (self.epochs, self.minibatches)
        orders = jnp.argsort(jax.random.bits(key, (self.epochs, count))).reshape(*shape, -1)
        dropout_keys = jax.random.split(jax.random.fold_in(key, 1), shape)
        return jax.lax.scan(epoch, state, (orders, dropout_keys))
