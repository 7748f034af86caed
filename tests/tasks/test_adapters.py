import functools

import gymnasium
import jax
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TransformObservation

from jaxrl_loco import (
    APPO,
    SAC,
    Brax,
    EnvPool,
    Gymnasium,
    InputError,
    PettingZoo,
    Playground,
    PureJax,
    evaluate_run,
    fit,
    load_policy,
    resume,
)
from jaxrl_loco.adapters.gymnasium_spaces import Observations
from jaxrl_loco.core.episodes import advance, begin
from tests.small import read_checkpoint, read_metrics
from tests.toys import Reach, Recall, learn, toy_config


def play(task, action, steps, envs=2):
    """What each step started from, what it gave, and the logs."""
    env, key = task.make_env(None, None), jax.random.key(0)

    def step(episodes, key):
        actions = np.tile(np.float32(action), (envs, 1))
        after, result, stats = advance(env, episodes, actions, key)
        return after, (episodes.observation, result, stats)

    def run(env_params):
        return jax.lax.scan(step, begin(env, env_params, key), jax.random.split(key, steps))[1]

    try:
        return *jax.device_get(jax.jit(run)(env.draw_params(0, envs))), env.take_logs()
    finally:
        env.close()


class Stairs(gymnasium.Env):
    """It counts from 1. It falls at `top` if that is 3, and otherwise times out there."""

    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def __init__(self, top):
        self.top = top

    def reset(self, seed=None, options=None):
        self.count = 1
        return np.float32([1]), {}

    def step(self, action):
        self.count += 1
        ends = self.count == self.top
        flags = ends and self.top == 3, ends and self.top != 3
        return np.float32([self.count]), 1.0, *flags, {"width": 7, "note": "text"}


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_auto_reset_mode_gives_the_true_last_observation_and_flags_its_resets(mode):
    def make(count):
        stairs = [functools.partial(Stairs, 3 + index) for index in range(count)]
        return SyncVectorEnv(stairs, autoreset_mode=mode)

    before, step, stats, logs = play(Gymnasium(make, history={"observation": 2}), [0], steps=10)
    seen, reached = before["observation"], step.next_observation["observation"][..., 0]
    table = np.dstack([seen, reached, step.reward, step.terminated, step.truncated])
    falls, times_out = (table[step.real[:, env], env].tolist() for env in (0, 1))
    assert falls[:6] == 3 * [[1, 0, 2, 1, 0, 0], [2, 1, 3, 1, 1, 0]]
    assert times_out[:6] == 2 * [[1, 0, 2, 1, 0, 0], [2, 1, 3, 1, 0, 0], [3, 2, 4, 1, 0, 1]]
    assert set(stats.per_episode["episode/length"][stats.episodes]) == {2, 3}
    assert logs == {"env/width": 7}


def test_envpool_ends_past_the_poles_limit_and_starts_again_upright():
    before, step, _, _ = play(EnvPool("CartPole-v1"), [1], steps=40)
    angles = np.abs(step.next_observation["observation"][..., 2])
    assert step.terminated.sum() >= 6 and (angles[step.terminated] > np.radians(12)).all()
    np.testing.assert_array_equal(~step.real[1:], step.terminated[:-1])
    assert (np.abs(before["observation"][2:][step.terminated[:-2]]) <= 0.05).all()


class Order(gymnasium.Env):
    """It gives a third for each of three parts of an action that answers what it shows."""

    observation_space = spaces.Dict(
        {
            "dial": spaces.Discrete(3, start=5),
            "my pair": spaces.Tuple([spaces.Box(10, 20, (1,))] * 2),
        }
    )
    action_space = spaces.Tuple(
        (spaces.MultiDiscrete([3, 2]), spaces.Dict(pour=spaces.Box(10, 20, (1,))))
    )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.dial, self.amount = self.np_random.integers(5, 8), self.np_random.uniform(12, 18)
        return {"dial": self.dial, "my pair": (np.float32([self.amount]), np.float32([10]))}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        (dial, is_large), poured = action[0], action[1]["pour"][0]
        scores = (
            dial == self.dial - 5,
            is_large == (self.amount > 15),
            abs(poured - self.amount) < 2,
        )
        return self.reset()[0], np.mean(scores), True, False, {}


