"""A whole iteration beside its limit: the bare physics, plus a bare, cache-sized gradient.

python -m benchmarks.limit [--config ppo_go1] [--config.a.b=VALUE ...]
"""

import argparse
import functools
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from mujoco.batch import Batch

import jaxrl_loco
from benchmarks.report import print_table
from jaxrl_loco.config.overrides import split_overrides
from jaxrl_loco.networks.activations import ACTIVATIONS
from jaxrl_loco.physics.engines import native
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.runs.config import resolve
from jaxrl_loco.runtime import devices
from jaxrl_loco.runtime.machine import usable_cores
from jaxrl_loco.training.building import Trainer

WARM_UP, ROUNDS, STRETCH = 30, 12, 5  # iterations; samples; iterations timed in a sample
CHUNKS, CHUNK_ROWS = 8, 256  # the bare gradient's inputs, which it takes in turn

Layers = list[tuple[Any, Any]]  # each one's kernel and bias


def bare_physics(config: jaxrl_loco.Config, episodes: Any, actions: Any) -> Callable[[], Any]:
    """Replay a rollout's actions [T, B, A] on its robots, with nothing around the engine."""
    task = config.robot_task()
    inertials = episodes.env_params.inertials
    env = task.make_env(config.robot, config.physics)
    robots = episodes.state
    simulator = Simulator(env.scene, config.physics)
    act = jax.vmap(env.pipeline.act)
    _, held = jax.lax.scan(lambda w, a: act(w, a, robots.signals), robots.pipeline, actions)
    substeps = round(task.control_dt / config.physics.timestep)
    targets = np.stack([held] * substeps, axis=2)

    if config.physics.backend != "native":

        def step(state: Any, target: Any) -> tuple[Any, None]:
            return simulator.step(state, inertials, robots.hardware, target).state, None

        replay = jax.jit(lambda state: jax.lax.scan(step, state, targets))
        return lambda: replay(robots.physics)

    batch = Batch(simulator.scene.model, targets.shape[1], config.physics.threads or usable_cores())

    def replay_natively() -> None:
        native.load(batch, simulator.scene.grips, robots.physics, inertials, robots.hardware)
        for target in targets:
            batch.rollout(substeps, target, record=())

    return replay_natively


def bare_gradient(trainer: Trainer) -> Callable[[], Any]:
    """The gradient of plain MLPs of the networks' sizes, for every row of every epoch.

    It takes chunks that stay in the cache, and has no normaliser, policy loss or optimiser. A
    symmetric actor gets two rows for each step.
    """
    config = trainer.config
    networks = config.networks
    actions = trainer.env.action_space
    rng = np.random.default_rng(0)

    def mlp(groups: Sequence[str], sizes: Sequence[int], rows: int) -> tuple[Layers, np.ndarray]:
        inputs = sum(trainer.env.observation_spaces[group].size for group in groups)
        shapes = itertools.pairwise([inputs, *sizes])
        layers = [(rng.normal(0, a**-0.5, (a, b)), np.zeros(b)) for a, b in shapes]
        return layers, rng.normal(size=(CHUNKS, rows, inputs))

    sides = 2 if networks.symmetric and actions.mirror else 1
    actor = mlp(networks.actor_inputs, [*networks.actor_sizes, actions.size], sides * CHUNK_ROWS)
    critic = mlp(networks.critic_inputs, [*networks.critic_sizes, 1], CHUNK_ROWS)
    activation = ACTIVATIONS[networks.activation]

    def loss(layers: Layers, x: jax.Array) -> jax.Array:
        *hidden, (last_kernel, last_bias) = layers
        for kernel, bias in hidden:
            x = activation(x @ kernel + bias)
        return jnp.square(x @ last_kernel + last_bias).mean()

    def accumulate(mlps: list[tuple[Layers, jax.Array]]) -> Any:
        def add(index: jax.Array, total: Any) -> Any:
            gradients = [jax.grad(loss)(layers, x[index % CHUNKS]) for layers, x in mlps]
            return jax.tree.map(jnp.add, total, gradients)

        algorithm = config.algorithm
        assert isinstance(algorithm, jaxrl_loco.PPO)
        rows = algorithm.epochs * getattr(algorithm, "window", 1) * config.steps_per_iteration
        chunks = round(rows / devices.count() / CHUNK_ROWS)
        return jax.lax.fori_loop(0, chunks, add, [layers for layers, _ in mlps])

    mlps = devices.replicate([actor, critic])
    return functools.partial(compiled(accumulate, mlps), mlps)


