"""The vector engine's rays beside `mj_multiRay`, and what a camera adds to collecting.

`python -m benchmarks.engine --rays` runs it. Both casters have one thread.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

import jaxrl_loco
from benchmarks.report import print_table, seconds_of
from jaxrl_loco import Config, DepthCamera, Terrain
from jaxrl_loco.core.rollout import Actors, unroll
from jaxrl_loco.physics.engines.simd.rays import SimdCaster
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.rotations import rotate
from jaxrl_loco.runtime.devices import compiler_options

CONFIG = "appo_go2_parkour"
_ROBOTS = 256
_REPEATS = 7


def compare(config: Config, terrain: Terrain | None, camera: DepthCamera) -> list[str]:
    """Robots stand all over the ground. MuJoCo's time leaves out placing their limbs."""
    scene = LeggedScene(config.robot, config.physics, terrain)
    rng = np.random.default_rng(0)
    qpos: Any = np.tile(scene.home_qpos, (_ROBOTS, 1))
    qpos[:, :2] = rng.uniform(-12, 12, (_ROBOTS, 2))
    qpos[:, 2] += np.maximum(scene.ground.height(qpos[:, :2]), 0)
    headings = rng.uniform(-np.pi, np.pi, _ROBOTS)
    qpos[:, 3], qpos[:, 6] = np.cos(headings / 2), np.sin(headings / 2)
    qpos[:, 7:] += rng.uniform(-0.5, 0.5, qpos[:, 7:].shape)
    rays, poses = camera.rays(), jax.vmap(camera.pose)(qpos[:, 3:7])

    caster = SimdCaster(scene.model, threads=1)
    cast = jax.jit(lambda qpos, poses: caster(rays, qpos, poses, jnp.ones(_ROBOTS)))
    found = np.asarray(cast(qpos, poses))
    ours = min(seconds_of(lambda: cast(qpos, poses).block_until_ready()) for _ in range(_REPEATS))

    data = mujoco.MjData(scene.model)
    directions = np.array(rotate(poses[:, None, 3:], jnp.array(rays.directions)), np.float64)
    expected, hit = np.zeros(found.shape), np.zeros(found.shape[1], np.int32)
    theirs = 0.0
    for robot, origin in enumerate(np.asarray(qpos[:, :3] + poses[:, :3], float)):
        data.qpos = qpos[robot]
        mujoco.mj_kinematics(scene.model, data)
        theirs += seconds_of(
            mujoco.mj_multiRay, scene.model, data, origin, directions[robot].ravel(), None, True, 1,
            hit, expected[robot], None, len(hit), rays.reach,
        )  # fmt: skip
    apart = np.abs(found - expected * ((expected > 0) & (expected < rays.reach)))
    times = [f"{1e9 * x / found.size:.1f}" for x in (theirs, ours)]
    return [*times, f"{theirs / ours:.0f}", f"{(apart > 1e-3).sum()} of {found.size:,}"]


def collector(config: Config) -> Callable[[], None]:
    """Return a function that collects one more rollout, with the untrained actor."""
    trainer = jaxrl_loco.Trainer(config)
    learner, key = trainer.learner, jax.random.PRNGKey(0)
    weights = learner.new_agent(key).actor
    env_params = trainer.env.draw_params(0, config.num_envs)
    actors = [jax.jit(lambda: Actors.begin(trainer.env, learner.actor, env_params, key))()]

    def roll_out(actors: Actors) -> tuple[Actors, object]:
        steps = config.algorithm.rollout_steps
        return unroll(trainer.env, learner.actor, learner.explore, steps, weights, actors, key)

    compiled = jax.jit(roll_out, compiler_options=compiler_options())

    def collect() -> None:
        actors[0], _ = jax.block_until_ready(compiled(actors[0]))

    return collect


def report() -> None:
    config = jaxrl_loco.load_config(CONFIG, {"layout": "cpu"})
    task = config.robot_task()
    assert isinstance(task, jaxrl_loco.Joystick) and task.camera
    camera = dataclasses.replace(task.camera, shape=(24, 32), fov=DepthCamera().fov)
    grounds = {"a floor": None, f"`{CONFIG}`'s": task.terrain, "a height field": Terrain()}
    print_table(
        ["ground", "mj_multiRay, ns a ray", "vector engine", "times as quick", "over 1 mm apart"],
        ([name, *compare(config, terrain, camera)] for name, terrain in grounds.items()),
    )

    blind = {"task.observations.ground": None, "task.camera": None}
    collectors = [collector(jaxrl_loco.override(config, x)) for x in (blind, {})]
    times = np.median([list(map(seconds_of, collectors)) for _ in range(3 * _REPEATS)], axis=0)
    without, seeing = 1e6 * times / config.steps_per_iteration
    print(
        f"\nCollecting a step of `{CONFIG}` takes {seeing:.1f} µs, and {without:.1f} with no "
        f"camera and no elevation map: {seeing / without:.2f} times."
    )
