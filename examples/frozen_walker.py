"""A policy over a frozen walker: it steers the bundled Go2 to a goal. Copy this file anywhere.

python -m jaxrl_loco.train --config=frozen_walker.py
python -m jaxrl_loco.export --run=latest --config=frozen_walker.py --out=navigator

The export holds both networks, and goes from the goal to the joint targets.
"""

import jax
import jax.numpy as jnp

from jaxrl_loco import (
    PPO,
    Action,
    CommandPart,
    Config,
    Joystick,
    Metric,
    ObservationGroup,
    ObservationTerm,
    Reward,
    RobotTask,
    Senses,
    Situation,
    load_config,
    load_policy,
)
from jaxrl_loco.tasks import commands, observations, rewards

WALKER = load_policy("pretrained:go2")


def walk(s: Senses, action: jax.Array, state: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The action is the walker's command."""
    signals = {name: s.sensor(name) for name in ("gyro", "gravity", "joint_pos", "joint_vel")}
    state, targets = WALKER(state, signals | {"command": action})
    return targets, state


def distance(s: Situation) -> jax.Array:
    return jnp.linalg.norm(s.part("goal"))


def approach(s: Situation) -> jax.Array:
    """The speed towards the goal, which counts for less as it gets there."""
    return s.base_vel[:2] @ s.part("goal") / jnp.maximum(distance(s), 0.5)


def get_config() -> Config:
    seen = {
        "goal": ObservationTerm(observations.command_part, params={"name": "goal"}),
        "last_action": ObservationTerm(observations.last_action),
    }
    task = RobotTask(
        episode_seconds=6.0,
        actions={"walker": Action(walk, size=3, low=(-1, -0.6, -1), high=(1, 0.6, 1))},
        action_smoothing=0.8,
        command_parts={"goal": CommandPart(commands.seen_from_base, (-2, -2), (2, 2), size=2)},
        observations={"sensors": ObservationGroup(seen)},
        rewards={"approach": Reward(approach, 3.0), "alive": Reward(rewards.alive, 3.0)},
        terminations=Joystick().terminations,
        metrics={"distance": Metric(distance)},
    )
    robot = load_config("appo_go2_agile").robot
    return Config(robot=robot, task=task, total_steps=300_000, algorithm=PPO(gamma=0.98, lam=0.9))
