import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import Adam, fit, resume
from tests.small import BATCH, assert_same_run, small_config


def descend(soap, loss, weights, steps, rate=0.02):
    adam = Adam(1e9, lambda x: x, soap)

    def step(carry, _):
        return adam.step(lambda x: (loss(x), {}), *carry, rate)[:2], None

    return jax.lax.scan(step, (weights, adam.init(weights)), length=steps)[0][0]


def test_the_first_gradient_gives_the_bases_and_the_second_is_a_sign_step_in_them():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 4, 4)).astype(np.float32)
    adam = Adam(1e9, lambda x: x, soap=True)
    weights = {"kernel": jnp.zeros((4, 4)), "bias": jnp.zeros(2)}
    bias = jnp.array([4, -0.1])

    once, state, _ = adam.apply({"kernel": first, "bias": bias}, {}, weights, adam.init(weights), 1)
    np.testing.assert_array_equal(once["kernel"], 0)
    np.testing.assert_allclose(once["bias"], [-1, 1], atol=1e-4)

    twice, *_ = adam.apply({"kernel": second, "bias": bias}, {}, once, state, 1)
    left, _, right = np.linalg.svd(first)
    expected = -left @ np.sign(left.T @ second @ right.T) @ right
    np.testing.assert_allclose(twice["kernel"], expected, atol=1e-3)


def test_it_learns_from_the_difference_of_two_similar_frames_sooner_than_adam():
    rng = np.random.default_rng(0)
    frame, change = rng.normal(size=(2, 500, 4))
    inputs = np.hstack([frame, frame + 0.03 * change])

    def loss(weights):
        return jnp.square(inputs @ weights - 0.03 * change).mean()

    plain, soap = (loss(descend(x, loss, jnp.zeros((8, 4)), 150)) for x in (False, True))
    assert soap < plain / 2


@pytest.mark.exhaustive
def test_a_run_with_it_resumes_bit_for_bit():
    changes = {"algorithm.soap": True, "algorithm.advantage_knee": 4, "algorithm.first_gamma": 0.5}
    whole = fit(small_config("ppo_go1", changes), run_dir="whole", quiet=True)
    half = fit(small_config("ppo_go1", changes | {"total_steps": 2 * BATCH}), quiet=True)
    assert_same_run(resume(half, {"total_steps": 6 * BATCH}, quiet=True), whole)