def orders(count):
    return SyncVectorEnv([Order] * count)


@pytest.mark.exhaustive
def test_nested_observations_and_mixed_actions_are_learned_and_the_run_resumes():
    algorithm = APPO(rollout_steps=8, epochs=2, learning_rate=0.01)
    run, earned = learn(toy_config(Gymnasium(orders), algorithm, steps=20_000))
    assert run.config.networks.actor_inputs == ("dial", "my_pair_0", "my_pair_1")
    assert earned > 0.9
    # Half of all steps were resets, which the normaliser never saw.
    assert read_checkpoint(run, "agent")["actor:inputs:count"] == run.config.iterations * 128
    resume(run, {"total_steps": 21_000}, quiet=True)
    assert read_metrics(run)[-1]["episode/return"] > 0.85


class Lift(pettingzoo.ParallelEnv):
    """Each of two agents sees its own number. Both are rewarded only if both name theirs.

    Their reward depends on the sum, which only a central critic can know.
    """

    def __init__(self, leaves_early=False):
        self.possible_agents, self.leaves_early = ["a", "b"], leaves_early

    def observation_space(self, agent):
        return spaces.Discrete(3)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents = ["a", "b"]
        self.numbers = {agent: self.rng.integers(3) for agent in self.agents}
        return dict(self.numbers), {}

    def step(self, actions):
        assert list(actions) == self.agents
        # The second must name the next number, so a shared policy must know who it is.
        wanted = {"a": self.numbers["a"], "b": (self.numbers["b"] + 1) % 3}
        reward = (1 + sum(self.numbers.values())) * all(actions[a] == wanted[a] for a in actions)
        self.agents = self.agents[1:] if self.leaves_early else []
        ends = {agent: agent not in self.agents for agent in actions}
        each = functools.partial(dict.fromkeys, actions)
        return each(0), each(reward), ends, each(False), each({"lifted": reward > 0})


@pytest.mark.exhaustive
def test_agents_cooperate_with_one_policy_and_a_critic_that_sees_them_all():
    unexplained = {}
    for critic in [(), ("observation", "agent_index")]:
        changes = {"networks.critic_inputs": critic, "algorithm.entropy_weight": 0.05}
        run, unexplained[critic] = learn(
            toy_config(PettingZoo(Lift), changes=changes), "loss/value"
        )
        if not critic:
            assert run.config.networks.actor_inputs == ("observation", "agent_index")
            assert read_metrics(run)[-1]["env/lifted"] > 0.95  # Chance lifts one in nine.
    assert unexplained[()] < 0.3 * unexplained["observation", "agent_index"]


def test_each_team_learns_a_policy_of_its_own():
    changes = {"networks.teams": (0, 1), "algorithm.entropy_weight": 0.05}
    run, lifted = learn(toy_config(PettingZoo(Lift), changes=changes), "env/lifted")
    assert lifted > 0.9
    policy = load_policy(run)
    params = policy.weights.params
    blanked = params | {"team_1": jax.tree.map(np.zeros_like, params["team_1"])}
    for agent, expected in ((0, 1), (1, 0)):
        signals = {"observation": np.eye(3)[1], "agent_index": np.eye(2)[agent]}
        assert policy(0, signals)[1][0] == 1 + agent
        assert policy(0, signals, policy.weights.replace(params=blanked))[1][0] == expected
    with pytest.raises(InputError, match="a team for each agent"):
        fit(toy_config(PettingZoo(Lift), changes={"networks.teams": (0, 1, 1)}))


def test_an_agent_that_has_left_its_game_is_idle_until_the_next():
    _, step, _, _ = play(PettingZoo(Lift, {"leaves_early": True}), [0], steps=5)
    assert step.real.T.tolist() == [[0, 1, 0, 1, 0], [0, 1, 1, 1, 1]]
    assert step.terminated.T.tolist() == [[0, 1, 0, 1, 0], [0, 0, 1, 0, 1]]


