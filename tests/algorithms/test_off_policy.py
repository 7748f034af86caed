import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

from jaxrl_loco import SAC, TD3, InputError, load_config
from jaxrl_loco.algorithms.replay import Sample
from jaxrl_loco.training.building import Trainer
from tests.counter import Counter, Lesson
from tests.toys import Recall, learn, toy_config

QUICK = {"warmup_steps": 0, "batch_size": 32, "rollout_steps": 4, "learning_rate": 0.01}


class Unchanging(Counter):
    def step(self, env_params, state, action, key):
        return super().step(env_params, state - 1, action, key)


def targets(config, slopes=(0, 0), **networks):
    """For 4,000 like steps, whose target critics say 3 and 5, plus a slope times the action."""
    lesson = Lesson(config, Counter(), **networks)
    target = tuple(
        {"output": {"kernel": jnp.array([[0.0], [slope]]), "bias": jnp.array([bias])}}
        for bias, slope in zip((3.0, 5.0), slopes, strict=True)
    )
    ones, seen = jnp.ones(4000), {"count": jnp.zeros((4000, 1))}
    batch = Sample(seen, seen["count"], 2 * ones, 0.5 * ones, seen, ones > 0)
    state = lesson.state.replace(target=target)
    return jax.jit(lesson.learner.target)(state, batch, jax.random.key(0))


@pytest.mark.parametrize(("twins", "value"), [("min", 3), ("mean", 4)])
def test_a_target_is_the_scaled_reward_and_the_twins_discounted_value(twins, value):
    np.testing.assert_allclose(targets(TD3(twins=twins, reward_scale=10.0)), 20 + 0.5 * value)


def test_td3_smooths_its_target_with_clipped_noise():
    noise = (targets(TD3(smoothing=0.2, smoothing_limit=0.3), slopes=(1, 1)) - 3.5) / 0.5
    assert np.abs(noise).max() == pytest.approx(0.3, abs=1e-5)
    assert np.mean(np.abs(noise) < 0.2) == pytest.approx(0.683, abs=0.03)


def test_sacs_target_earns_the_temperature_times_the_entropy():
    found = targets(SAC(initial_temperature=2.0), initial_std=0.1, tanh_limit=100.0).mean()
    assert found == pytest.approx(2 + 0.5 * (3 + 2 * norm(scale=0.1).entropy()), abs=0.04)


@pytest.mark.parametrize(
    "config",
    [
        SAC(**QUICK, updates_per_step=0.5, target_entropy=-1.0),
        TD3(**QUICK, updates_per_step=0.5, actor_every=4, atoms=21, value_range=(-2, 2)),
    ],
)
def test_each_finds_the_best_action_and_its_value_through_time_outs(config):
    config = type(config)(**vars(config) | {"gamma": 0.4, "n_steps": 2})
    lesson = Lesson(config, Unchanging(episode_steps=1, goal=0.6), envs=8, critic_sizes=(32,))
    for _ in range(60):
        metrics = lesson.learn()
    assert lesson.best_action() == pytest.approx(0.6, abs=0.1)
    # Every step times out, and gives nearly 1. Were those ends final, the value would be 1.
    assert -metrics["loss/policy"] == pytest.approx(1 / (1 - 0.4), abs=0.1)
    optimisers = lesson.state.critic_optimiser, lesson.state.actor_optimiser
    assert [state.count for state in optimisers] == [960, 960 / config.actor_every]
    if isinstance(config, SAC):
        assert metrics["policy/entropy"] == pytest.approx(-1.0, abs=0.25)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"networks.distribution": "gaussian"}, "bounded actions"),
        ({"algorithm.replay_size": 10**10}, r"543 bytes need 5,430\.0 GB.*replay_size"),
        ({"algorithm.demonstrations": "nowhere.npz"}, "Cannot read algorithm.demonstrations"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_compiled(changes, message):
    with pytest.raises(InputError, match=message):
        Trainer(load_config("sac_go1", changes))


def test_exploration_noise_is_held_for_its_steps():
    lesson = Lesson(TD3(rollout_steps=7, noise_steps=3), Counter(episode_steps=1))
    actions = np.ravel(lesson.collect().transitions.decision)
    assert (np.diff(actions) != 0).tolist() == [False, False, True, False, False, True]


class Remember(Recall):
    """The sign is named by a float."""

    action_choices = ()
    action_size = 1

    def step(self, state, action, key):
        return super().step(state, action > 0, key)


@pytest.mark.parametrize("kind", [SAC, pytest.param(TD3, marks=pytest.mark.exhaustive)])
def test_a_memory_recalls_a_sign_that_is_out_of_sight(kind):
    algorithm = kind(
        rollout_steps=8, batch_size=64, warmup_steps=500, learning_rate=5e-3, sequence_length=4,
        replay_size=4000, updates_per_step=0.1,
    )  # fmt: skip
    memories = {"networks.actor_memory": (8,), "networks.critic_memory": (8,)}
    changes = memories | {"networks.critic_inputs": ("cue",)}
    assert learn(toy_config(Remember, algorithm, 12_000, changes))[1] > 0.85  # Chance is 0.5.
