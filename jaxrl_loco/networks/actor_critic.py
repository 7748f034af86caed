"""The actor and the critics, from raw observation groups to a distribution or a value.

Each is called on a time-major sequence [T, ...], with the memory from before its first step and a
flag on each episode's first step. A `key` turns on dropout.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.networks.dense import Arithmetic
from jaxrl_loco.networks.distributions import Gaussian, Mixed, Policy, SquashedGaussian
from jaxrl_loco.networks.memory import Memory, memory_size
from jaxrl_loco.networks.normaliser import DeviceMean, Normaliser, Real
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.networks.spaces import Observation, Space
from jaxrl_loco.networks.torsos import Extras, Inputs, Torso

TAUGHT = "networks/taught"  # in a training observation: this robot is a concurrent teacher
AGENT = "agent_index"  # the one-hot group that tells a game's agents apart

_INPUT_LIMIT = 10.0  # standard deviations
_FORBIDDEN = -1e4  # a logit whose chance is exactly zero, and whose products stay finite
_LOG_STD_RANGE = (-5.0, 1.0)


class Weights(struct.PyTreeNode):
    """One network: what gradients train, and what statistics set."""

    params: Any
    inputs: Normaliser


class ActorOutput(NamedTuple):
    memory: Memory  # after the step
    policy: Policy
    extras: Extras


class _Network:
    """A torso over some observation groups. Vectors are joined and normalised."""

    def __init__(
        self,
        config: Networks,
        role: str,
        spaces: dict[str, Space],
        arithmetic: Arithmetic,
        **head: Any,
    ) -> None:
        self._config = config = config.reading(spaces)
        groups, convolutions, encoder, memory, sizes, blocks = (
            getattr(config, f"{role}_{part}")
            for part in ("inputs", "convolutions", "encoder", "memory", "sizes", "blocks")
        )
        if not groups:
            raise InputError(
                f"The {role} has nothing to read. Add an observation group that is not privileged, "
                f"or name some in networks.{role}_inputs."
            )
        for group in groups:
            if group not in spaces:
                raise InputError(
                    f"networks.{role}_inputs: the task has no observation group {group!r}. "
                    + suggest(group, spaces)
                )
        self.spaces = {group: spaces[group] for group in groups}
        if config.teams and (AGENT not in groups or spaces[AGENT].size != len(config.teams)):
            raise InputError(
                f"networks.teams needs a team for each agent of a game, and the {role} must read "
                f"the group {AGENT}. Give a PettingZoo task, or set networks.teams=()."
            )
        self._vectors = [group for group in groups if not spaces[group].image]
        self._vector_space = Space.concatenate([spaces[group] for group in self._vectors])
        self._torso = Torso(
            convolutions,
            encoder,
            config.cell,
            memory,
            sizes,
            blocks,
            config.activation,
            arithmetic,
            **head,
        )
        self.memory_size = memory_size(config.cell, memory)

    def first_memory(self, *batch: int) -> Memory:
        return jnp.zeros((*batch, self.memory_size))

    def adapt(
        self, weights: Weights, seen: Observation, device_mean: DeviceMean, real: Real = None
    ) -> Weights:
        """Take these observations into the input normaliser."""
        if not (self._config.normalise_observations and self._vectors):
            return weights
        return weights.replace(inputs=weights.inputs.update(self._join(seen), device_mean, real))

    def _init(self, key: jax.Array, action: jax.Array | None = None) -> Weights:
        blank = {group: jnp.zeros((1, *space.shape)) for group, space in self.spaces.items()}
        inputs = self._inputs(blank, jnp.ones(1, bool))._replace(action=action)
        memory = jnp.zeros(memory_size(self._torso.cell, self._torso.memory_sizes))
        variables = self._torso.init(key, memory, inputs)
        if others := set(variables) - {"params"}:
            raise InputError(
                f"An encoder keeps state in {others.pop()!r}, as BatchNorm does, and only "
                "parameters are kept. Use a layer without state, such as LayerNorm."
            )
        params = variables["params"]
        if teams := sorted(set(self._config.teams)):
            keys = zip(teams, jax.random.split(key, len(teams)), strict=True)
            params = {f"team_{x}": self._torso.init(k, memory, inputs)["params"] for x, k in keys}
        return Weights(params, Normaliser.create((self._vector_space.size,)))

    def _join(self, observation: Observation) -> jax.Array:
        return jnp.concatenate([observation[group] for group in self._vectors], axis=-1)

    def _inputs(self, observation: Observation, start: jax.Array) -> Inputs:
        vector = self._join(observation) if self._vectors else jnp.zeros((*start.shape, 0))
        images = {group: observation[group] for group in self.spaces if group not in self._vectors}
        images = {group: x / 255 if x.dtype == np.uint8 else x for group, x in images.items()}
        return Inputs(
            vector, images, start, agent=observation[AGENT] if self._config.teams else None
        )

    def _apply(
        self, weights: Weights, memory: Memory, inputs: Inputs, key: jax.Array | None
    ) -> tuple[Memory, jax.Array, Extras]:
        if self._config.normalise_observations:
            vector = jnp.clip(weights.inputs.normalise(inputs.vector), -_INPUT_LIMIT, _INPUT_LIMIT)
            inputs = inputs._replace(vector=vector)
        rngs = None if key is None else {"dropout": key}

        def apply(params: Any) -> Any:
            return self._torso.apply({"params": params}, memory, inputs, rngs=rngs)

        if inputs.agent is None:
            return apply(weights.params)
        return self._by_team(lambda team: apply(weights.params[f"team_{team}"]), inputs.agent)

    def _by_team(self, compute: Callable[[int], Any], agent: jax.Array) -> Any:
        """Compute every team's result for every row, and keep each row's own."""
        teams = np.array(self._config.teams)

        def own(team: int) -> Any:
            is_own = agent @ (teams == team).astype(np.float32)
            return jax.tree.map(lambda x: (x.T * is_own.T).T, compute(team))

        return jax.tree.map(lambda *parts: sum(parts), *map(own, np.unique(teams).tolist()))


class Actor(_Network):
    def __init__(
        self,
        config: Networks,
        spaces: dict[str, Space],
        actions: Space,
        arithmetic: Arithmetic = "plain",
    ) -> None:
        outputs = actions.size * (2 if config.varying_std else 1) + sum(actions.choices)
        # A small last layer starts the robot near its standing pose.
        head: dict[str, Any] = {"outputs": outputs, "output_gain": 0.01}
        if config.actor_estimates:
            if not (size := config.reading(spaces).actor_estimate_size):
                raise InputError(
                    f"networks.actor_estimates: there is no group {config.actor_estimates!r}. "
                    + suggest(config.actor_estimates, spaces)
                )
            head["estimator_sizes"] = (*config.actor_estimator, size)
        super().__init__(config, "actor", spaces, arithmetic, **head)
        self.actions = actions
        self._estimated = spaces.get(config.actor_estimates or "")
        if actions.mask and actions.mask not in self.spaces:
            raise InputError(
                f"The actor needs its mask. Add {actions.mask!r} to networks.actor_inputs."
            )
        self._mirrors = None
        if config.symmetric and actions.mirror:
            if not all(space.mirror for space in self.spaces.values()):
                raise InputError(
                    "networks.symmetric needs a mirror image of all that the actor reads. Give "
                    "each of its observation terms a `mirror`, or set networks.symmetric=False."
                )
            self._mirrors = self._vector_space.mirror or (lambda x: x), actions.mirror
            self.memory_size *= 2  # The mirror image has a memory of its own.

    def init(self, key: jax.Array) -> Weights:
        weights = self._init(key)
        teams = (max(self._config.teams) + 1,) if self._config.teams else ()
        log_std = jnp.full(
            (*teams, self.actions.size), np.log(self._config.initial_std), jnp.float32
        )
        return weights.replace(params={**weights.params, "log_std": log_std})

    def __call__(
        self,
        weights: Weights,
        memory: Memory,
        observation: Observation,
        start: jax.Array,
        key: jax.Array | None = None,
    ) -> ActorOutput:
        inputs = self._inputs(observation, start)
        if self._mirrors is None:
            memories, y, extras = self._apply(
                weights, memory, self._taught(inputs, observation), key
            )
            mean, log_std, logits = self._parts(weights, y, inputs.agent)
            if self.actions.mask:  # With nothing allowed, the policy is even and has no gradient.
                allowed = observation[self.actions.mask][..., : logits.shape[-1]]
                logits = jnp.where(allowed > 0.5, logits, _FORBIDDEN)
            return ActorOutput(memories, self._policy(mean, log_std, logits), extras)

        mirror_input, mirror_action = self._mirrors
        sides = jnp.stack([inputs.vector, mirror_input(inputs.vector)], axis=1)
        images = {
            group: jnp.stack([x, self.spaces[group].mirror(x[..., ::-1, :])], axis=1)  # type: ignore[misc]
            for group, x in inputs.images.items()
        }
        inputs = self._taught(Inputs(sides, images, jnp.stack([start, start], axis=1)), observation)
        memories, y, extras = self._apply(weights, jnp.stack(jnp.split(memory, 2, -1)), inputs, key)
        (mean, log_std, _), (other_mean, other_log_std, _) = (
            self._parts(weights, y[:, side]) for side in (0, 1)
        )
        policy = self._policy(
            (mean + mirror_action(other_mean)) / 2,
            (log_std + other_log_std[..., mirror_action.sources]) / 2,
        )
        memories = jnp.concatenate(jnp.unstack(memories, axis=1), axis=-1)
        return ActorOutput(memories, policy, jax.tree.map(lambda x: x[:, 0], extras))

    def step(
        self, weights: Weights, memory: Memory, observation: Observation, start: jax.Array
    ) -> ActorOutput:
        """A sequence of one, with no axis for time."""
        sequence = jax.tree.map(lambda x: jnp.asarray(x)[None], (observation, start))
        return jax.tree.map(lambda x: x[0], self(weights, memory, *sequence))

    def _taught(self, inputs: Inputs, observation: Observation) -> Inputs:
        """Give any concurrent teachers the truth that the others must estimate."""
        if TAUGHT not in observation:
            return inputs
        group = self._config.actor_estimates
        assert group and self._estimated
        truth, is_taught = observation[group], observation[TAUGHT][..., None]
        if self._mirrors is None:
            return inputs._replace(truth=truth, is_taught=is_taught)
        if self._estimated.mirror is None:
            raise InputError(
                f"A symmetric teacher needs a mirror image of the group {group!r}. Give each of "
                "its terms a `mirror`, or set networks.symmetric=False."
            )
        sides = jnp.stack([truth, self._estimated.mirror(truth)], axis=1)
        return inputs._replace(truth=sides, is_taught=is_taught[:, None])

    def _parts(
        self, weights: Weights, y: jax.Array, agent: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The floats' mean and log deviation, and all the choices' logits."""
        size = self.actions.size
        log_std = weights.params["log_std"]
        if agent is not None:
            log_std = agent @ log_std[np.array(self._config.teams)]
        if not self._config.varying_std:
            return y[..., :size], log_std, y[..., size:]
        log_std = jnp.clip(log_std + y[..., size : 2 * size], *_LOG_STD_RANGE)
        return y[..., :size], log_std, y[..., 2 * size :]

    def _policy(self, mean: jax.Array, log_std: jax.Array, logits: Any = None) -> Policy:
        floats = Gaussian(mean, jnp.broadcast_to(log_std, mean.shape))
        if self._config.distribution == "tanh":
            floats = SquashedGaussian(floats.mean, floats.log_std, self._config.tanh_limit)
        if not self.actions.choices:
            return floats
        each = jnp.split(logits, np.cumsum(self.actions.choices)[:-1], axis=-1)
        return Mixed(floats, tuple(map(jax.nn.log_softmax, each)))