def test_brax_ends_past_the_poles_limit_and_starts_each_episode_anew():
    task = Brax("inverted_pendulum", {"backend": "spring"})
    before, step, _, _ = play(task, [1], steps=30)
    assert step.terminated.sum() >= 2
    assert (np.abs(step.next_observation["observation"][step.terminated, 1]) > 0.2).all()
    firsts = before["observation"][1:][step.terminated[:-1]]
    assert (np.abs(firsts[:, 1]) < 0.02).all() and len(np.unique(firsts[:, 0])) == len(firsts)


def test_an_environment_may_write_into_its_old_state_as_braxs_ant_does():
    class Scribbler(Reach):
        def reset(self, key):
            return {"count": 0.0}, 0.0

        def step(self, state, action, key):
            state["count"] = 2
            return state, state["count"], 0.0, False

    assert play(PureJax(Scribbler), [0], steps=1)[1].next_observation["observation"].min() == 2


def test_playground_times_out_and_its_metrics_are_kept():
    before, step, stats, _ = play(Playground("CartpoleBalance", episode_steps=4), [1], 6, envs=1)
    assert step.truncated.ravel().tolist() == [0, 0, 0, 1, 0, 0]
    reached, seen = step.next_observation["observation"], before["observation"]
    assert np.isclose(reached[:-1], seen[1:]).all(axis=(1, 2)).tolist() == [1, 1, 1, 0, 1]
    assert "env/reward/upright" in stats.per_step


def test_an_outside_run_is_evaluated_as_it_trains_and_afterwards():
    changes = {"evaluate_every": 20, "algorithm.rollout_steps": 32, "algorithm.gamma": 0.98}
    run, best = learn(
        toy_config(Gymnasium("CartPole-v1"), None, 40_000, changes), "evaluation/return"
    )
    results = evaluate_run(run.path / "best", episodes=8)["nominal"]
    assert results["return"] == results["length"] > 150 and best > 150  # Chance earns 22.


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((4, 84, 84), (84, 84, 4)),
        ((4, 20, 30, 3), (20, 30, 12)),
        ((10, 10, 20), (10, 10, 20)),
        ((20, 30), (20, 30, 1)),
    ],
)
def test_pictures_end_up_with_their_channels_last(shape, expected):
    assert Observations(spaces.Box(0, 255, shape, np.uint8)).spaces["observation"].shape == expected


def test_an_infinite_observation_from_outside_gets_no_further():
    def make(count):
        spoil = functools.partial(TransformObservation, func=lambda x: np.where(x == 2, np.inf, x))
        return SyncVectorEnv([lambda: spoil(Stairs(9), observation_space=None)] * count)

    before, _, stats, _ = play(Gymnasium(make), [0], steps=4)
    assert stats.diverged.sum() == 2 and before["observation"].max() == 3


class Truncating(Reach):
    def reset(self, key):
        return 0, 0.0

    def step(self, state, action, key):
        return state + action[0], 0.0, 0.0, False


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        (Gymnasium("CartPol-v1"), {}, "could not make 'CartPol-v1'.*CartPole"),
        (Gymnasium("os:Env"), {}, "module to import"),
        (Gymnasium("CartPole-v1"), {"algorithm": SAC()}, "continuous actions"),
        (PureJax(Recall, history={"cu": 2}), {}, "Did you mean 'cue'"),
        (PureJax(Truncating), {}, "is int32 after reset.*0.0"),
        (Gymnasium(lambda _: orders(4)), {}, "its num_envs is 4"),
        (PureJax(object), {}, "action_size"),
        (PettingZoo(Lift), {"num_envs": 5}, "multiple of 2"),
    ],
)
def test_bad_environments_are_refused_by_name(task, changes, message):
    with pytest.raises(InputError, match=message):
        fit(toy_config(task, changes=changes))
