import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import APPO, PPO
from jaxrl_loco.algorithms.ppo import Batch, second_differences
from jaxrl_loco.algorithms.schedules import adapt_kl_coefficient, adapt_learning_rate
from jaxrl_loco.networks.distributions import Gaussian
from tests.counter import Counter, Lesson, linear

RAW = {"normalise_observations": False, "normalise_values": False, "initial_std": 1.0}


@pytest.mark.parametrize("algorithm", [PPO, APPO])
def test_value_targets_under_a_four_step_limit_match_a_hand_calculation(algorithm):
    lesson = Lesson(algorithm(rollout_steps=6, gamma=0.5, lam=1.0), Counter(episode_steps=4), **RAW)
    agent = lesson.state.agent
    state = lesson.state.replace(agent=agent.replace(critic=linear(agent.critic, 10, 0)))
    batch = lesson.batch(state, lesson.collect().transitions)
    # V is ten times the count. The time-out reaches count 4, so its target is 1 + 40 / 2 = 21.
    np.testing.assert_allclose(batch.value_target.ravel(), [4.375, 6.75, 11.5, 21, 6.5, 11], 1e-5)


def loss_terms(config, ratios, advantages, kl_coefficient=0.0, real=None):
    """The loss of a standard normal policy, and of a critic that has gone from 0 to 1."""
    lesson, n = Lesson(config, Counter(), **RAW), len(ratios)
    agent = lesson.state.agent
    agent = agent.replace(actor=linear(agent.actor, 0, 0), critic=linear(agent.critic, 0, 1))
    zeros = jnp.zeros((n, 1))
    batch = Batch(
        observation={"count": zeros},
        actor_memory=jnp.zeros((n, 0)),
        critic_memory=jnp.zeros((n, 0)),
        real=real,
        extras={},
        start=jnp.zeros(n, bool),
        sample=zeros,
        anchor=Gaussian(zeros + 2, zeros),
        anchor_log_prob=-0.5 * np.log(2 * np.pi) - np.log(ratios),
        advantage=jnp.array(advantages),
        value=jnp.zeros(n),
        value_target=jnp.full(n, 3.0),
        entropy_weight=jnp.full(n, config.entropy_weight),
    )
    return lesson.learner.loss(agent, batch, kl_coefficient, jax.random.key(0))[1]


def test_the_surrogate_is_clipped_only_where_that_is_pessimistic():
    terms = loss_terms(PPO(clip=0.2), ratios=[2, 2, 0.5, 0.5], advantages=[1, -1, 1, -1])
    assert terms["loss/policy"] == pytest.approx(-(1.2 - 2 + 0.5 - 0.8) / 4, abs=1e-6)


@pytest.mark.parametrize(("value_clip", "error"), [(None, 2.0), (0.25, 2.75), (5.0, 2.0)])
def test_the_value_clip_takes_the_larger_error(value_clip, error):
    assert loss_terms(PPO(value_clip=value_clip), [1], [0])["loss/value"] == 0.5 * error**2


def test_the_value_clip_does_not_bind_before_the_critic_has_moved():
    losses = [
        Lesson(PPO(epochs=1, minibatches=1, value_clip=clip), Counter()).learn()["loss/value"]
        for clip in (None, 0.01)
    ]
    assert losses[0] == pytest.approx(losses[1])


def test_the_total_weighs_value_entropy_and_kl():
    terms = loss_terms(PPO(value_weight=0.5, entropy_weight=0.1), [1], [0], kl_coefficient=3.0)
    entropy, kl = 0.5 * np.log(2 * np.pi * np.e), 2.0
    assert terms["loss/total"] == pytest.approx(0.5 * 2 - 0.1 * entropy + 3 * kl)


