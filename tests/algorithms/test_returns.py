import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl_loco import gae, vtrace

T = 7
seeds, shares = st.integers(0, 10**6), st.floats(0, 1)


def random_steps(seed):
    rng = np.random.default_rng(seed)
    return (*rng.normal(size=(3, T)), *(rng.random((2, T)) < 0.2)), rng.normal(size=T)


def vtrace_by_definition(steps, ratio, gamma, lam, rho_max, c_max):
    """Equation 1 of the IMPALA paper, summed forwards to the end of each episode."""
    rewards, values, next_values, terminated, truncated = steps
    rho, c = np.minimum(ratio, rho_max), lam * np.minimum(ratio, c_max)
    bootstrap, ended = np.where(terminated, 0, next_values), terminated | truncated
    targets = values.copy()
    for s in range(T):
        for t in range(s, T):
            delta = rewards[t] + gamma * bootstrap[t] - values[t]
            targets[s] += gamma ** (t - s) * np.prod(c[s:t]) * rho[t] * delta
            if ended[t]:
                break
    for t in range(T - 1):
        if not ended[t]:
            bootstrap[t] += lam * (targets[t + 1] - values[t + 1])
    return rho * (rewards + gamma * bootstrap - values), targets


@given(seeds, shares, shares, st.floats(0.5, 3), st.floats(0.5, 3))
def test_vtrace_matches_its_definition(seed, gamma, lam, rho_max, c_max):
    steps, log_rhos = random_steps(seed)
    actual = vtrace(*steps, log_rhos, gamma=gamma, lam=lam, rho_max=rho_max, c_max=c_max)
    expected = vtrace_by_definition(steps, np.exp(log_rhos), gamma, lam, rho_max, c_max)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


@given(seeds, shares, shares)
def test_gae_is_the_on_policy_case(seed, gamma, lam):
    steps, _ = random_steps(seed)
    expected = vtrace_by_definition(steps, np.ones(T), gamma, lam, 1, 1)
    np.testing.assert_allclose(gae(*steps, gamma=gamma, lam=lam), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [
        (0, 0, [2.5, 3.0, 4.0]),
        (0, 1, [4.0, 6.0, 4.0]),
        (1, 0, [1.5, 1.0, 4.0]),
        (1, 1, [1.5, 1.0, 4.0]),
    ],
)
def test_only_a_time_out_bootstraps_and_no_trace_crosses_an_end(terminated, truncated, expected):
    next_values = [0, 10 if terminated or truncated else 0, 6]
    ends = [0, terminated, 0], [0, truncated, 0]
    _, targets = gae([1, 1, 1], [0, 0, 0], next_values, *ends, gamma=0.5, lam=1.0)
    np.testing.assert_allclose(targets, expected)


def test_columns_of_a_batch_are_independent():
    first, second = random_steps(0)[0], random_steps(1)[0]
    together = gae(
        *(np.stack(pair, 1) for pair in zip(first, second, strict=True)), gamma=0.9, lam=0.8
    )
    np.testing.assert_allclose(together[0][:, 1], gae(*second, gamma=0.9, lam=0.8)[0], atol=1e-6)
