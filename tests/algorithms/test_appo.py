import chex
import jax
import numpy as np
import pytest
from scipy.stats import norm

from jaxrl_loco import APPO
from tests.counter import Counter, Lesson, linear


@pytest.mark.parametrize("cap", [1.0, 2.0])
def test_the_ratio_and_the_advantage_are_impacts(cap):
    lesson = Lesson(APPO(ratio_cap=cap), Counter(falls_at=1), envs=4, initial_std=1.0)
    agent, rollout = lesson.state.agent, lesson.collect().transitions
    agent = agent.replace(actor=linear(agent.actor, 0, 0.3), critic=linear(agent.critic, 0, 0))
    state = lesson.state.replace(agent=agent, target=linear(agent.actor, 0, 1.0).params)
    batch = lesson.batch(state, rollout)

    sample = np.asarray(rollout.decision.sample[..., 0])
    behaviour, policy, target = (norm.pdf(sample, mean) for mean in (0, 0.3, 1.0))
    assert (behaviour / target > cap).any() and (behaviour / target < cap).any()
    expected = np.minimum(behaviour / target, cap) * policy / behaviour
    np.testing.assert_allclose(policy / np.exp(batch.anchor_log_prob), expected, rtol=1e-4)
    # Each episode is one step, which gives 1 against a value of 0.
    np.testing.assert_allclose(batch.advantage, np.minimum(target / behaviour, 1), rtol=1e-4)


def test_the_target_moves_by_tau_once_a_period():
    lesson = Lesson(APPO(tau=0.25, target_every=2), Counter(goal=1.0))
    first = lesson.state.target
    lesson.learn()
    chex.assert_trees_all_equal(lesson.state.target, first)
    lesson.learn()
    expected = jax.tree.map(
        lambda a, b: 0.75 * a + 0.25 * b, first, lesson.state.agent.actor.params
    )
    chex.assert_trees_all_close(lesson.state.target, expected)


def test_the_window_keeps_the_most_recent_rollouts():
    lesson, seen = Lesson(APPO(window=3), Counter(goal=1.0)), []
    for _ in range(4):
        lesson.learn()
        seen.append(lesson.transitions)
    chex.assert_trees_all_equal([held[0] for held in lesson.state.recent], [seen[3], seen[2]])
    assert lesson.state.agent.returns.count == 4 * 3 * APPO().rollout_steps