def compiled(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """With the compiler's options that training uses."""
    return devices.compile_ahead(devices.on_each(function), *arguments)()


def parts_of(config: jaxrl_loco.Config) -> list[Callable[[], Any]]:
    """The bare physics, bare gradient, rollout and update of an iteration amid the timed ones."""
    trainer = Trainer(config, on_all_devices=True)
    env_params = devices.divide(trainer.env_params)
    seed = devices.replicate(jax.random.PRNGKey(config.seed))
    learner, actors = devices.on_each(trainer.begin)(seed, env_params, None)
    collect = compiled(trainer.collect, learner.behaviour, actors)
    update = compiled(trainer.update, learner, collect(learner.behaviour, actors)[1])
    for _ in range((WARM_UP + config.iterations) // 2):
        before = learner.behaviour, actors
        actors, rollout = collect(*before)
        learner, *_ = jax.block_until_ready(update(learner, rollout))

    def update_again() -> Any:
        """From the last one's result, so that SOAP's eigendecompositions come at their own rate."""
        nonlocal learner
        learner, *_ = update(learner, rollout)
        return learner

    replayed = devices.first((before[1].state.episodes, rollout.transitions.decision.sample))
    physics = bare_physics(trainer.config, *replayed)
    return [physics, bare_gradient(trainer), functools.partial(collect, *before), update_again]


def seconds(function: Callable[[], Any]) -> float:
    """Of a second call, since the first after a pause finds the cores asleep and the cache cold."""
    jax.block_until_ready(function())
    start = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - start


def measure(config: jaxrl_loco.Config) -> list[list[float]]:
    """The machine's speed drifts, so the parts are timed between stretches of iterations."""
    period = STRETCH + 2  # The iterations just after a pause would flatter or wrong the rest.
    steps = (WARM_UP + ROUNDS * period) * config.steps_per_iteration
    config = jaxrl_loco.override(config, {"total_steps": steps})
    parts = parts_of(config)
    rows = []
    samples = []

    def sample(row: dict[str, float]) -> None:
        rows.append(row)
        if len(rows) > WARM_UP and (len(rows) - WARM_UP) % period == 0:
            whole = (row["seconds"] - rows[-STRETCH - 1]["seconds"]) / STRETCH
            time.sleep(2 * whole * config.algorithm.rollouts_ahead)  # Let the collector finish.
            samples.append([*map(seconds, parts), whole])

    with tempfile.TemporaryDirectory() as folder:
        jaxrl_loco.fit(config, run_dir=folder, on_iteration=sample, quiet=True)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="ppo_go1")
    overrides, others = split_overrides(sys.argv[1:])
    config = resolve(jaxrl_loco.load_config(parser.parse_args(others).config, overrides))

    if not isinstance(config.algorithm, jaxrl_loco.PPO) or config.networks.is_recurrent:
        parser.error("The bare gradient is that of PPO or APPO, with networks that have no memory.")

    physics, gradient, rollout, update, whole = np.mean(measure(config), axis=0)
    rows = {
        "bare physics": physics,
        "bare gradient": gradient,
        "**the limit**": physics + gradient,
        "the rest of a rollout: policy, task, resets, copies": rollout - physics,
        "the rest of an update: values, returns, shuffling, losses, optimiser": update - gradient,
        "the host, less any overlap of rollout and update": whole - rollout - update,
        "**an iteration**": whole,
    }
    table = [
        [name, f"{1e3 * x:.1f}", f"{1e6 * x / config.steps_per_iteration:.1f}", f"{x / whole:.0%}"]
        for name, x in rows.items()
    ]
    print_table(["part", "ms", "µs a step", "of an iteration"], table)
    print(f"The update takes {update / gradient:.2f} times the bare gradient.")


if __name__ == "__main__":
    main()
