import functools
from types import SimpleNamespace

import jax
import mujoco
import numpy as np
import pytest

from jaxrl_loco import InHand, InputError, Metric, go1, load_config
from jaxrl_loco.tasks.rewards import self_collision

KEY = jax.random.key(0)


@functools.cache
def hands():
    changes = {"physics.backend": "native", "task.axes": ((0, 0, 1), (0, 0, -2))}
    changes |= {"physics.self_collision": True, "task.metrics.knocks": Metric(self_collision)}
    env = load_config("appo_allegro", changes).build_env()
    env_params = env.draw_params(0, 16)
    return env, env_params, jax.jit(env.reset)(env_params, KEY)[0], jax.jit(env.step_in_detail)


def test_the_hand_has_the_makers_mass_and_reach():
    model = hands()[0].scene.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    assert model.nu == 16 and model.body("palm").subtreemass[0] == pytest.approx(0.6445, rel=0.01)
    reach = data.body("mf_tip").xpos - data.body("palm").xpos
    assert np.linalg.norm(reach) == pytest.approx(0.0007 + 0.0164 + 0.054 + 0.0384, rel=0.01)


def test_every_hand_starts_holding_its_own_ball_and_keeps_it_at_rest():
    _, env_params, state, step = hands()
    for _ in range(20):
        state, outcome, s = step(env_params, state, np.zeros((16, 16), np.float32), KEY)
        assert not outcome.terminated.any()
    assert np.abs(s.ball.spin).max() < 0.2
    assert np.median(outcome.metrics["task/knocks"]) == 0  # Holding the ball is none.
    assert np.ptp(s.ball.radius) > 0.003 and np.ptp(s.ball.mass) > 0.025
    # A larger ball rests higher, so the engine does have each one's own size.
    assert np.corrcoef(s.ball.radius, s.ball.offset[:, 2])[0, 1] > 0.5
    assert set(state.commands["command"][:, 2].tolist()) == {-1, 1}
    assert set(state.signals) == {"joint_pos", "command"}


def test_spin_is_about_the_worlds_axis_and_a_lost_ball_ends_the_episode():
    _, env_params, state, step = hands()
    # In the air, on its side, so that its own y is the world's z.
    qpos = state.physics.qpos.at[:, 2].add(0.3).at[:, 3:7].set(np.sqrt([0.5, 0.5, 0, 0]))
    state = state.replace(
        physics=state.physics.replace(qpos=qpos, qvel=state.physics.qvel.at[:, 4].set(0.8)),
        terms=state.terms | {"sensors": {"ball": qpos[:, 3:7]}},
    )
    _, outcome, _ = step(env_params, state, np.zeros((16, 16), np.float32), KEY)
    np.testing.assert_allclose(
        outcome.metrics["task/spin"], 0.8 * state.commands["command"][:, 2], 1e-3
    )
    assert outcome.terminated.all()


def test_targets_stay_within_the_joints_limits():
    env, _, state, _ = hands()
    state = jax.tree.map(lambda x: x[0], state)
    home = np.array(env.pipeline.robot.home)
    after, first = env.pipeline.act(state.pipeline, np.full(16, -0.1), state.signals)
    np.testing.assert_allclose(first[0], home[0] - 0.5 * 0.4 * 0.1, atol=1e-6)
    after, targets = env.pipeline.act(after, np.full(16, 50.0), state.signals)
    expected = np.minimum(env.scene.model.jnt_range[1:, 1], home + 0.5)
    np.testing.assert_allclose([targets, home + 0.5 * after.last_action], [expected] * 2, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"task.ball.radius": 0.01}, "cannot hold"), ({"robot": go1()}, "fixed in place")],
)
def test_a_hand_that_cannot_do_it_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_config("appo_allegro", changes).build_env()


def test_the_least_spin_is_that_of_the_slower_direction():
    command = np.tile([[0, 0, 1], [0, 0, -1], [0, 0, 1]], (2, 1, 1))
    ball = SimpleNamespace(spin=command * np.array([1.0, 0.5, 3])[:, None])
    efforts = dict.fromkeys(("peak_torque", "joint_vel"), np.zeros((2, 3, 1)))
    records = SimpleNamespace(
        situation=SimpleNamespace(command=command, ball=ball, **efforts),
        standing=lambda: np.ones((2, 3), bool),
        falls=lambda: np.zeros(3, bool),
    )
    results = InHand().measure(records, None)
    assert (results["spin"], results["least_spin"]) == (1.5, 0.5)