class Critic(_Network):
    """Predicts the value in the units of a `Normaliser` of returns, which the learner keeps."""

    def __init__(
        self, config: Networks, spaces: dict[str, Space], arithmetic: Arithmetic = "plain"
    ) -> None:
        super().__init__(config, "critic", spaces, arithmetic, outputs=1, output_gain=0.1)

    def init(self, key: jax.Array) -> Weights:
        return self._init(key)

    def __call__(
        self,
        weights: Weights,
        memory: Memory,
        observation: Observation,
        start: jax.Array,
        key: jax.Array | None = None,
    ) -> tuple[Memory, jax.Array, Extras]:
        memories, y, extras = self._apply(weights, memory, self._inputs(observation, start), key)
        return memories, y[..., 0], extras

    def adapt_returns(
        self, returns: Normaliser, targets: jax.Array, device_mean: DeviceMean, real: Real
    ) -> Normaliser:
        if not self._config.normalise_values:
            return returns
        return returns.update(targets, device_mean, real)


class TwinCritics(_Network):
    """Twin Q-networks, with layer norm. They take one batch axis, or with `start` a sequence."""

    def __init__(
        self,
        config: Networks,
        spaces: dict[str, Space],
        actions: Space,
        outputs: int,
        arithmetic: Arithmetic = "plain",
    ) -> None:
        head = {"outputs": outputs, "output_gain": 0.1, "layer_norm": True}
        super().__init__(config, "critic", spaces, arithmetic, **head)
        self._actions = actions

    def init(self, key: jax.Array) -> Weights:
        action = jnp.zeros((1, self._actions.size))
        first, second = (self._init(key, action) for key in jax.random.split(key))
        return first.replace(params=(first.params, second.params))

    def __call__(
        self,
        weights: Weights,
        observation: Observation,
        action: jax.Array,
        key: jax.Array | None = None,
        start: jax.Array | None = None,
    ) -> jax.Array:
        """[2, ..., outputs], from an empty memory."""
        start = jnp.zeros(len(action), bool) if start is None else start
        inputs = self._inputs(observation, start)._replace(action=action)
        memory = self.first_memory(*start.shape[1:])
        keys = (None, None) if key is None else jax.random.split(key)
        outputs = [
            self._apply(weights.replace(params=params), memory, inputs, key)[1]
            for params, key in zip(weights.params, keys, strict=True)
        ]
        return jnp.stack(outputs)
