import dataclasses
import functools

import chex
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxrl_loco import ObservationGroup, ObservationTerm, Reward, load_config
from jaxrl_loco.core.episodes import advance, begin
from jaxrl_loco.mdp.actuation import delayed
from jaxrl_loco.tasks.conditions import NOMINAL

KEY = jax.random.key(0)
WALKING = {"task.commands.low": (0.5, 0.2, 0.3), "task.commands.standing_share": 0}


def make_env(changes):
    config = load_config("ppo_go1", {"physics.backend": "native"} | changes)
    return config.build_env()


def play(env, actions):
    """Each step's episodes, result and tally, for actions [T, B, J]."""

    def step(episodes, inputs):
        results = advance(env, episodes, *inputs)
        return results[0], results

    @jax.jit
    def run(env_params):
        episodes = begin(env, env_params, KEY)
        episodes = episodes.replace(limit=jnp.full_like(episodes.limit, env.episode_steps))
        return jax.lax.scan(step, episodes, (actions, jax.random.split(KEY, len(actions))))[1]

    return jax.device_get(run(env.draw_params(0, actions.shape[1])))


@functools.cache
def many_starts():
    env = make_env({})
    env_params = env.draw_params(0, 2000)
    return env_params, jax.device_get(jax.jit(env.reset)(env_params, KEY)[0])


def test_a_reset_with_a_foot_in_the_air_clears_everything():
    env = make_env(WALKING | {"task.episode_seconds": 0.2, "task.observations.sensors.history": 3})
    actions = np.zeros((20, 1, 12), np.float32)
    actions[..., 2] = -3  # Fold one knee.
    episodes, steps, _ = play(env, actions)
    before, after, again = (jax.tree.map(lambda x, t=t: x[t, 0], episodes) for t in (8, 9, 19))
    assert steps.truncated[[9, 19]].all() and before.state.air_time[0] > 0.05
    assert before.state.pipeline.last_action[2] == -3 and before.state.pipeline.clock > 0

    state, frame = after.state, env.observation_spaces["sensors"].size // 3
    for cleared in (state.air_time, state.previous_actions, state.physics.warm_start, after.length):
        assert not cleared.any()
    assert not state.pipeline.last_action.any() and state.pipeline.clock == 0
    assert before.observation["sensors"][frame:].any()
    assert not after.observation["sensors"][frame:].any()
    np.testing.assert_allclose(state.in_transit[-1], load_config("ppo_go1").robot.home)
    assert (state.physics.qpos[7:] != again.state.physics.qpos[7:]).all()
    assert (state.hardware.friction != again.state.hardware.friction).all()


def test_a_delay_of_k_steps_measures_k():
    env = make_env(
        {"task.randomisation": NOMINAL, "task.randomisation.action_delay": (0, 0.06)}
        | {"physics.timestep": 0.02}
    )
    still = np.zeros((6, 32, 12), np.float32)
    (baseline, _, _), (moved, _, _) = play(env, still), play(env, still + 1)
    differs = (baseline.state.physics.qvel != moved.state.physics.qvel).any(axis=-1)
    assert set(moved.state.delay[0, :, 0]) == {0, 1, 2, 3}
    np.testing.assert_array_equal(differs.argmax(axis=0), moved.state.delay[0, :, 0])


def test_a_delay_can_end_within_a_control_step():
    in_transit, motors = delayed(
        jnp.array([[1.0], [2.0], [3.0]]), jnp.array([9.0]), jnp.array([1]), steps=2
    )
    assert motors.ravel().tolist() == [3, 9]
    assert in_transit.ravel().tolist() == [3, 9, 9]


def test_commands_span_their_ranges_and_include_standing():
    commands = many_starts()[1].commands["command"]
    np.testing.assert_allclose(commands.min(axis=0), (-0.6, -0.4, -0.8), atol=0.02)
    np.testing.assert_allclose(commands.max(axis=0), (1.0, 0.4, 0.8), atol=0.02)
    assert 0.07 < np.mean(~commands.any(axis=1)) < 0.2


def test_robots_differ_over_the_configured_ranges():
    (env_params, state), config = many_starts(), load_config("ppo_go1").task.randomisation
    noise = state.measured["joint_vel"] - state.physics.qvel[:, 6:]
    for values, (low, high) in [
        (env_params.inertials["body_mass"][:, 2] / 0.68, config.mass_scale),
        (
            env_params.inertials["body_ipos"][:, 1, 0] - 0.0223,
            (-config.centre_of_mass_shift, config.centre_of_mass_shift),
        ),
        (state.hardware.friction[:, 0], config.friction),
        (state.hardware.friction[:, 1], config.twist_friction),
        (state.hardware.kp / 35, config.gain_scale),
        (state.hardware.kd / 1, config.gain_scale),
        (state.delay * 0.01, config.action_delay),
        (noise, (-config.joint_vel_noise, config.joint_vel_noise)),
    ]:
        np.testing.assert_allclose(
            [values.min(), values.max()], [low, high], atol=0.01 * (high - low)
        )


def test_pushes_shove_the_base_and_the_critic_sees_no_noise():
    clean = ObservationGroup({"gyro": ObservationTerm(lambda s: s.gyro)}, privileged=True)
    changes = {"push_speed": 3.0, "push_seconds": 0.2, "gyro_noise": 1.0}
    env = make_env(
        {
            "task.randomisation": dataclasses.replace(NOMINAL, **changes),
            "task.observations.clean": clean,
        }
    )
    episodes, _, _ = play(env, np.zeros((6, 200, 12), np.float32))
    qvel = episodes.state.physics.qvel
    shoved = np.linalg.norm(np.diff(qvel[..., :2], axis=0), axis=-1) > 0.7
    assert 0.07 < shoved.mean() < 0.13
    np.testing.assert_array_equal(episodes.observation["clean"], qvel[..., 3:6])
    assert np.std(episodes.observation["sensors"][..., :3] - qvel[..., 3:6]) > 0.5


