import jax
import numpy as np
from scipy import stats

from jaxrl_loco.mdp.keys import named, robot_keys, uniform


def test_draws_are_uniform_and_independent_across_values_streams_robots_and_keys():
    keys = jax.random.split(jax.random.PRNGKey(0), 40)

    def draws(key):
        return jax.numpy.stack([uniform(named(key, name), -1, 3, (8,)) for name in "abcd"])

    values = np.array(jax.vmap(lambda key: jax.vmap(draws)(robot_keys(key, 128)))(keys))
    assert values.min() >= -1 and values.max() < 3
    assert stats.kstest(values.ravel(), stats.uniform(-1, 4).cdf).pvalue > 0.001
    for axis in range(4):
        pairs = np.histogram2d(values.ravel(), np.roll(values, 1, axis).ravel(), bins=16)[0]
        assert stats.chisquare(pairs.ravel()).pvalue > 0.001
