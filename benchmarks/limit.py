"""A whole iteration beside its limit: the bare physics steps, plus the bare gradient steps.

python -m benchmarks.limit [--config ppo_go1] [--config.a.b=VALUE ...]
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from mujoco.batch import Batch

import jaxrl_loco
from benchmarks.report import print_table
from jaxrl_loco.config.overrides import split_overrides
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.tasks.wiring import Wiring
from jaxrl_loco.training import devices
from jaxrl_loco.training.trainer import Trainer

WARM_UP, ROUNDS = 20, 20


def bare_physics(trainer: Trainer, episodes: Any, targets: np.ndarray) -> Callable[[], Any]:
    """Replay one rollout's targets [T, B, S, J] with nothing around the engine."""
    config, robots = trainer.config, episodes.state
    simulator = Simulator(config.robot, config.physics)
    if config.physics.backend != "native":

        def step(state: Any, target: Any) -> tuple[Any, None]:
            return simulator.step(state, episodes.traits, robots.hardware, target)[0], None

        replay = jax.jit(lambda state: jax.lax.scan(step, state, targets))
        return lambda: replay(robots.physics)

    batch = Batch(simulator.scene.model, targets.shape[1], config.physics.threads)

    def replay_natively() -> None:
        batch.qpos, batch.qvel = robots.physics.qpos, robots.physics.qvel
        for target in targets:
            batch.rollout(target.shape[1], target, record=())

    return replay_natively


def bare_gradients(trainer: Trainer, agent: Any, observation: Any) -> Callable[[], Any]:
    """Both networks forwards and backwards, and Adam, on one minibatch that is never gathered."""
    algorithm, adam = trainer.config.algorithm, optax.adam(1e-9)
    minibatch = jax.tree.map(
        lambda x: x.reshape(algorithm.minibatches, -1, x.shape[-1])[0], observation
    )

    def loss(params: Any, inputs: Any) -> jax.Array:
        actor, critic = (
            agent.actor.replace(params=params[0]),
            agent.critic.replace(params=params[1]),
        )
        policy = trainer.actor(actor, (), inputs, np.array(False))[1]  # type: ignore[arg-type]
        return (policy.mean**2).mean() + (trainer.critic(critic, inputs) ** 2).mean()

    @jax.jit
    def descend(params: Any, inputs: Any) -> Any:
        def step(_: int, carry: Any) -> Any:
            updates, state = adam.update(jax.grad(loss)(carry[0], inputs), carry[1])
            return optax.apply_updates(carry[0], updates), state

        steps = algorithm.epochs * algorithm.minibatches
        return jax.lax.fori_loop(0, steps, step, (params, adam.init(params)))

    return lambda: descend((agent.actor.params, agent.critic.params), minibatch)


def bare_parts(config: jaxrl_loco.Config) -> list[Callable[[], Any]]:
    """For one device's share of a rollout, by an untrained policy."""
    trainer = Trainer(config)
    traits = devices.divide(trainer.env.draw_traits(config.seed, config.num_envs))
    learner, actors = devices.on_each(trainer.begin)(devices.replicate(np.uint32(0)), traits, None)
    collect, agent = devices.on_each(trainer.collect), learner.state.agent
    for _ in range(3):  # Let the robots land.
        actors, _ = collect(agent.actor, actors)
    transitions = devices.first(collect(agent.actor, actors)[1].transitions)

    substeps = round(config.task.control_dt / config.physics.timestep)
    episodes = devices.first(actors.state.episodes)
    act, wiring, targets = (
        jax.vmap(Wiring(config.task, config.robot).act),
        episodes.state.wiring,
        [],
    )
    for action in transitions.decision.sample:
        wiring, target = act(wiring, action, episodes.state.command)
        targets.append(np.stack([target] * substeps, axis=1))
    return [
        bare_physics(trainer, episodes, np.stack(targets)),
        bare_gradients(trainer, devices.first(agent), transitions.observation),
    ]


def seconds(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="ppo_go1")
    overrides, others = split_overrides(sys.argv[1:])
    config = jaxrl_loco.load_config(parser.parse_args(others).config, overrides)
    if config.algorithm.rollouts_ahead:
        parser.error("The parts of an asynchronous iteration overlap. Choose a PPO config.")
    changes = {"total_steps": (WARM_UP + 2 * ROUNDS) * config.steps_per_iteration}
    changes |= {"checkpoint_every": 10**6}
    config = jaxrl_loco.override(
        config, changes | {"physics.backend": config.physics.resolved_backend()}
    )
    parts, samples = bare_parts(config), []

    def sample(row: dict[str, float]) -> None:
        """The machine's speed drifts, so time the bare parts between iterations.

        That delays the next iteration, which is therefore not counted.
        """
        if row["iteration"] > WARM_UP and row["iteration"] % 2:
            whole = config.steps_per_iteration / row["time/steps_per_second"]
            samples.append([*map(seconds, parts), row["time/collect"], row["time/train"], whole])

    with tempfile.TemporaryDirectory() as folder:
        jaxrl_loco.fit(config, run_dir=folder, on_iteration=sample, quiet=True)

    physics, gradients, collect, train, whole = map(statistics.median, zip(*samples, strict=True))
    rows = {
        "bare physics": physics,
        "bare gradient steps": gradients,
        "**the limit**": physics + gradients,
        "the rest of the rollout: policy, task, resets, callback": collect - physics,
        "the rest of the update: values, returns, shuffling, loss": train - gradients,
        "the host: dispatch and logging": whole - collect - train,
        "**an iteration**": whole,
    }
    table = [[name, f"{1e3 * value:.1f}", f"{value / whole:.0%}"] for name, value in rows.items()]
    print_table(["part", "ms", "of an iteration"], table)


if __name__ == "__main__":
    main()