@pytest.mark.parametrize(("floor", "expected"), [(False, -0.1), (True, 0.0)])
def test_the_reward_is_the_weighted_sum_times_the_period(floor, expected):
    rewards = {
        "gift": Reward(lambda s, size=1.0: size, weight=2.0, params={"size": 0.5}),
        "toll": Reward(lambda s: s.last_action.sum(), weight=-0.5),
    }
    env = make_env({"task.rewards": rewards, "task.nonnegative_reward": floor})
    _, steps, stats = play(env, np.ones((1, 1, 12), np.float32))
    assert (stats.per_step["reward/gift"], stats.per_step["reward/toll"]) == (1, -6)
    assert steps.reward[0, 0] == pytest.approx(expected)


def test_a_collapse_is_a_fall():
    _, steps, _ = play(
        make_env({"robot.kp": 0.1, "robot.kd": 0.01}), np.zeros((25, 2, 12), np.float32)
    )
    assert steps.terminated.any(axis=0).all() and not steps.terminated[:3].any()


def test_mirrored_senses_give_the_mirrored_observation():
    env = make_env(WALKING | {"task.randomisation": NOMINAL})
    joints, env_params = env.action_space.mirror, env.draw_params(0, 1)
    state, _ = jax.jit(env.reset)(env_params, KEY)
    qpos, qvel = state.physics.qpos, state.physics.qvel
    state = state.replace(pipeline=state.pipeline.replace(clock=jnp.array([0.1])))
    twin = state.replace(
        physics=state.physics.replace(
            qpos=qpos.at[:, 7:].set(joints(qpos[:, 7:])),
            qvel=qvel.at[:, :6].multiply(jnp.array([1, -1, 1, -1, 1, -1])),
        ),
        commands={"command": state.commands["command"] * jnp.array([1, -1, -1])},
        draws={"command": state.draws["command"].at[:, 1:3].multiply(-1)},
        pipeline=state.pipeline.replace(clock=jnp.array([0.6])),
    )
    action, step = jax.random.normal(KEY, (1, 12)), jax.jit(env.step)
    ours, theirs = (
        step(env_params, state, action, KEY)[1],
        step(env_params, twin, joints(action), KEY)[1],
    )
    mirrored = env.observation_spaces["sensors"].mirror(ours.observation["sensors"])
    # The robot's mass is not quite symmetric.
    chex.assert_trees_all_close(mirrored, theirs.observation["sensors"], atol=0.05)
    assert np.abs(ours.observation["sensors"] - theirs.observation["sensors"]).max() > 1


def test_sensors_can_be_biased_and_half_a_step_more_than_one_late():
    errors = {"sensor_delay": (0.03, 0.03), "joint_pos_bias": 0.1}
    env = make_env({"task.randomisation": dataclasses.replace(NOMINAL, **errors)})
    state = play(env, np.ones((6, 50, 12), np.float32))[0].state
    angles = state.physics.qpos[..., 7:]
    bias = state.measured["joint_pos"][2:] - (angles[1:-1] + angles[:-2]) / 2
    assert np.ptp(bias, axis=0).max() < 1e-5
    np.testing.assert_allclose([bias.min(), bias.max()], [-0.1, 0.1], atol=0.005)


def test_a_wrong_encoder_zero_moves_the_joint_and_hardly_the_reading():
    """In free fall no load bends a joint, so each settles where its encoder reads its target."""
    biased = dataclasses.replace(NOMINAL, joint_pos_bias=0.1)
    env = make_env({"task.randomisation": biased, "task.gait_assist": 0, "robot.joint_friction": 0})
    env_params = env.draw_params(0, 2)
    state, _ = jax.jit(env.reset)(env_params, KEY)
    state = state.replace(physics=state.physics.replace(qpos=state.physics.qpos.at[:, 2].set(9)))
    step = jax.jit(env.step)
    for _ in range(40):
        state, _ = step(env_params, state, jnp.zeros((2, 12)), KEY)
    assert np.abs(state.measured["joint_pos"] - np.array(env.pipeline.robot.home)).max() < 0.005
    assert np.abs(state.physics.qpos[:, 7:] - np.array(env.pipeline.robot.home)).max() > 0.08


def test_a_first_observation_has_the_true_poses_of_bodies_and_feet():
    def poses(s):
        return jnp.concatenate([s.body_poses("FR_calf").pos[0, 2:], s.foot_height, s.foot_contact])

    group = ObservationGroup({"poses": ObservationTerm(poses)}, privileged=True)
    env = make_env({"task.observations.poses": group, "task.randomisation.start_pose_offset": 0.3})
    state, observation = jax.jit(env.reset)(env.draw_params(0, 4), KEY)
    model = env.scene.model
    data = mujoco.MjData(model)
    for qpos, seen in zip(state.physics.qpos, observation["poses"], strict=True):
        data.qpos = qpos
        mujoco.mj_forward(model, data)
        soles = data.geom_xpos[env.scene.feet, 2] - model.geom_size[env.scene.feet, 0]
        touching = np.isin(env.scene.feet, data.contact.geom)
        expected = [data.body("FR_calf").xpos[2], *soles, *touching]
        np.testing.assert_allclose(seen, expected, atol=1e-5)
