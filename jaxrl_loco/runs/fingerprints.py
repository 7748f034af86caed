"""Noticing that a user's own function is no longer the one that a run was trained with."""

import dataclasses
from collections.abc import Collection

import jax
import jax.numpy as jnp

from jaxrl_loco.config.own_code import AbsentFunction, lacks_code, own_functions
from jaxrl_loco.envs.env import Env
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runtime.probing import Fingerprint, fingerprint, made_up, on_probes

# As config.json keeps them, by path.
Fingerprints = dict[str, list[float]]

_ENCODER = "networks.actor_encoder"


def take_fingerprints(config: Config, env: Env) -> Fingerprints:
    return {path: x.sums.tolist() for path, x in _of(config, env).items()}


def edited_functions(config: Config, stored: Fingerprints) -> list[str]:
    """The paths of the terms, and of any encoder, that are given but now give something else."""
    if not stored or lacks_code(task := config.task.without_absent_terms()):
        return []
    networks = config.networks
    has_inputs = task.term_signature().keys() == config.task.term_signature().keys()
    if not has_inputs or isinstance(networks.actor_encoder, AbsentFunction):
        networks = dataclasses.replace(networks, actor_encoder=None)
    native = dataclasses.replace(config.physics, backend="native")
    config = dataclasses.replace(config, task=task, networks=networks, physics=native)
    now = _of(config, config.build_env())
    return [path for path, sums in stored.items() if path in now and not now[path].matches(sums)]


def refuse_edited_inputs(edited: list[str], groups: Collection[str]) -> None:
    """Of the functions through which a network sees these observation groups."""
    inputs = (_ENCODER, "task.command_parts.", *(f"task.observations.{x}." for x in groups))
    for path in edited:
        if path.startswith(inputs):
            raise InputError(
                f"Your function at {path} gives other numbers than when the run was trained, so "
                "the policy would misread it. Undo the edit, or train a new run, perhaps from "
                "this one with --checkpoint."
            )


def _of(config: Config, env: Env) -> dict[str, Fingerprint]:
    found = env.fingerprints() if own_functions(config.task) else {}
    if config.networks.actor_encoder:
        found[_ENCODER] = _of_encoder(config.networks, env)
    return found


def _of_encoder(networks: Networks, env: Env) -> Fingerprint:
    """Through the whole actor, with small made-up weights."""
    actor = Actor(networks, env.observation_spaces, env.action_space)
    shapes = jax.eval_shape(lambda: actor.init(jax.random.PRNGKey(0)))
    blank = jax.tree.map(lambda x: jnp.ones(x.shape), shapes)
    params = jax.tree.map(lambda x: 10 * x[0], made_up(shapes.params, {}, {}))
    weights = blank.replace(params=params)

    def action(observation: dict[str, jax.Array]) -> object:
        return actor.step(weights, actor.first_memory(), observation, jnp.array(False)).policy

    seen = {group: jnp.zeros(space.shape) for group, space in actor.spaces.items()}
    return fingerprint(on_probes(action, made_up(seen, {}, {})))
