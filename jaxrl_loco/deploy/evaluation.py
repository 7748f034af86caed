"""Judging a run on finer physics than it trained on, with the nominal robot and no exploration."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.config.validation import validate
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.torsos import NO_MEMORY
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.tasks.joystick import Joystick
from jaxrl_loco.tasks.joystick_env import JoystickEnv
from jaxrl_loco.tasks.randomisation import NOMINAL
from jaxrl_loco.training.experiment import Config
from jaxrl_loco.training.runs import PathLike, load_actor, open_run

_TIMESTEP = 0.002
_SETTLE_SECONDS, _WINDOW_SECONDS, _WINDOWS = 2.0, 1.0, 8


@settings
class _Trials:
    episodes: int = setting(REQUIRED, "Trials, each with one command.", at_least=1, at_most=4096)
    seed: int = setting(REQUIRED, "The source of the commands.", at_least=0, at_most=2**32 - 1)


def evaluate_run(
    run: PathLike, *, episodes: int = 64, seed: int = 0, config: Config | PathLike | None = None
) -> dict[str, float | None]:
    """Hold a random command for ten seconds in each episode.

    Returns `episodes`, `falls`, the mean `return`, and the mean `speed_error` (m/s) and
    `turn_error` (rad/s). Errors are of one-second average velocities, after two seconds to settle,
    in the episodes with no fall. They are None if every robot fell.

    Args:
        run: a run, or `"latest"`.
        episodes: how many.
        seed: chooses the commands and the start states.
        config: for a run that used your own functions, the config that defines them.
    """
    trials = validate(_Trials(episodes, seed))
    opened = open_run(run, config)
    exam = _exam_config(opened.config)
    env = JoystickEnv(exam.task, exam.robot, exam.physics)
    actor = Actor(exam.networks, env.observation_spaces, env.action_space)
    weights = load_actor(opened, actor)
    traits = env.draw_traits(trials.seed, trials.episodes)
    settle, window = (round(s / exam.task.control_dt) for s in (_SETTLE_SECONDS, _WINDOW_SECONDS))

    def step(carry: Any, key: jax.Array) -> tuple[Any, Any]:
        state, observation, memory, start = carry
        memory, policy = actor(weights, memory, observation, start)
        state, outcome = env.step(traits, state, policy.mode(), key)
        record = (
            outcome.reward,
            outcome.terminated | outcome.failed,
            jax.vmap(env.velocity_error)(state),
        )
        return (state, outcome.observation, memory, jnp.zeros_like(start)), record

    @jax.jit
    def play(key: jax.Array) -> Any:
        keys = jax.random.split(key, 1 + settle + _WINDOWS * window)
        carry = (*env.reset(traits, keys[0]), NO_MEMORY, jnp.ones(trials.episodes, bool))
        return jax.lax.scan(step, carry, keys[1:])[1]

    reward, ended, error = jax.device_get(play(jax.random.PRNGKey(np.uint32(trials.seed))))
    return _summarise(reward, ended, error[settle:].reshape(_WINDOWS, window, -1, 3).mean(axis=1))


def _exam_config(config: Config) -> Config:
    longest = min(_TIMESTEP, config.physics.timestep)
    physics = Physics(
        backend="native",
        timestep=config.task.control_dt / np.ceil(config.task.control_dt / longest - 1e-9),
        contacts="all",
        friction_cone="elliptic",
        friction_hardness=100.0,
        solver_iterations=50,
    )
    changes = {
        "physics": physics,
        "task.randomisation": NOMINAL,
        "task.commands.hold_seconds": None,
    }
    return override(config, changes | {"task.terminations": Joystick().terminations})


def _summarise(reward: np.ndarray, ended: np.ndarray, error: np.ndarray) -> dict[str, float | None]:
    """From rewards and endings [T, B], and each window's velocity error [W, B, 3]."""
    over = np.logical_or.accumulate(ended)
    upright = error[:, ~over[-1]]
    return {
        "episodes": reward.shape[1],
        "falls": int(over[-1].sum()),
        "return": float(np.where(over, 0, reward).sum(axis=0).mean()),
        "speed_error": float(np.linalg.norm(upright[..., :2], axis=-1).mean())
        if upright.size
        else None,
        "turn_error": float(np.abs(upright[..., 2]).mean()) if upright.size else None,
    }
