import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.networks.normaliser import Normaliser

DATA = np.random.default_rng(0).normal([5, -100], [2, 0.5], (90, 2)) + np.arange(90)[:, None] / 30


def test_batches_merge_to_the_moments_of_the_whole():
    normaliser = Normaliser.create((2,))
    for batch in np.split(DATA, [10, 50]):
        normaliser = normaliser.update(batch, lambda x: x)
    np.testing.assert_allclose(
        [normaliser.mean, normaliser.variance], [DATA.mean(0), DATA.var(0)], 1e-4
    )
    np.testing.assert_allclose(normaliser.denormalise(normaliser.normalise(DATA)), DATA, atol=1e-4)


def test_devices_agree_on_the_moments_of_all_their_data():
    def update(share):
        return Normaliser.create((2,)).update(share, lambda x: jax.lax.pmean(x, "devices"))

    merged = jax.vmap(update, axis_name="devices")(DATA.reshape(3, 30, 2))
    np.testing.assert_allclose(merged.variance, np.tile(DATA.var(0), (3, 1)), 1e-4)


def test_the_count_passes_two_to_the_31():
    old = Normaliser(jnp.zeros(()), jnp.ones(()), jnp.float32(2**31))
    new = old.update(jnp.ones(4096), lambda x: x)
    assert float(new.count) == 2**31 + 4096
    np.testing.assert_allclose(new.mean, 4096 / 2**31, 1e-4)
