"""Commanded gaits, several clips, a held last pose, and getting up."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxrl_loco import Clip, InputError, Physics, Situation, g1, go2, load_config, override
from jaxrl_loco.mdp.views import view_of
from jaxrl_loco.motion.library import MotionLibrary
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.tasks import commands, observations, rewards
from jaxrl_loco.tasks.tracking.playing import Player
from tests.small import pipeline_of, senses_at

PARTS = {"command": np.ones(3), "step_rate": np.array([3.0]), "foot_clearance": np.array([0.05])}


@pytest.mark.parametrize(
    ("choice", "lifted"), [(0.5, [1, 0, 0, 1]), (1.5, [1, 0, 1, 0]), (3.0, [1, 1, 0, 0])]
)
def test_command_parts_set_the_gait(choice, lifted):
    config = load_config("appo_go2_gaits")
    pipeline = pipeline_of(config)
    gait = commands.one_of(None, jnp.array([choice]), **config.task.command_parts["gait"].params)
    signals = PARTS | {"gait": gait}
    assert senses_at(pipeline, 0.1, **signals)[1] == pytest.approx(0.16)
    s, _ = senses_at(pipeline, 0.25, **signals)
    knees = (s.neutral - s.home)[2::3]
    np.testing.assert_allclose(knees, -0.56 * 12 * 0.05 * np.array(lifted), atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.gait_parts.lift": "foot_clearence"}, "Did you mean 'foot_clearance'"),
        ({"task.gait_parts.offsets": "step_rate"}, "Name a part that has 4"),
        ({"networks.symmetric": True}, "its own mirror image"),
    ],
)
def test_a_wrong_gait_part_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_config("appo_go2_gaits", changes).build_env()


def test_the_rewards_for_a_commanded_height_and_clearance():
    s = view_of(
        Situation,
        command_parts={"h": np.array([0.1])},
        base_height=np.float32(0.14),
        swing=np.array([0.5, 0]),
        foot_height=np.array([0.05, 0.04]),
    )
    assert rewards.track_height(s, "h") == pytest.approx(np.exp(-1), rel=1e-4)
    assert rewards.track_clearance(s, "h") == pytest.approx((1 + np.exp(-1)) / 2, rel=1e-4)


def test_the_rewards_for_getting_up():
    gravities = ([0, 0, -1], [0, 1, 0], [0, 0, 1])
    righted = [rewards.righted(view_of(Situation, gravity=np.float32(x))) for x in gravities]
    assert righted == pytest.approx([1, 0.5, 0], abs=1e-6)
    risen = [
        rewards.risen(view_of(Situation, base_height=x, standing_height=0.4)) for x in (0.1, 1)
    ]
    assert risen == [0.25, 1]


def test_a_mean_error_is_a_moving_average():
    s = view_of(Situation, base_vel=np.array([1.6, 0.8, 9]), gyro=np.array([9, 9, 1.0]))
    s = s.replace(command=np.array([1.0, 0, 0]), control_dt=0.03)
    value, mean = rewards.track_mean_speed(s, np.zeros(2))
    assert value == pytest.approx(0.5) and mean == pytest.approx([0.06, 0.08])
    assert rewards.track_mean_turn(s, 1.0, width=0.5) == pytest.approx((0.2, 1.0))


def test_the_heading_rate_is_that_of_the_euler_yaw_angle():
    angles, rates, dt = np.array([0.7, -0.3, 0.4]), np.array([0.25, 2.0, -3.0]), 1e-6
    now, then = (Rotation.from_euler("ZYX", x) for x in (angles, angles + dt * rates))
    gyro = (now.inv() * then).as_rotvec() / dt
    s = view_of(Situation, gyro=gyro, gravity=now.inv().apply([0, 0, -1]))
    assert observations.heading_rate(s) == pytest.approx(0.25, abs=1e-4)
    s = s.replace(command=np.array([0, 0, 0.05]), control_dt=0.15)
    assert rewards.track_mean_turn(s, 0.0, of_heading=True) == pytest.approx((0.5, 0.1), abs=1e-3)


def bending(name, frames, knee):
    """At 50 Hz, the left knee goes from home to this much further."""
    rows = np.tile([0, 0, 0.78, 0, 0, 0, 1, *g1().home], (frames, 1))
    rows[:, 10] += np.linspace(0, knee, frames)
    np.savetxt(name, rows, delimiter=",")
    return Clip(name, fps=50)


@pytest.fixture
def two_clips():
    changes = {"task.clip": bending("a.csv", 11, 0.1), "task.hold_seconds": 0.1}
    second = {"task.more_clips.b.file": bending("b.csv", 21, 0.4).file, "task.more_clips.b.fps": 50}
    return load_config("ppo_g1_tracking", changes | second)


def test_a_signal_chooses_the_clip_and_its_last_pose_is_held(two_clips):
    pipeline = pipeline_of(two_clips)

    def knee(clip, frame):
        seen = senses_at(pipeline, frame, clip=jnp.array([clip]))[0].reference
        return float(seen.joint_pos[3] - 0.5), float(seen.joint_vel[3])

    assert knee(0, 5) == pytest.approx((0.05, 0.5), abs=1e-3)
    assert knee(1, 5) == pytest.approx((0.1, 1.0), abs=1e-3)
    assert knee(0, 13) == knee(0, 99) == pytest.approx((0.1, 0), abs=1e-3)
    assert pipeline.facts()["clip_seconds"] == pytest.approx([0.3, 0.5])


def test_a_clip_that_ends_in_mid_step_settles_at_home_facing_the_same_way():
    rows = np.tile([0, 0, 0.78, 0, 0, 0, 1, *g1().home], (21, 1))
    lifting = np.linspace(0, 1, 21)
    rows[:, 7:13] += np.outer(lifting, [-0.7, 0, 0, 1.4, -0.4, 0])
    rows[:, 5:7] = np.column_stack([np.sin(0.3 * lifting), np.cos(0.3 * lifting)])
    np.savetxt("step.csv", rows, delimiter=",")
    config = load_config("ppo_g1_tracking", {"task.clip": Clip("step.csv", fps=50)})
    motion = Player(config.task.resolved(config.robot), config.robot).library
    assert motion.qpos[[20, 30, 45], 10] == pytest.approx([1.9, 1.416, 0.5], abs=1e-2)
    assert motion.qpos[-1, 3:] == pytest.approx(
        [np.cos(0.3), 0, 0, np.sin(0.3), *g1().home], abs=1e-3
    )
    assert motion.at(jnp.float32(len(motion.qpos) - 1)).foot_height == pytest.approx(
        [0, 0], abs=1e-3
    )


@pytest.mark.parametrize(("lift_before", "last_knee"), [(0.6, 0.5), (0.3, 0.68)])
def test_a_foot_that_is_about_to_land_is_in_mid_step_though_it_is_low(lift_before, last_knee):
    scene = LeggedScene(override(g1(), {"driven": ()}), Physics())
    rows = np.array([scene.home_qpos] * 4)
    rows[:, 7:13] += np.outer([0, 0, lift_before, 0.3], g1().lift[:6])
    motion = MotionLibrary([rows], scene.robot, 0.02, hold_seconds=1.0)
    assert 0 < motion.at(jnp.float32(3)).foot_height[0] < 0.04
    assert motion.qpos[-1, 10] == pytest.approx(last_knee, abs=1e-3)


def test_a_pose_that_is_not_upright_is_held_though_its_feet_are_up():
    scene = LeggedScene(go2(), Physics())
    on_its_back = [0, 0, 0.08, 0, 1, 0, 0, *go2().home]
    rows = np.array([scene.home_qpos] * 4 + [on_its_back])
    motion = MotionLibrary([rows], scene.robot, 0.02, hold_seconds=1.0)
    assert motion.qpos[-1] == pytest.approx(on_its_back, abs=1e-3)


def test_heading_drift_sums_the_turning_about_the_vertical_that_the_clip_does_not_ask_for():
    clip = SimpleNamespace(gravity=np.array([0, 0, -1.0]), gyro=np.array([9, 9, 0.5]))
    on_its_face = {"gravity": np.array([1.0, 0, 0]), "gyro": np.array([-2.0, 9, 9])}
    s = view_of(Situation, reference=clip, control_dt=0.1, **on_its_face)
    assert observations.heading_drift(s, 0.15) == pytest.approx((0.3, 0.3))
    assert rewards.match_heading(s, 0.15) == pytest.approx((1 / np.e, 0.3))


def test_the_export_is_told_each_clips_first_pose(two_clips):
    config = override(two_clips, {"task.more_clips.b.start_seconds": 0.2})
    starts = pipeline_of(config).facts()["clip_starts"]
    assert [pose[3] for pose in starts] == pytest.approx([0.5, 0.7], abs=1e-3)


def test_each_episode_starts_on_the_clip_that_its_signal_names(two_clips):
    env = load_config(
        "ppo_g1_tracking", {"task": two_clips.task, "task.randomisation.start_pose_offset": 0}
    ).build_env()
    state, _ = jax.jit(env.reset)(env.draw_params(0, 64), jax.random.key(0))
    clip = state.commands["clip"][:, 0]
    frames = state.pipeline.clock
    expected = np.where(clip, np.minimum(0.02 * frames, 0.4), np.minimum(0.01 * frames, 0.1))
    assert set(clip.tolist()) == {0, 1}
    np.testing.assert_allclose(state.physics.qpos[:, 10] - 0.5, expected, atol=1e-3)


def test_the_tracking_recipes_steps_follow_its_clips_length(capsys):
    steps = []
    for seconds in (5, 10):
        config = load_config(
            "ppo_g1_tracking",
            {"task.clip.file": bending("a.csv", 50 * seconds + 1, 1).file, "task.clip.fps": 50},
        )
        config.task.resolved(config.robot)
        assert capsys.readouterr().err.count("Clip a.csv") == 1
        steps.append(config.total_steps)
    assert steps[1] == 2 * steps[0]
