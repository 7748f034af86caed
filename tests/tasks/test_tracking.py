import functools

import jax
import numpy as np
import pytest

from jaxrl_loco import InteractiveEnv, g1, load_config
from jaxrl_loco.tasks.conditions import NOMINAL
from jaxrl_loco.tasks.tracking.playing import Player

KEY = jax.random.key(0)
LAST_FRAME = 450


@functools.cache
def env():
    still = {"task.randomisation": NOMINAL, "task.randomisation.start_pose_offset": 0}
    changes = still | {"task.randomisation.start_speed": 0, "physics.backend": "native"}
    changes |= {"task.hold_seconds": 0, "task.retry_share": 0.6}
    return load_config("ppo_g1_tracking", changes).build_env()


@functools.cache
def starts():
    env_params = jax.tree.map(lambda x: np.repeat(x, 1000, axis=0), env().draw_params(0, 1))
    return env_params, jax.jit(env().reset)(env_params, KEY, None)[0]


def test_the_built_in_clip_squats_waves_and_steps_on_the_floor():
    library = Player(env().task, env().pipeline.whole_robot).library
    clip = jax.vmap(library.at)(np.arange(LAST_FRAME + 1.0))
    hand = clip.bodies.pos[:, library.bodies.index("right_wrist_yaw_link")]
    assert np.ptp(clip.base_pos[:150, 2]) > 0.1 and hand[150:285, 2].max() > 1.2
    assert (np.diff(np.int32(clip.foot_height > 0.04), axis=0) > 0).sum(axis=0).tolist() == [4, 4]
    assert clip.foot_height.min(axis=1).max() < 1e-3
    travelled = np.cumsum(clip.joint_vel, axis=0) * 0.02
    np.testing.assert_allclose(travelled, clip.joint_pos - clip.joint_pos[0], atol=0.08)


def test_episodes_start_all_along_the_clip_and_more_often_before_a_failure():
    env_params, state = starts()
    assert np.mean(state.pipeline.clock == 0) == pytest.approx(0.1, abs=0.03)
    assert np.histogram(state.pipeline.clock, 9, (0, LAST_FRAME))[0].min() > 70

    failed = np.arange(1000) < 500
    last = state.replace(task_state={"ending": np.float32([(x, 300, 0) for x in failed])})
    frames = jax.jit(env().reset)(env_params, jax.random.key(1), last)[0].pipeline.clock
    is_run_up = (frames >= 200) & (frames < 275)
    assert is_run_up[failed].mean() == pytest.approx(0.6 + 0.3 / 6, abs=0.06)
    assert is_run_up[~failed].mean() == pytest.approx(0.9 / 6, abs=0.05)


def test_a_robot_on_the_clip_matches_it_and_its_end_is_a_time_out_and_drifting_a_failure():
    env_params, state = starts()
    rows = np.argsort(state.pipeline.clock)[[0, 1, 200, 400, -1]]
    env_params, state = jax.tree.map(lambda x: x[rows], (env_params, state))
    assert state.pipeline.clock[-1] == LAST_FRAME - 1
    away = state.physics.replace(qpos=state.physics.qpos.at[1, 0].add(1.1))
    step = jax.jit(env().step_in_detail)
    _, outcome, s = step(env_params, state.replace(physics=away), np.zeros((5, 15)), KEY)
    assert outcome.terminated.tolist() == [0, 1, 0, 0, 0]
    assert outcome.truncated.tolist() == [0, 0, 0, 0, 1]
    np.testing.assert_allclose(s.bodies.pos, s.reference.bodies.pos, atol=0.02)
    weight = env().task.rewards["match_body_quat"].weight
    assert (outcome.metrics["reward/match_body_quat"] > 0.9 * weight).all()


@pytest.mark.parametrize("hip", [0, -0.6])
def test_a_robot_that_lies_on_its_back_rests_on_the_floor_as_its_clip_does(hip):
    rows = np.tile([0, 0, 0.3, 0, -(0.5**0.5), 0, 0.5**0.5, *g1().home], (30, 1))
    rows[:, 7:19] = 0
    rows[:, [7, 13]] = hip
    np.savetxt("lying.csv", rows, delimiter=",")
    changes = {
        "task.clip.file": "lying.csv",
        "task.opening_share": 1,
        "physics.contacts": "feet",
        "task.randomisation": NOMINAL,
    }
    lying = InteractiveEnv(load_config("ppo_g1_tracking", changes))
    s = [lying.step() for _ in range(25)][-1].situation
    assert 0.03 < s.reference.base_pos[2] < 0.15
    assert s.base_pos[2] == pytest.approx(s.reference.base_pos[2], abs=0.05)