@pytest.mark.parametrize(("steps", "share"), [(0, 1), (50, 0.96), (500, 0.6), (2000, 0.2)])
def test_the_entropy_bonus_decays_with_the_rate_but_has_no_warm_up(steps, share):
    schedule = {"decay_steps": 1000, "decay_to": 0.2, "rate_warmup_steps": 100}
    config = PPO(entropy_weight=0.5, decay_entropy=True, value_weight=0, **schedule)
    terms = Lesson(config, Counter(), **RAW).learn(float(steps))
    bonus = terms["loss/policy"] - terms["loss/total"]
    assert bonus == pytest.approx(0.5 * share * float(terms["policy/entropy"]), rel=1e-4)


def test_smoothness_adds_the_log_of_the_means_second_differences_to_the_loss():
    config = PPO(smoothness_weight=0.5, rollout_steps=3, epochs=1, minibatches=1)
    lesson = Lesson(config, Counter(), **RAW)
    rollout = lesson.collect().transitions
    agent = lesson.state.agent.replace(actor=linear(lesson.state.agent.actor, 2, 0))
    counts = jnp.reshape(jnp.array([0.0, 1.0, 0.0]), (3, 1, 1))
    batch = lesson.batch(lesson.state, rollout).replace(observation={"count": counts})
    total, terms = lesson.learner.loss(agent, batch, 0.0, jax.random.key(0))
    expected = 0.5 * np.log1p((0 - 2 * 2 + 0) ** 2) / 3
    assert total - terms["loss/policy"] - terms["loss/value"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "networks"),
    [
        (PPO(), {}),
        (PPO(schedule="kl_minibatch", value_clip=0.2), {"distribution": "tanh"}),
        (PPO(schedule="kl_epoch", kl_penalty=0.2), RAW),
        (APPO(window=3, tau=0.5, ratio_cap=2.0, kl_penalty=0.2, learning_rate=0.01), {}),
    ],
)
def test_each_variant_finds_the_best_action(algorithm, networks):
    lesson = Lesson(algorithm, Counter(episode_steps=1, goal=0.6), envs=16, **networks)
    for _ in range(60):
        lesson.learn()
    assert lesson.best_action() == pytest.approx(0.6, abs=0.1)


def test_an_update_starts_from_the_very_policy_that_acted():
    lesson = Lesson(PPO(epochs=1, minibatches=1, learning_rate=0.1), Counter(goal=1.0), envs=4)
    for _ in range(3):
        assert lesson.learn()["policy/kl"] < 1e-7
    assert lesson.state.agent.actor.inputs.mean == pytest.approx(1.5, abs=0.1)


def test_a_linear_schedule_follows_the_steps_past_two_to_the_31():
    lesson = Lesson(PPO(learning_rate=0.01, decay_steps=2**33, decay_to=0.2), Counter())
    rates = [lesson.learn(float(n))["optimiser/learning_rate"] for n in (0, 2**32, 2**34)]
    np.testing.assert_allclose(rates, [0.01, 0.006, 0.002], rtol=1e-5)


@pytest.mark.parametrize(
    ("schedule", "raises"), [("constant", 0), ("kl_epoch", 2), ("kl_minibatch", 5)]
)
def test_kl_schedules_adapt_as_often_as_they_say(schedule, raises):
    config = PPO(schedule=schedule, epochs=2, minibatches=3, learning_rate=1e-3, kl_target=100.0)
    lesson = Lesson(config, Counter(goal=1.0))
    lesson.learn()  # The policy has not moved before the first of the six minibatches.
    assert lesson.state.learning_rate == pytest.approx(min(1e-3 * 1.5**raises, 1e-2))


def test_adaptive_rules_push_the_kl_towards_its_target():
    kl = jnp.array([0.001, 0.01, 0.1])
    np.testing.assert_allclose(adapt_learning_rate(3e-3, kl, 0.01), [4.5e-3, 3e-3, 2e-3], 1e-6)
    np.testing.assert_allclose(adapt_kl_coefficient(1.0, kl, 0.01), [0.5, 1, 2])
    np.testing.assert_array_equal(adapt_kl_coefficient(0.0, kl, 0.01), 0)


