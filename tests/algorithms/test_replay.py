import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl_loco.algorithms.q_values import CategoricalValue
from jaxrl_loco.algorithms.replay import Experience, Recall, Replay

ROWS, GAMMA, N_STEPS = 5, 0.5, 3

add = jax.jit(Replay.add)
look_up = jax.jit(lambda replay, age: replay.look_up(age, 0 * age, N_STEPS, GAMMA))


def two_steps(first, kinds):
    """Step t sees t, leads to t + 0.5, and gives 10 t."""
    t, kinds = np.float32([[first], [first + 1]]), np.array(kinds)[:, None]
    flags = kinds == "falls", kinds == "times out", kinds != "idle"
    return Experience({"t": t}, t, 10 * t, {"t": t + 0.5}, *flags)


KINDS = st.sampled_from(["goes on", "goes on", "goes on", "falls", "times out", "idle"])


@given(st.lists(st.tuples(KINDS, KINDS), min_size=1, max_size=8))
def test_n_step_samples_match_a_plain_loop_however_the_ring_has_turned(pairs):
    replay, kinds = Replay.empty(two_steps(0, pairs[0]), ROWS), []
    for pair in pairs:
        replay = add(replay, two_steps(len(kinds), pair))
        kinds += pair
    assert replay.filled == min(ROWS, len(kinds))

    sample = jax.device_get(look_up(replay, np.arange(ROWS)))
    for age in range(replay.filled):
        first = last = len(kinds) - 1 - age
        while (
            last - first + 1 < N_STEPS
            and kinds[last] not in ("falls", "times out")
            and kinds[last + 1 : last + 2] not in ([], ["idle"])
        ):
            last += 1
        reward = sum(GAMMA ** (t - first) * 10 * t for t in range(first, last + 1))
        discount = 0 if kinds[last] == "falls" else GAMMA ** (last - first + 1)
        assert (sample.observation["t"][age], sample.action[age]) == (first, first)
        assert sample.next_observation["t"][age] == last + 0.5
        assert (sample.reward[age], sample.discount[age]) == pytest.approx((reward, discount))
        assert sample.real[age] == (kinds[first] != "idle")


def test_only_rows_that_were_written_are_sampled():
    steps = two_steps(7, ("goes on", "goes on"))
    sample = add(Replay.empty(steps, ROWS), steps).sample(jax.random.key(0), 50, 1, GAMMA)
    assert set(sample.action.tolist()) == {7, 8}


def test_a_categorical_target_shares_each_atom_between_its_neighbours():
    logits = np.log(np.float32([[0.2, 0.3, 0.5]] * 3))
    target = CategoricalValue(3, 0, 2).target(logits, np.array([0.5, 1, 9]), np.array([0.5, 0, 1]))
    np.testing.assert_allclose(target, [[0.1, 0.65, 0.25], [0, 1, 0], [0, 0, 1]], atol=1e-6)


def test_a_memory_is_given_the_steps_before_and_starts_anew_after_an_end_and_at_the_oldest():
    def remembering(first, kinds):
        steps = two_steps(first, kinds)
        return steps.replace(memory=100 + steps.action[..., None])

    replay = Replay.empty(remembering(0, ["goes on"] * 2), ROWS)
    for first, last in ((0, "goes on"), (2, "falls"), (4, "goes on")):
        replay = replay.add(remembering(first, ["goes on", last]))
    sample = replay.look_up(np.array([0, 3]), np.zeros(2, int), 2, GAMMA, Recall(3, 1))
    now, after = sample.observation, sample.next_observation
    assert now.observations["t"][0].tolist() == [3, 4, 5] and now.memory[0] == 103
    assert now.start.tolist() == [[False, True, False], [True, True, False]]
    assert after.observations["t"].tolist() == [[3, 4, 5, 5.5], [1, 2, 3, 3.5]]
