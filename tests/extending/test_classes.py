"""A researcher's own task and algorithm, by public names alone."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import jaxrl_loco
from jaxrl_loco import (
    Adam,
    Agent,
    Algorithm,
    Config,
    Env,
    InputError,
    Learner,
    Networks,
    Outcome,
    Space,
    Task,
    evaluate_run,
    export_run,
    fit,
    load_controller,
    resume,
    setting,
    settings,
)
from tests.small import assert_same_run


@settings
class Aim(Task):
    reach: tuple[float, float] = setting((-1.0, 1.0), "Where the mark may be.")

    def make_env(self, robot, physics):
        return AimEnv(self)


class AimEnv(Env):
    episode_steps = 5

    def __init__(self, task):
        self.observation_spaces = {"mark": Space(1)}
        self.action_space = Space(1)
        self._reach = task.reach

    def reset(self, env_params, key, last=None):
        low, high = self._reach
        mark = jax.random.uniform(key, (len(env_params), 1), minval=low, maxval=high)
        return mark, {"mark": mark}

    def step(self, env_params, mark, action, key):
        reward = -jnp.square(action - mark)[:, 0]
        return mark, Outcome({"mark": mark}, reward, terminated=reward > 1)


@settings
class PPO(Algorithm):
    """REINFORCE, under a name that is also one of ours."""

    def learner(self, setup):
        return Reinforce(self, setup)


class Reinforce(Learner):
    def new_agent(self, key):
        return Agent(self.actor.init(key))

    def init(self, agent, rollout_shapes):
        return State(agent, self._adam().init(agent.actor.params))

    def explore(self, output, key):
        action = output.policy.sample(key)
        return action, action

    def update(self, state, rollout, steps, key):
        actor = state.agent.actor

        def loss(params):
            seen = rollout.memory[0], rollout.observation, rollout.start
            policy = self.actor(actor.replace(params=params), *seen).policy
            advantage = rollout.reward - rollout.reward.mean()
            return -(policy.log_prob(rollout.decision) * advantage).mean(), {}

        params, optimiser, metrics = self._adam().step(loss, actor.params, state.optimiser, 0.03)
        return State(Agent(actor.replace(params=params)), optimiser), metrics

    def _adam(self):
        return Adam(self.config.max_gradient_norm, self.setup.device_mean)


class State(struct.PyTreeNode):
    agent: Agent
    optimiser: object


def test_a_task_and_an_algorithm_from_nothing_learn_and_shadow_none_of_ours():
    config = Config(
        task=Aim(reach=(-0.5, 0.5)), algorithm=PPO(), networks=Networks(actor_sizes=()),
        num_envs=32, total_steps=80 * 32 * 12, log_to=(),
    )  # fmt: skip
    whole = fit(config, quiet=True)
    stored = json.loads((whole.path / "config.json").read_text())["algorithm"]
    assert (stored["$type"], stored["$user_type"]) == ("Algorithm", "PPO")
    assert evaluate_run(whole)["nominal"]["return"] > -0.02  # Doing nothing earns -0.42.

    half = fit(jaxrl_loco.override(config, {"total_steps": 40 * 32 * 12}), quiet=True).path
    with pytest.raises(InputError, match="your class 'PPO' at algorithm"):
        resume(half, config=Config(task=Aim()))
    given = Config(task=Aim(), algorithm=PPO())  # The run keeps its own settings.
    assert_same_run(
        resume(half, {"total_steps": config.total_steps}, config=given, quiet=True), whole
    )

    export_run(whole, "out")
    controller = load_controller("out/controller.onnx")
    _, action = controller.step(controller.initial_state(), {"mark": [0.4]})
    np.testing.assert_allclose(action, 0.4, atol=0.08)
    assert (
        type(
            resume(fit(Config(task=Aim(), total_steps=1), quiet=True), quiet=True).config.algorithm
        )
        is jaxrl_loco.PPO
    )
