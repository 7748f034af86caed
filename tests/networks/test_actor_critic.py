import jax
import numpy as np
import pytest

from jaxrl_loco import Networks
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.spaces import Mirror, Space

INPUTS = Space(3, Mirror(np.array([1, 0, 2]), np.array([1, 1, -1])))
ACTIONS = Space(2, Mirror(np.array([1, 0]), np.array([-1, -1])))


@pytest.mark.parametrize(
    "options", [{"symmetric": False}, {}, {"varying_std": True}, {"actor_memory": (3,)}]
)
def test_symmetry_is_exact_when_on_whatever_the_weights(options):
    config = Networks(actor_sizes=(8,), **options)
    actor, rng = Actor(config, {"sensors": INPUTS}, ACTIONS), np.random.default_rng(0)
    shapes = jax.eval_shape(actor.init, jax.random.key(0))
    weights = jax.tree.map(lambda x: np.float32(rng.uniform(0.01, 0.3, x.shape)), shapes)
    left, right = (
        jax.jit(actor)(weights, actor.first_memory(), {"sensors": x}, np.zeros(2, bool)).policy
        for x in np.float32([[[1, 2, 3], [0, 1, 2]], [[2, 1, -3], [1, 0, -2]]])
    )
    assert np.allclose(right.mean, -left.mean[:, ::-1], atol=1e-5) == config.symmetric
    assert np.allclose(right.log_std, left.log_std[:, ::-1]) == config.symmetric
