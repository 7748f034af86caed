import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from jaxrl_loco.networks.distributions import Gaussian, Mixed, SquashedGaussian

MEAN, STD = np.array([0.4, -1.0]), np.array([0.5, 1.2])


def test_a_gaussian_agrees_with_scipy():
    policy, x = Gaussian(MEAN, np.log(STD)), np.array([0.1, 2.0])
    assert policy.log_prob(x) == pytest.approx(norm.logpdf(x, MEAN, STD).sum())
    assert policy.entropy() == pytest.approx(norm.entropy(MEAN, STD).sum())


def test_samples_have_the_right_moments():
    samples = Gaussian(np.tile(MEAN, (20_000, 1)), np.log(STD)).sample(jax.random.key(0))
    np.testing.assert_allclose([samples.mean(0), samples.std(0)], [MEAN, STD], atol=0.03)


def test_kl_agrees_with_its_integral():
    p, q = norm(0.4, 0.5), norm(-1.0, 1.2)
    expected = quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -6, 6)[0]
    ours = Gaussian(MEAN[:1], np.log(STD[:1])).kl(Gaussian(MEAN[1:], np.log(STD[1:])))
    assert ours == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("i", [0, 1])
def test_a_squashed_density_integrates_to_one_and_has_that_entropy(i):
    policy = SquashedGaussian(MEAN[i, None], np.log(STD[i, None]))
    actions = np.linspace(-1, 1, 400_001)[1:-1]
    log_density = np.asarray(policy.log_prob(np.arctanh(actions)[:, None]), float)
    density = np.exp(log_density)
    assert np.trapezoid(density, actions) == pytest.approx(1, abs=1e-3)
    assert policy.entropy() == pytest.approx(
        -np.trapezoid(density * log_density, actions), abs=3e-3
    )


def test_a_saturated_squash_stays_finite():
    policy = SquashedGaussian(jnp.array([50.0]), jnp.zeros(1))
    assert policy.mode() == 1
    assert policy.log_prob(policy.mean) == pytest.approx(norm.logpdf(0) + 100 - np.log(4))


def test_a_mixed_distribution_is_the_product_of_its_parts():
    chances, other = np.array([0.2, 0.5, 0.3]), np.array([0.6, 0.3, 0.1])
    unit = Gaussian(np.zeros(1), np.zeros(1))
    ours, theirs = (Mixed(unit, (np.log(x), np.log([0.9, 0.1]))) for x in (chances, other))
    normal_at_1 = -0.5 - 0.5 * np.log(2 * np.pi)
    assert np.isclose(ours.log_prob(np.array([1.0, 2, 1])), normal_at_1 + np.log(0.3 * 0.1))
    assert np.isclose(ours.kl(theirs), np.sum(chances * np.log(chances / other)))
    assert np.isclose(ours.entropy(), 1.418939 + 1.029653 + 0.325083)
    assert ours.mode().tolist() == [0, 1, 0]
    samples = jax.vmap(ours.sample)(jax.random.split(jax.random.key(0), 4000))
    np.testing.assert_allclose(np.bincount(np.int32(samples[:, 1])) / 4000, chances, atol=0.03)
