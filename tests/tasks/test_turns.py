"""Games with turns, and action masks."""

import jax
import jax.numpy as jnp
import numpy as np
import pettingzoo
import pytest

from jaxrl_loco import (
    Config,
    InputError,
    Networks,
    PettingZoo,
    Space,
    export_run,
    fit,
    load_config,
    load_controller,
)
from jaxrl_loco.adapters.turns import Turns
from jaxrl_loco.networks.actor_critic import Actor

GAME = "classic/tictactoe-v3"
SPACES = {"board": Space(2), "legal": Space(4)}
CHOICE = Space(0, choices=(4,), mask="legal")


def policy_for(legal, params=None):
    actor = Actor(Networks(), SPACES, CHOICE)
    weights = actor.init(jax.random.key(0))
    seen = {"board": jnp.ones(2), "legal": jnp.array(legal, float)}
    weights = weights.replace(params=params or weights.params)
    return actor.step(weights, actor.first_memory(), seen, jnp.array(True)).policy, weights.params


def test_a_masked_choice_has_no_chance():
    policy, _ = policy_for([0, 1, 0, 1])
    np.testing.assert_allclose(np.exp(policy.log_chances[0]), [0, 0.5, 0, 0.5], atol=0.02)
    assert np.exp(policy.log_chances[0])[[0, 2]].tolist() == [0, 0]
    assert policy.entropy() == pytest.approx(np.log(2), abs=0.01) and policy.kl(policy) == 0


def test_an_agent_that_waits_has_no_gradient():
    def size(legal):
        slope = jax.grad(lambda x: policy_for(legal, x)[0].log_prob(jnp.array([1.0])))
        return sum(np.abs(x).sum() for x in jax.tree.leaves(slope(policy_for(legal)[1])))

    assert size([0, 0, 0, 0]) == 0 < size([1, 1, 0, 0])


def test_an_actor_must_read_its_mask():
    with pytest.raises(InputError, match="Add 'legal'"):
        Actor(Networks(actor_inputs=("board",)), SPACES, CHOICE)


def test_a_mask_must_fit_the_choices():
    task = PettingZoo(GAME, action_mask="agent_index")
    with pytest.raises(InputError, match="9 choices"):
        Config(task=task).build_env()


def test_the_loser_is_told_on_the_winners_turn():
    game = Turns(pettingzoo.make("aec", GAME))
    seen, _ = game.reset(seed=0)
    assert [x["action_mask"].sum() for x in seen.values()] == [9, 0]
    for move in (0, 3, 1, 4):
        seen, rewards, ended, _, _ = game.step(dict.fromkeys(game.agents, move))
        assert not any(rewards.values()) and not any(ended.values())
    assert seen["player_1"]["action_mask"].tolist() == [0, 0, 1, 0, 0, 1, 1, 1, 1]
    assert not seen["player_2"]["action_mask"].any()
    _, rewards, ended, _, _ = game.step({"player_1": 2, "player_2": 8})
    assert rewards == {"player_1": 1, "player_2": -1} and all(ended.values()) and not game.agents


def test_the_mask_reaches_the_export():
    small = {"total_steps": 256, "num_envs": 8, "algorithm.soap": False}
    export_run(fit(load_config("ppo_tictactoe", small), quiet=True), "out")
    controller = load_controller("out/controller.onnx")
    for only in range(9):
        signals = {
            "observation": np.zeros(18),
            "agent_index": [1, 0],
            "action_mask": np.eye(9)[only],
        }
        assert controller.step(controller.initial_state(), signals)[1] == [only]
