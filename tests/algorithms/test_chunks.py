import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import APPO
from jaxrl_loco.algorithms import chunks
from jaxrl_loco.networks.normaliser import real_mean
from tests.counter import Counter, Lesson, linear

STEPS, SEQUENCES = 8, 96  # three chunks


@pytest.mark.parametrize(
    ("steps", "sequences", "width"), [(1, 2048, 256), (24, 96, 12), (1, 100, 100), (16, 37, 37)]
)
def test_a_chunk_is_the_first_even_share_with_about_256_rows_or_more(steps, sequences, width):
    assert chunks.chunk_width(steps, sequences) == width


def test_an_accelerator_takes_a_batch_whole(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert chunks.chunk_width(1, 2048) == 2048


def test_mapping_keeps_each_sequence_whole_and_in_its_place():
    x = np.arange(STEPS * SEQUENCES * 2).reshape(STEPS, SEQUENCES, 2)
    np.testing.assert_array_equal(chunks.map_chunks(lambda x: x.cumsum(0), x), x.cumsum(0))


@pytest.mark.parametrize("masked", [False, True])
def test_the_accumulated_gradient_is_that_of_the_mean_over_all_real_steps(masked):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(STEPS, SEQUENCES)).astype(np.float32)
    # None of the first chunk is real, and more of the third than of the second.
    real = rng.uniform(size=x.shape) < np.linspace(-0.6, 1, SEQUENCES) if masked else None

    def loss(weight, chunk, key):
        x, real = chunk
        return real_mean(jnp.square(weight * x), real), {"x": real_mean(x, real)}

    gradient, metrics = chunks.accumulate_gradient(loss, 3.0, (x, real), real, jax.random.key(0))
    kept = x[real] if masked else x
    assert gradient == pytest.approx(6 * np.square(kept).mean(), rel=1e-5)
    assert metrics["x"] == pytest.approx(kept.mean(), rel=1e-5)


def test_each_successor_is_valued_when_more_episodes_end_than_one_chunk_holds():
    raw = {"normalise_observations": False, "normalise_values": False}
    lesson = Lesson(APPO(rollout_steps=STEPS), Counter(episode_steps=2), envs=SEQUENCES, **raw)
    agent = lesson.state.agent.replace(critic=linear(lesson.state.agent.critic, 10, 1))
    rollout = lesson.collect().transitions
    assert 256 < rollout.truncated.sum() < 512
    values = lesson.learner.values(agent, lesson.state.critic_memory, rollout)
    np.testing.assert_allclose(values.after, 10 * rollout.next_observation["count"][..., 0] + 1)


def test_a_recurrent_update_in_chunks_is_the_update_in_one_piece(monkeypatch):
    def learn():
        config = APPO(rollout_steps=STEPS, epochs=2, minibatches=1, smoothness_weight=1.0)
        memories = {"actor_memory": (2,), "critic_memory": (2,)}
        lesson = Lesson(config, Counter(episode_steps=5, goal=1.0), envs=SEQUENCES, **memories)
        return lesson.learn(), lesson.state.critic_memory

    in_chunks = learn()
    monkeypatch.setattr(chunks, "_ROWS", STEPS * SEQUENCES)
    chex.assert_trees_all_close(in_chunks, learn(), rtol=1e-3, atol=1e-6)
