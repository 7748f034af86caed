"""The vector engine beside `mujoco.batch`: speed, agreement, and growth with cores and robots.

python -m benchmarks.engine                    # the recipes' scenes, on one core
python -m benchmarks.engine --config appo_g1   # or any others
python -m benchmarks.engine --growth           # more cores, and more robots
python -m benchmarks.engine --rays             # a depth camera, beside mj_multiRay

Both engines take the same control steps, with the scene's sensors. The states and targets are
those of a recipe's own environment, with its randomisation, under a policy that only explores.
"""

import argparse
import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np
from mujoco.batch import Batch

import jaxrl_loco
from benchmarks import rays
from benchmarks.report import print_table, seconds_of
from jaxrl_loco.core.episodes import advance, begin
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.physics.engines.native import load
from jaxrl_loco.physics.engines.simd.engine import SimdEngine
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState
from jaxrl_loco.runtime.machine import usable_cores
from jaxrl_loco.simd.library import find_library

CONFIGS = ("appo_go1", "appo_go2_agile", "appo_go2_stairs", "appo_g1_agile", "ppo_g1_tracking")
_ROBOTS = 1024
_SAMPLES = 6
_STEPS_APART = 15
_REPEATS = 3
_ROLLOUT_STEPS = 12


class Problem(NamedTuple):
    """One control step's inputs."""

    state: PhysicsState
    inertials: Inertials
    hardware: Hardware
    targets: Any  # [B, S, J]


def explore(config: jaxrl_loco.Config, robots: int) -> tuple[Scene, list[Problem]]:
    env = jaxrl_loco.override(config, {"physics.backend": "simd"}).build_env()
    assert isinstance(env, RobotEnv)
    env_params = env.draw_params(0, robots)
    substeps = round(env.task.control_dt / config.physics.timestep)

    @jax.jit
    def step(episodes: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        shape = (robots, env.action_space.size)
        action = config.networks.initial_std * jax.random.normal(key, shape)
        state = episodes.state
        _, target = jax.vmap(lambda s, a: env.pipeline.act(s.pipeline, a, s.signals))(state, action)
        return advance(env, episodes, action, key)[0], target

    episodes = jax.jit(lambda params: begin(env, params, jax.random.PRNGKey(0)))(env_params)
    problems = []
    for index in range(1, _SAMPLES * _STEPS_APART + 1):
        state = episodes.state
        episodes, target = step(episodes, jax.random.PRNGKey(index))
        if index % _STEPS_APART == 0:
            targets = np.repeat(target[:, None], substeps, axis=1)
            problems.append(Problem(state.physics, env_params.inertials, state.hardware, targets))
    return env.scene, jax.device_get(problems)


def on_mujoco(batch: Batch, scene: Scene, problem: Problem) -> float:
    """The seconds of stepping alone, without loading the robots."""
    load(batch, scene.grips, *problem[:3])
    return seconds_of(lambda: batch.rollout(problem.targets.shape[1], problem.targets))


def on_simd(scene: Scene, threads: int, steps: int = 1) -> Callable[[Problem], Any]:
    """The whole call from Python, with loading the robots for each of its control steps."""
    engine = SimdEngine(scene.model, scene.grips, threads)

    @jax.jit
    def roll_out(problem: Problem) -> PhysicsState:
        def step(_: int, state: PhysicsState) -> PhysicsState:
            return engine(state, problem.inertials, problem.hardware, problem.targets).state

        return jax.lax.fori_loop(0, steps, step, problem.state)

    return lambda problem: jax.block_until_ready(roll_out(problem))


def converged(model: mujoco.MjModel) -> mujoco.MjModel:
    model = copy.copy(model)
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 200, 100, 1e-14
    return model


def compare(name: str) -> list[str]:
    scene, problems = explore(jaxrl_loco.load_config(name, {"layout": "cpu"}), _ROBOTS)
    simd = on_simd(scene, threads=1)
    usual = Batch(scene.model, _ROBOTS, 1)
    exact = Batch(converged(scene.model), _ROBOTS, 1)
    ours, theirs, gaps = [], [], []
    for problem in problems:
        placed = jax.device_put(problem)
        on_mujoco(exact, scene, problem)
        gaps.append(np.abs(simd(placed).qvel - exact.qvel).max(axis=1))
        times = [
            (seconds_of(simd, placed), on_mujoco(usual, scene, problem)) for _ in range(_REPEATS)
        ]
        ours.append(min(pair[0] for pair in times))
        theirs.append(min(pair[1] for pair in times))
    steps = _ROBOTS * problems[0].targets.shape[1]
    speeds = [f"{1e6 * np.mean(x) / steps:.2f}" for x in (theirs, ours)]
    apart = [f"{x:.0e}" for x in np.quantile(gaps, (0.5, 0.99, 1))]
    return [f"`{name}`", *speeds, f"{sum(theirs) / sum(ours):.1f}", *apart]


def growth(name: str) -> Iterator[list[str]]:
    """Time a rollout's worth of control steps, as training makes them.

    Larger batches repeat the same robots. The cases take turns, and each keeps its best time.
    """
    scene, problems = explore(jaxrl_loco.load_config(name, {"layout": "cpu"}), _ROBOTS)
    cases = [(_ROBOTS, 1), (16 * _ROBOTS, 1), (_ROBOTS, usable_cores())]
    cases += [(16 * _ROBOTS, usable_cores())]
    timers = []
    for robots, threads in cases:
        picks = np.arange(robots) % _ROBOTS
        problem = jax.device_put(jax.tree.map(lambda x, picks=picks: x[picks], problems[-1]))
        timers.append((on_simd(scene, threads, _ROLLOUT_STEPS), problem))
    best = np.min([[seconds_of(*timer) for timer in timers] for _ in range(10)], axis=0)
    steps = _ROLLOUT_STEPS * problems[0].targets.shape[1]
    costs = best / [robots * steps for robots, _ in cases]
    for (robots, threads), cost in zip(cases, costs, strict=True):
        yield [
            f"`{name}`",
            f"{robots:,}",
            str(threads),
            f"{1e6 * cost:.2f}",
            f"{costs[0] / cost:.2f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", nargs="+", default=CONFIGS)
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--rays", action="store_true")
    arguments = parser.parse_args()
    print(f"The engine's build is {find_library().stem}. Times are for one robot.\n")
    if arguments.rays:
        rays.report()
    elif arguments.growth:
        header = ["scene", "robots", "threads", "µs", "times as quick as the first"]
        print_table(header, (row for name in arguments.config for row in growth(name)))
    else:
        header = ["scene", "MuJoCo, µs", "vector engine, µs", "times as quick"]
        header += ["rad/s apart: median", "99%", "worst"]
        print_table(header, map(compare, arguments.config))


if __name__ == "__main__":
    main()
