import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import PPO, fit
from jaxrl_loco.controller.policies import JaxPolicy
from jaxrl_loco.networks.dense import Dense
from tests.counter import Counter, Lesson
from tests.small import BATCH, small_config


def output_and_gradient(layer, variables, x):
    y, pull_back = jax.vjp(layer.apply, variables, x)
    return y, pull_back(jnp.cos(y))


@pytest.mark.parametrize("inputs", [5, 64])
def test_a_layer_and_its_gradient_are_those_of_flax(inputs):
    x = jax.random.normal(jax.random.key(0), (3, 2, inputs))
    variables = nn.Dense(7, bias_init=nn.initializers.normal(1)).init(jax.random.key(1), x)
    ours, theirs = (output_and_gradient(x_to_y, variables, x) for x_to_y in (Dense(7), nn.Dense(7)))
    chex.assert_trees_all_close(ours, theirs, atol=1e-5)


def test_mixed_precision_rounds_the_operands_and_accumulates_in_float32():
    # With eight bits, bfloat16 cannot hold 1 + 2^-10, and a running sum of ones would stop at 256.
    params = {"kernel": jnp.ones((300, 1)), "bias": jnp.zeros(1)}
    x = jnp.full((2, 300), 1 + 2**-10)
    y, gradient = output_and_gradient(Dense(1, arithmetic="bfloat16"), {"params": params}, x)
    np.testing.assert_array_equal(y, 300)
    chex.assert_type(jax.tree.leaves((y, gradient)), jnp.float32)


def test_mixed_precision_finds_the_best_action():
    sizes = {"actor_sizes": (8,), "critic_sizes": (8,)}
    env = Counter(falls_at=1, goal=0.6)
    lesson = Lesson(PPO(mixed_precision=True), env, envs=16, **sizes)
    for _ in range(60):
        lesson.learn()
    assert lesson.best_action() == pytest.approx(0.6, abs=0.1)
    update = lesson.update.lower(lesson.state, lesson.transitions, 0.0, jax.random.key(0))
    assert "bf16" in update.as_text()


@pytest.mark.exhaustive
def test_the_controller_of_a_mixed_precision_run_is_float32():
    changes = {"algorithm.mixed_precision": True, "total_steps": BATCH}
    policy = JaxPolicy(fit(small_config("ppo_go1", changes), quiet=True))
    signals = {name: np.ones(size, np.float32) for name, size in policy.signal_sizes.items()}
    program = jax.jit(policy).lower(np.zeros(policy.state_size, np.float32), signals).as_text()
    assert "dot_general" in program and "bf16" not in program
