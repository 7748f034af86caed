"""What one robot's step earned, and whether it ends the episode."""

import jax
import jax.numpy as jnp

from jaxrl_loco.envs.env import Outcome
from jaxrl_loco.tasks.robot.calls import TermCalls
from jaxrl_loco.tasks.robot.settings import RobotSettings
from jaxrl_loco.tasks.robot.views import Situation


def judge(task: RobotSettings, situation: Situation, calls: TermCalls) -> tuple[Outcome, Situation]:
    """All of an outcome that the terminations, rewards and metrics decide."""
    endings = {
        name: calls.number("terminations", name, term, situation) > 0
        for name, term in task.terminations.items()
    }

    def any_ending(time_out: bool) -> jax.Array:
        fired = [x for name, x in endings.items() if task.terminations[name].time_out == time_out]
        return jnp.array(fired, bool).any()

    situation = situation.replace(fallen=any_ending(time_out=False))
    values = {
        name: calls.number("rewards", name, term, situation) for name, term in task.rewards.items()
    }
    metrics = {
        f"reward/{name}": term.weight * values[name] * (values[term.gate] if term.gate else 1)
        for name, term in task.rewards.items()
    }
    reward = task.control_dt * jnp.stack(list(metrics.values())).sum()
    if task.nonnegative_reward:
        reward = jnp.maximum(reward, 0)
    for name, metric in task.metrics.items():
        metrics[f"task/{name}"] = calls.number("metrics", name, metric, situation)
    outcome = Outcome({}, reward, situation.fallen, metrics=metrics, endings=endings)
    return outcome.replace(truncated=any_ending(time_out=True)), situation
