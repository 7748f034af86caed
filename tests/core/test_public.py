"""The functional core: an environment, a trainer and a policy inside a user's own JAX programs."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import InputError, Trainer, fit, load_policy, make_env
from jaxrl_loco.runtime import devices
from tests.small import BATCH, read_metrics, small_config

KEYS = jax.random.split(jax.random.key(0), 3)


@functools.cache
def env_on(backend):
    return make_env(small_config("ppo_go1", {"physics.backend": backend}))


def unroll(env, key, steps=12):
    def step(state, _):
        state = env.step(state, jnp.zeros((env.num_envs, env.action_size)))
        return state, (state.obs, state.reward, state.done, state.info)

    return jax.lax.scan(step, env.reset(key), length=steps)[1]


@pytest.mark.jax_sensitive
@pytest.mark.parametrize(
    "backend", ["simd", "native", pytest.param("mjx", marks=pytest.mark.exhaustive)]
)
def test_an_environment_resets_itself_under_scan_and_is_the_same_under_vmap(backend):
    env = env_on(backend)
    obs, reward, done, info = jax.jit(functools.partial(unroll, env))(KEYS[1])
    assert obs.shape == (12, 8, env.observation_size) == (12, 8, 47)
    assert done.sum(axis=1).tolist() == [0] * 9 + [8, 0, 0] == info["truncation"].sum(1).tolist()
    assert info["steps"][:, 0].tolist() == [*range(1, 11), 1, 2]
    assert (obs[8] == info["final_obs"][8]).all() and (obs[9] != info["final_obs"][9]).any()

    together = jax.jit(jax.vmap(functools.partial(unroll, env)))(KEYS)[1]
    np.testing.assert_allclose(together[1], reward, atol=1e-3)
    assert np.abs(together[0] - reward).max() > 0.01


@pytest.mark.jax_sensitive
@pytest.mark.parametrize("backend", ["simd", "mjx"])
def test_a_gradient_through_physics_is_refused_by_name(backend):
    env = env_on(backend)

    def reward(action):
        return env.step(env.reset(KEYS[0]), action).reward.sum()

    with pytest.raises(InputError, match="no gradient through physics"):
        jax.eval_shape(jax.grad(reward), jnp.zeros((8, 12)))


def test_an_action_of_the_wrong_shape_is_refused():
    env = env_on("simd")
    with pytest.raises(InputError, match=r"Give \(8, 12\)"):
        jax.eval_shape(lambda: env.step(env.reset(KEYS[0]), jnp.zeros(12)))


def test_braxs_ppo_takes_the_environment_as_it_is(monkeypatch):
    from brax.training.agents.ppo import train

    # Brax 0.14 calls this function, which JAX has dropped.
    monkeypatch.setitem(vars(jax), "device_put_replicated", lambda x, _: devices.replicate(x))
    sizes = {"num_envs": 8, "num_eval_envs": 4, "batch_size": 4, "num_minibatches": 2}
    *_, metrics = train.train(
        env_on("simd"), 96, wrap_env=False, episode_length=10, unroll_length=6, **sizes
    )
    assert metrics["eval/avg_episode_length"] == 10
    assert metrics["eval/episode_reward/track_speed"] > 0


@pytest.mark.jax_sensitive
def test_a_scan_of_steps_is_what_fit_does_and_seeds_differ_under_vmap():
    # The two programs round differently, which SOAP's eigenbases of so few samples would magnify.
    changes = {"seed": 5, "total_steps": 3 * BATCH}
    config = small_config("appo_go1", changes)
    trainer = Trainer(config)

    def train(key):
        return jax.lax.scan(lambda state, _: trainer.step(state), trainer.init(key), length=3)

    states, metrics = jax.jit(jax.vmap(train))(jax.vmap(jax.random.PRNGKey)(np.array([5, 6])))
    run = fit(config, quiet=True)
    rows = read_metrics(run)
    untimed = {tag for tag in rows[0] if not tag.startswith(("seconds", "time/", "queue/", "hard"))}
    assert set(metrics) == untimed
    for tag in ("steps", "episode/count", "loss/total", "reward/track_speed"):
        np.testing.assert_allclose(metrics[tag][0], [row[tag] for row in rows], 0.01, 1e-3)
    assert (metrics["loss/total"][0] != metrics["loss/total"][1]).all()

    policy = trainer.policy(jax.tree.map(lambda x: x[0], states))
    signals = {name: np.full(shape, 0.1) for name, shape in policy.signal_shapes.items()}
    np.testing.assert_allclose(policy(0, signals)[1], load_policy(run)(0, signals)[1], atol=0.01)


def test_a_policy_drives_the_environment_as_its_actor_would_and_has_a_gradient(small_run):
    policy, env = load_policy(small_run), make_env(small_run.config)
    state = jax.jit(env.reset)(KEYS[0])
    signals = env.signals(state)
    _, targets = jax.vmap(policy, (None, 0))(policy.initial_state(), signals)
    _, action = jax.vmap(policy.act, (None, 0))(policy.initial_state(), signals)
    sent = jax.jit(env.step)(state, action).pipeline_state.state.in_transit[:, -1]
    np.testing.assert_allclose(sent, targets, atol=1e-6)

    def knee(gyro):
        one = {name: x[0] for name, x in signals.items()}
        return policy(policy.initial_state(), one | {"gyro": gyro})[1][2]

    step = np.float32([0, 0.1, 0])
    slope = float(knee(step) - knee(-step)) / 0.2
    assert slope != 0 and jax.grad(knee)(jnp.zeros(3))[1] == pytest.approx(slope, rel=0.05)
    with pytest.raises(InputError, match=r"'gyro' has shape \(8, 3\).*vmap"):
        policy(policy.initial_state(), signals)
