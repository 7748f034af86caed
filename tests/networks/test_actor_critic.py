import jax
import numpy as np
import pytest

from jaxrl_loco import Networks
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.spaces import Mirror, Space

INPUTS = Space(3, Mirror(np.array([1, 0, 2]), np.array([1, 1, -1])))
ACTIONS = Space(2, Mirror(np.array([1, 0]), np.array([-1, -1])))


@pytest.mark.parametrize("symmetric", [True, False])
def test_symmetry_is_exact_when_on_whatever_the_weights(symmetric):
    actor = Actor(Networks(actor_sizes=(8,), symmetric=symmetric), {"sensors": INPUTS}, ACTIONS)
    rng = np.random.default_rng(0)
    weights = jax.tree.map(lambda x: rng.uniform(0.1, 1, x.shape), actor.init(jax.random.key(0)))
    _, left = actor(weights, (), {"sensors": np.array([1.0, 2.0, 3.0])}, True)
    _, right = actor(weights, (), {"sensors": np.array([2.0, 1.0, -3.0])}, True)
    assert np.allclose(right.mean, -left.mean[::-1], atol=1e-5) == symmetric
    assert np.allclose(right.log_std, left.log_std[::-1]) == symmetric
