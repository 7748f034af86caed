"""A task of your own: the Go1 walks to a goal, and stops there. Copy this file anywhere.

python -m jaxrl_loco.train --config=own_task.py
python -m jaxrl_loco.evaluate --run=latest --config=own_task.py
"""

import jax
import jax.numpy as jnp

from jaxrl_loco import (
    APPO,
    Clock,
    CommandPart,
    Config,
    Joystick,
    Metric,
    ObservationGroup,
    ObservationTerm,
    Reset,
    Reward,
    RobotTask,
    Scene,
    Senses,
    Situation,
    StepRecord,
    Termination,
    Tick,
    go1,
    setting,
    settings,
)
from jaxrl_loco.tasks import clocks, commands, resets

STEPS = 600_000
TOP_SPEED = 0.8  # m/s


def mirror_place(place: jax.Array) -> jax.Array:
    """As far ahead, but on the other side."""
    return place * jnp.array([1, -1])


def goal_direction(s: Senses) -> jax.Array:
    """Towards the goal, and shorter than 1 only within the last half metre."""
    goal = s.command_parts["goal"]
    return goal / jnp.maximum(jnp.linalg.norm(goal), 0.5)


def approach(s: Situation, width: float = 0.5) -> jax.Array:
    miss = s.base_vel[:2] - TOP_SPEED * goal_direction(s)
    return jnp.exp(-jnp.square(miss / width).sum())


def turning(s: Situation) -> jax.Array:
    return jnp.square(s.gyro[2])


def distance(s: Situation) -> jax.Array:
    return jnp.linalg.norm(s.command_parts["goal"])


def trot_until_there(s: Senses, state: jax.Array) -> tuple[Tick, jax.Array]:
    return clocks.gait(s, state, moving=jnp.linalg.norm(s.command_parts["goal"]) > 0.1)


# What keeps a trot tidy is borrowed from the joystick task, without its velocity command.
_WALKER = Joystick()
_SENSORS = {k: x for k, x in _WALKER.observations["sensors"].terms.items() if k != "command"}
_STYLE = {k: x for k, x in _WALKER.rewards.items() if not k.startswith("track")}


@settings
class WalkToGoal(RobotTask):
    UNITS = RobotTask.UNITS | {"arrived": ""}

    arrived_within: float = setting(0.2, "Of the goal, m.", above=0)
    episode_seconds: float = 8.0
    clock: Clock | None = setting(Clock(trot_until_there), "It runs inside the export too.")
    command_parts: dict[str, CommandPart] = setting(
        {"goal": CommandPart(commands.seen_from_base, (-2, -2), (2, 2), mirror_place)},
        "Where the goal is: ahead and to the left, m.",
    )
    observations: dict[str, ObservationGroup] = setting(
        {
            "sensors": ObservationGroup(
                _SENSORS | {"goal": ObservationTerm(goal_direction, mirror_place)}
            ),
            "privileged": _WALKER.observations["privileged"],
        },
        "The usual ones, and the way to the goal.",
    )
    rewards: dict[str, Reward] = setting(
        _STYLE | {"approach": Reward(approach, 4.0), "turning": Reward(turning, -0.3)},
        "Go straight there, whichever way it faces.",
    )
    terminations: dict[str, Termination] = setting(_WALKER.terminations, "Falls.")
    resets: dict[str, Reset] = setting({"heading": Reset(resets.any_heading)}, "Face any way.")
    metrics: dict[str, Metric] = setting({"distance": Metric(distance)}, "To the goal, m.")

    def measure(self, records: StepRecord, scene: Scene) -> dict[str, float | None]:
        is_there = records.metrics["task/distance"][-1] < self.arrived_within
        arrived = int((is_there & ~records.falls()).sum())
        return super().measure(records, scene) | {"arrived": arrived}


def get_config() -> Config:
    return Config(robot=go1(), task=WalkToGoal(), total_steps=STEPS, algorithm=APPO())