def test_gradients_are_clipped():
    lesson = Lesson(PPO(max_gradient_norm=1e-14), Counter(goal=1.0))
    before = lesson.state.agent.actor.params
    assert lesson.learn()["optimiser/gradient_norm"] > 0.01
    # Far below Adam's epsilon, a gradient moves nothing.
    chex.assert_trees_all_close(lesson.state.agent.actor.params, before, atol=1e-6)


def test_value_normalisation_tracks_the_returns():
    lesson = Lesson(PPO(), Counter(falls_at=1), envs=4)
    lesson.learn()
    np.testing.assert_allclose(lesson.batch(lesson.state, lesson.transitions).value, 1, atol=0.01)


def test_a_step_that_only_reset_its_environment_adds_nothing_to_the_loss():
    alone = loss_terms(PPO(), [1.1], [2.0])
    chex.assert_trees_all_close(
        loss_terms(PPO(), [1.1, 0.1], [2.0, 99.0], real=jnp.array([True, False])), alone
    )


@pytest.mark.parametrize("algorithm", [PPO(rollout_steps=6), APPO(rollout_steps=6, window=2)])
def test_a_recurrent_critic_values_a_time_out_with_its_own_episodes_memory(algorithm):
    config = dataclasses.replace(algorithm, learning_rate=1e-12, minibatches=1, epochs=1)
    lesson = Lesson(config, Counter(episode_steps=4), critic_memory=(3, 2), cell="lstm", **RAW)
    critic, weights = lesson.learner.critic, lesson.state.agent.critic
    counts = {"count": jnp.arange(5.0)[:, None]}
    _, whole_episode, _ = critic(weights, critic.first_memory(), counts, jnp.zeros(5, bool))

    lesson.learn()  # The second rollout starts in the middle of an episode.
    rollout = lesson.collect().transitions
    values = lesson.learner.values(lesson.state.agent, lesson.state.critic_memory, rollout)
    np.testing.assert_allclose(values.now.ravel(), whole_episode[np.r_[2, 3, 0:4]], atol=1e-6)
    np.testing.assert_allclose(values.after.ravel(), whole_episode[np.r_[3, 4, 1:5]], atol=1e-6)


def test_sequences_of_a_recurrent_actor_replay_the_policy_that_acted():
    config = PPO(epochs=1, minibatches=1, sequence_length=3, learning_rate=0.3)
    lesson = Lesson(config, Counter(episode_steps=5, goal=1.0), envs=3, actor_memory=(4,))
    for _ in range(3):
        assert lesson.learn()["policy/kl"] < 1e-7


def test_the_discount_rises_evenly_and_then_stays():
    config = PPO(first_gamma=0.9, gamma=0.98, gamma_steps=100)
    found = [config.discount(jnp.float32(steps)) for steps in (0, 25, 100, 900)]
    np.testing.assert_allclose(found, [0.9, 0.92, 0.98, 0.98], 1e-6)


def test_advantages_past_the_knee_are_shrunk():
    learner = Lesson(PPO(advantage_knee=2), Counter()).learner
    learner.device_mean = lambda x: x
    softened = learner._soften(jnp.array([0.01, -1, 100]), None)  # Their geometric mean is 1.
    np.testing.assert_allclose(softened, [0.005, -0.48121, 4.60527], 1e-3)


def test_second_differences_ignore_a_steady_change_and_never_span_two_episodes():
    mean = jnp.array([0.0, 1, 2, 5, 90, 70, 52])[:, None, None] * jnp.ones(2)
    start = jnp.arange(7)[:, None] == 4
    np.testing.assert_allclose(second_differences(mean, start).ravel(), [0, 0, 0, 8, 0, 0, 8])


def test_the_smoothness_loss_is_of_consecutive_steps():
    config = PPO(rollout_steps=6, epochs=1, minibatches=1, smoothness_weight=3.0)
    lesson = Lesson(config, Counter(episode_steps=100), **RAW)
    agent = lesson.state.agent
    lesson.state = lesson.state.replace(agent=agent.replace(actor=linear(agent.actor, 1, 0)))
    # Its mean is the count, which has no bend unless the steps are shuffled.
    assert lesson.learn()["loss/smoothness"] == pytest.approx(0, abs=1e-6)
