"""Noticing that a user's own function is no longer the one that a run was trained with."""

import dataclasses
from collections.abc import Collection

import jax
import jax.numpy as jnp
from chex import ArrayTree

from jaxrl_loco.config.own_code import AbsentFunction, is_own, lacks_code, own_functions
from jaxrl_loco.core.env import Env
from jaxrl_loco.core.pipeline import Pipeline
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runtime.probing import Fingerprint, fingerprint, made_up, on_probes

# As config.json keeps them, by path.
Fingerprints = dict[str, list[float]]

_ENCODER = "networks.actor_encoder"
_CONTROLLER = "task"  # all of it that an export has


def take_fingerprints(config: Config, env: Env) -> Fingerprints:
    return {path: x.sums.tolist() for path, x in _of(config, env).items()}


def edited_functions(config: Config, stored: Fingerprints) -> list[str]:
    """Return the paths of the functions that are given, but that now give something else."""
    if not stored or lacks_code(task := config.task.without_absent_terms()):
        return []
    networks = config.networks
    has_inputs = task.term_signature().keys() == config.task.term_signature().keys()
    if not has_inputs or isinstance(networks.actor_encoder, AbsentFunction):
        networks = dataclasses.replace(networks, actor_encoder=None)
    physics = config.physics.on_mujoco()
    config = dataclasses.replace(config, task=task, networks=networks, physics=physics)
    now = _of(config, config.build_env(), with_controller=has_inputs and _CONTROLLER in stored)
    edited = [path for path, sums in stored.items() if path in now and not now[path].matches(sums)]
    has_cause = any(path.startswith("task.observations.") for path in edited)
    return [path for path in edited if not (path == _CONTROLLER and has_cause)]


def refuse_edited_inputs(edited: list[str], groups: Collection[str]) -> None:
    """Refuse edits to the controller, or to what a network sees of these observation groups."""
    seen = (f"task.observations.{x}." for x in groups)
    inputs = (_ENCODER, "task.command_parts.", "task.sensors.", *seen)
    for path in edited:
        if path == _CONTROLLER:
            raise InputError(
                "Your task's actions, clock or methods give another controller than the run was "
                "trained with. Undo the edit, or train a new run, perhaps with --checkpoint."
            )
        if path.startswith(inputs):
            raise InputError(
                f"Your function at {path} gives other numbers than when the run was trained, so "
                "the policy would misread it. Undo the edit, or train a new run, perhaps from "
                "this one with --checkpoint."
            )


def _of(config: Config, env: Env, with_controller: bool = True) -> dict[str, Fingerprint]:
    task = config.task
    has_code = is_own(type(task)) or (isinstance(env, RobotEnv) and bool(own_functions(task)))
    found = env.fingerprints() if has_code else {}
    if config.networks.actor_encoder:
        found[_ENCODER] = _of_encoder(config.networks, env)
    if has_code and with_controller:
        spaces = env.observation_spaces
        groups = [
            x for x in config.networks.reading(spaces).actor_inputs if not spaces[x].privileged
        ]
        found[_CONTROLLER] = _of_pipeline(task.controller_pipeline(config.robot, groups))
    return found


def _of_pipeline(pipeline: Pipeline) -> Fingerprint:
    """Take two steps from made-up states, so that an edit to anything on the way shows."""

    def steps(given: dict) -> ArrayTree:
        state, results = given["state"], []
        for signals in (given["signals"], given["next_signals"]):
            state, observation = pipeline.from_signals(state, signals)
            state, output = pipeline.to_output(state, given["action"], signals)
            results.append((observation, output))
        return results

    signals = {name: jnp.zeros(shape) for name, shape in pipeline.signal_shapes.items()}
    like = {"state": pipeline.initial_state(), "signals": signals, "next_signals": signals}
    return fingerprint(
        on_probes(steps, made_up(like | {"action": jnp.zeros(pipeline.action_space.shape)}, {}, {}))
    )


def _of_encoder(networks: Networks, env: Env) -> Fingerprint:
    """Probe it through the whole actor, with small made-up weights."""
    actor = Actor(networks, env.observation_spaces, env.action_space)
    shapes = jax.eval_shape(lambda: actor.init(jax.random.PRNGKey(0)))
    blank = jax.tree.map(lambda x: jnp.ones(x.shape), shapes)
    params = jax.tree.map(lambda x: 10 * x[0], made_up(shapes.params, {}, {}))
    weights = blank.replace(params=params)

    def action(observation: dict[str, jax.Array]) -> object:
        return actor.step(weights, actor.first_memory(), observation, jnp.array(False)).policy

    seen = {group: jnp.zeros(space.shape) for group, space in actor.spaces.items()}
    return fingerprint(on_probes(action, made_up(seen, {}, {})))
