"""Recording a run's transitions, for SAC or TD3 to learn from."""

import jax
import numpy as np
from chex import ArrayTree

from jaxrl_loco.algorithms.replay import Experience
from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.config.validation import validate
from jaxrl_loco.core.env import Env
from jaxrl_loco.core.learner import Transition
from jaxrl_loco.core.rollout import Actors, unroll
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import Actor, ActorOutput, Weights
from jaxrl_loco.paths import PathLike, writable
from jaxrl_loco.runs import compatibility
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.demonstrations import LARGEST, write_demonstrations
from jaxrl_loco.runs.folders import actor_in, newest_agent, open_run
from jaxrl_loco.runs.recipes import load_config
from jaxrl_loco.runtime.devices import compiler_options
from jaxrl_loco.training.capacity import transition_bytes

_STEPS_EACH = 200
_MOST_ENVS = 1024


@settings
class _Request:
    steps: int = setting(REQUIRED, "Transitions.", at_least=1)
    noise: float = setting(REQUIRED, "Action noise std.", at_least=0)
    seed: int = setting(REQUIRED, "Episode seed.", at_least=0, at_most=2**32 - 1)


def record_demonstrations(
    run: PathLike,
    out: PathLike,
    *,
    steps: int = 50_000,
    noise: float = 0.2,
    seed: int = 0,
    rewards_from: Config | PathLike | None = None,
    config: Config | PathLike | None = None,
) -> None:
    """Write a file for `algorithm.demonstrations`, in the run's own task.

    Args:
        run: a run of any algorithm, or `"latest"`.
        out: an .npz file.
        steps: about how many transitions.
        noise: the deviation added to each action. A critic learns little from a flawless one.
        seed: chooses the episodes.
        rewards_from: the config that will learn from it, if its rewards are not the run's.
        config: for a run that used your own functions, the config that defines them.
    """
    request = validate(_Request(steps=steps, noise=noise, seed=seed))
    opened = open_run(run, config)
    played = opened.config
    if rewards_from is not None:
        payer = rewards_from if isinstance(rewards_from, Config) else load_config(rewards_from)
        task = payer.robot_task()
        theirs, ours = (compatibility.of_task(each, task.observations) for each in (played, payer))
        compatibility.require_same(theirs, ours, f"The run {opened.path}")
        played = override(
            played,
            {"task.rewards": task.rewards, "task.nonnegative_reward": task.nonnegative_reward},
        )
    path = writable(out, (".npz",))
    env = played.build_env()
    if (size := request.steps * transition_bytes(env)) > 0.9 * LARGEST:
        raise InputError(
            f"That would take {size / 1e9:,.1f} GB, and the limit is 1.8. Lower steps."
        )
    actor = Actor(played.networks, env.observation_spaces, env.action_space)
    rollout = _play(env, actor, actor_in(newest_agent(opened), actor), request)
    write_demonstrations(path, jax.device_get(Experience.of(rollout)), played, env)


def _play(env: Env, actor: Actor, weights: Weights, request: _Request) -> Transition:
    """Each decision is the action taken."""
    envs = min(-(-request.steps // _STEPS_EACH), _MOST_ENVS)
    steps = -(-request.steps // envs)
    is_continuous = np.arange(env.action_space.shape[0]) < env.action_space.size

    def choose(output: ActorOutput, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        action = output.policy.mode()
        action += request.noise * is_continuous * jax.random.normal(key, action.shape)
        return action, action

    def play(env_params: ArrayTree, key: jax.Array) -> Transition:
        actors = Actors.begin(env, actor, env_params, key, staggered=False)
        _, rollout = unroll(env, actor, choose, steps, weights, actors, jax.random.fold_in(key, 0))
        return rollout.transitions

    env_params = env.draw_params(request.seed, -(-envs // env.team_size) * env.team_size)
    key = jax.random.PRNGKey(np.uint32(request.seed))
    try:
        return jax.device_get(jax.jit(play, compiler_options=compiler_options())(env_params, key))
    finally:
        env.close()
