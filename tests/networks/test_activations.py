import jax
import numpy as np

from jaxrl_loco.networks.activations import elu


def test_the_quick_elu_and_its_slope_are_those_of_jax():
    x = np.float32([-100, -3, -0.5, 0, 1e-3, 2, 100])
    ours, theirs = (jax.vmap(jax.value_and_grad(elu))(x) for elu in (elu, jax.nn.elu))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
