import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import PPO
from jaxrl_loco.core.episodes import advance, begin
from tests.counter import Counter, Lesson


def test_a_transition_keeps_its_true_successor_across_a_reset():
    steps = Lesson(PPO(rollout_steps=6), Counter(episode_steps=4)).collect().transitions
    assert steps.observation["count"].ravel().tolist() == [0, 1, 2, 3, 0, 1]
    assert steps.next_observation["count"].ravel().tolist() == [1, 2, 3, 4, 1, 2]
    assert steps.truncated.ravel().tolist() == [0, 0, 0, 1, 0, 0]
    assert steps.start.ravel().tolist() == [1, 0, 0, 0, 1, 0]
    assert not steps.terminated.any()


def test_a_fall_on_the_last_step_is_not_a_time_out():
    rollout = Lesson(PPO(rollout_steps=4), Counter(episode_steps=4, falls_at=4)).collect()
    assert rollout.transitions.terminated.ravel().tolist() == [0, 0, 0, 1]
    assert not rollout.transitions.truncated.any()
    assert rollout.stats.per_episode["episode/fall_rate"] == 1


def test_the_tally_holds_raw_returns_of_finished_episodes_only():
    stats = Lesson(PPO(rollout_steps=10), Counter(episode_steps=4)).collect().stats
    assert stats.episodes == 2
    assert stats.per_episode["episode/return"] == 8
    assert stats.per_episode["episode/length"] == 8
    assert stats.per_episode["episode/timeout_rate"] == 2


def test_time_outs_are_staggered_and_stay_so():
    steps = Lesson(PPO(rollout_steps=12), Counter(episode_steps=4), envs=8).collect().transitions
    np.testing.assert_array_equal(steps.truncated.sum(axis=1), 2)


def test_no_first_episode_is_empty_or_too_long():
    limit = begin(Counter(episode_steps=500), jnp.zeros(3000), jax.random.key(0)).limit
    assert (limit.min(), limit.max()) == (1, 500)


class Marked(Counter):
    """An episode starts from its row's parameter, less the last count, plus a random fraction."""

    resets_any_rows = True

    def reset(self, env_params, key, last=None):
        count = env_params + jax.random.uniform(key, env_params.shape) / 2
        count -= 0 if last is None else last
        return count, {"count": count[:, None]}


@pytest.mark.parametrize("endings", [0, 1, 32, 70, 100])
def test_a_large_batch_resets_each_ended_row_from_its_own_past_and_no_other(endings):
    env, params = Marked(episode_steps=9), 10 * np.arange(100, dtype=np.float32)
    ends = np.random.default_rng(0).permutation(100) < endings
    last = np.arange(100, dtype=np.float32)
    episodes = begin(env, params, jax.random.key(0))
    episodes = episodes.replace(state=last - 1, limit=np.where(ends, 1, 9))
    after = advance(env, episodes, jnp.zeros((100, 1)), jax.random.key(1))[0]
    np.testing.assert_array_equal(np.floor(after.state), np.where(ends, params - last, last))
    np.testing.assert_array_equal(after.observation["count"][:, 0], after.state)
    # Groups of rows that shared a key would repeat their fractions.
    assert len(np.unique(np.round(after.state[ends] % 1, 4))) >= 0.9 * endings
