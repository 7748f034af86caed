"""The settings that the agile recipes need."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxrl_loco import (
    Commands,
    DepthCamera,
    InputError,
    InteractiveEnv,
    Intervention,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Reset,
    Situation,
    Terrain,
    go2,
    load_config,
)
from jaxrl_loco.controller.export.limits import safety_facts
from jaxrl_loco.mdp.views import view_of
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.tasks import events, observations, rewards
from tests.small import pipeline_of, senses_at


@pytest.mark.parametrize(
    ("settings", "roughness", "expected"),
    [
        ({}, 1, (3, 4, -1)),
        ({"slow_share": 0.5}, 0, (0.6, 0.8, -0.2)),
        ({"slow_share": 0.05}, 0, (3, 4, -1)),
        ({"rough_speed": 1}, 0.5, (0.6, 0.8, -1)),
        ({"rough_speed": 1}, 0, (3, 4, -1)),
        ({"most_cornering": 2}, 0, (3, 4, -0.4)),
    ],
)
def test_a_drawn_command_is_slowed(settings, roughness, expected):
    drawn = jnp.array([3.0, 4, -1, 1, 1, 1, 1, 0.1, 1, 0])
    command = Commands(**settings).shape(view_of(Situation, roughness=roughness), drawn)
    np.testing.assert_allclose(command, expected, 1e-6)


@pytest.mark.parametrize(("heading", "turns", "expected"), [(0.5, 0.25, 0.535), (0.0, 0.6, -0.8)])
def test_a_heading_command_turns_the_shorter_way_within_the_yaw_range(heading, turns, expected):
    drawn = jnp.array([1.0, 0, 0.1, 1, 1, 1, 1, 1, 0.2, turns])
    s = view_of(Situation, heading=heading)
    assert Commands(heading_share=0.3).shape(s, drawn)[2] == pytest.approx(expected, abs=1e-3)
    assert Commands(heading_share=0.1).shape(s, drawn)[2] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("share", "outage", "speed"),
    [(0.0, 1.0, 1.0), (0.1, 0.2, 1.0), (0.1, 0.4, 0.0), (0.3, 0.0, 0.0)],
)
def test_an_approach_stops_by_chance_and_in_an_outage_but_not_for_a_blank_picture(
    share, outage, speed
):
    sensors = {"depth": jnp.zeros((2, 2)), "depth_outage": outage}
    s = view_of(Situation, roughness=0.5, heading=0.0, camera=DepthCamera(), sensors=sensors)
    drawn = jnp.array([0.3, 0.2, 0.1, 0.9, 0.9, 0.9, 0.2, 0.0, 0.9, 0.5])
    command = Commands(approach_angle=0.3, stopping_share=share).shape(s, drawn)
    assert command.tolist() == [speed, 0, 0]


def test_the_clock_quickens_with_speed_and_may_run_on_while_the_feet_stop():
    config = load_config("ppo_go2", {"task.gait_quickening": 0.5, "task.clock_stops": False})
    pipeline = pipeline_of(config)
    running = jnp.array([3.0, 4, 0])
    assert senses_at(pipeline, 0.2, command=running)[1] == pytest.approx(0.2 + 0.02 * (2.5 + 2.5))
    assert senses_at(pipeline, 0.2)[1] == pytest.approx(0.25)
    np.testing.assert_allclose(senses_at(pipeline, 0.25)[0].neutral, go2().home, 1e-6)


def test_targets_are_within_the_joints_limits_by_default():
    pipeline = pipeline_of(load_config("ppo_go2", {"task.action_scale": 5.0}))
    signals = {name: jnp.zeros(shape) for name, shape in pipeline.signal_shapes.items()}
    _, targets = pipeline.act(pipeline.initial_state(), jnp.ones(12), signals)
    np.testing.assert_allclose(targets[:3], [1.0472, 3.4907, -0.83776], 1e-5)


def test_the_height_that_terms_read_on_kerbs_is_where_a_ray_meets_them():
    scene = LeggedScene(go2(), Physics(), Terrain(("kerbs", "flat"), levels=2, step_height=0.2))
    data = mujoco.MjData(scene.model)
    mujoco.mj_forward(scene.model, data)
    for level, ahead, height in [(0, 0.3, 0), (0, 1, 0.1), (1, -1, 0.2), (1, 1.8, 0)]:
        xy = np.add(scene.ground.middle(level, 0), [ahead, 0])
        drop = mujoco.mj_ray(scene.model, data, [*xy, 1], [0, 0, -1], None, True, -1, None)
        assert (1 - drop, scene.ground.height(xy)) == pytest.approx((height, height), abs=1e-5)


@pytest.mark.parametrize(("roughness", "least", "most"), [(0.0, 2, 4), (0.5, 0.5, 1)])
def test_kicks_have_a_least_size_and_are_gentler_on_rough_ground(roughness, least, most):
    still = dict.fromkeys(("base_vel", "gyro"), jnp.zeros(3))
    s = view_of(Situation, base_quat=jnp.array([1.0, 0, 0, 0]), roughness=roughness, **still)

    def kick(key):
        return events.kick(s, key, speed=4, least_share=0.5, rough_scale=0.25).kick

    speeds = np.linalg.norm(jax.vmap(kick)(jax.random.split(jax.random.key(0), 500)), axis=1)
    assert (speeds.min(), speeds.max()) == pytest.approx((least, most), rel=0.02)


@pytest.mark.parametrize(("command", "expected"), [((3, 4, 9), 2), ((0.1, 0, 0), 10)])
def test_the_cost_of_transport_is_by_the_commanded_metre(command, expected):
    motors = {"joint_torque": np.array([5.0, 5]), "joint_vel": np.array([2.0, -7])}
    s = view_of(Situation, command=np.float32(command), **motors)
    assert rewards.cost_of_transport(s) == pytest.approx(expected)


def test_a_recipes_schedules_stretch_with_its_steps():
    small, large = (load_config("appo_go2_agile", {"layout": x}) for x in ("cpu", "gpu"))
    assert large.algorithm.gamma_steps == 6 * small.algorithm.gamma_steps
    until = [config.task.curricula["kick"].params["until"] for config in (small, large)]
    assert until[1] == 6 * until[0]


def test_splay_is_of_the_joints_that_do_not_lift():
    pose = {"joint_pos": np.array([0.3, 2, 1.4]), "home": np.array([0, 0, 1.0])}
    assert rewards.splay(
        view_of(Situation, lift=np.array([0, -0.6, 0.05]), **pose)
    ) == pytest.approx(0.25)


@pytest.mark.parametrize("name", ["appo_g1", "appo_go1", "appo_go2_agile"])
def test_a_walking_recipe_names_no_joints_so_that_an_imported_robots_config_can_load_it(name):
    assert load_config(name, {"robot": go2()}).build_env().action_space.size == 12


def test_drag_opposes_the_motion_by_a_share_that_lasts_the_episode():
    facing_y = np.sqrt([0.5, 0, 0, 0.5])
    s = view_of(Situation, base_quat=facing_y, base_vel=np.array([9, 0, 1.0]), gyro=-np.full(3, 9))
    change, shares = events.drag(s, 0.0, jax.random.key(0), force=10, torque=4, fade_speed=9)
    np.testing.assert_allclose(change.force, [0, -10 / np.e * shares[0], 0], atol=1e-3)
    np.testing.assert_allclose(change.torque, [0, 0, 4 * shares[1]], atol=1e-3)
    assert shares.min() > 0 and (events.drag(s, shares, jax.random.key(1))[1] == shares).all()


def test_a_low_swing_is_measured_over_the_step_beside_the_foot():
    s = view_of(
        Situation,
        swing=np.array([1, 0.5, 1, 0]),
        ground_rise=np.array([0, 0.1, 0, 0.2]),
        foot_height=np.array([0.05, 0.04, 0.3, -0.01]),
    )
    assert rewards.low_swing(s, height=0.08) == pytest.approx(0.03 + 0.05)


def test_the_ground_rises_only_beside_the_feet_that_are_near_a_kerb():
    changes = {
        "task.terrain": Terrain(("kerbs",), levels=1, step_height=0.1),
        "task.commands.standing_share": 1,
        "task.resets.near": Reset(
            lambda s: Intervention(base_pos=s.base_pos.at[0].add(0.31), base_quat=(1, 0, 0, 0))
        ),
    }
    s = InteractiveEnv(load_config("ppo_go2", changes)).step(0.0).situation
    np.testing.assert_allclose(s.ground_rise, [0.1, 0.1, 0, 0], atol=1e-5)


@pytest.mark.parametrize(("edge", "expected"), [(0.03, 1), (0.3, 0)])
def test_a_foot_overhangs_if_it_is_down_and_an_edge_is_under_its_sole(edge, expected):
    s = SimpleNamespace(
        ground=SimpleNamespace(height=lambda xy: 0.1 * (xy[:, 0] > 1 + edge)),
        base_pos=jnp.array([1.0, 0, 0.8]),
        base_quat=jnp.array([1.0, 0, 0, 0]),
        sole_points=jnp.array([[x, y, -0.7] for y in (0.1, -0.1) for x in (-0.05, 0.12)]),
        soles=np.array([[0, 1], [2, 3]]),
        foot_contact=jnp.array([True, False]),
    )
    assert rewards.foot_overhang(s) == expected


def test_a_smoothed_group_is_a_moving_average_from_zero():
    group = ObservationGroup({"gyro": ObservationTerm(observations.gyro)}, smoothing=0.75)
    pipeline = pipeline_of(load_config("ppo_go2", {"task.observations.mean": group}), ["mean"])
    signals = {name: jnp.full(size, 8.0) for name, size in pipeline.signal_shapes.items()}
    state, first = pipeline.from_signals(pipeline.initial_state(), signals)
    _, second = pipeline.from_signals(state, signals)
    assert (first["mean"][0], second["mean"][0]) == (2, 3.5)


def test_only_the_legs_in_stance_count_towards_odometry():
    s = view_of(
        Situation, swing=np.array([0.4, 0]), joint_feet=(1, 0, 1), joint_vel=np.array([1, 2, 3.0])
    )
    assert observations.stance_joint_vel(s).tolist() == [1, 0, 3]


def test_an_export_is_told_the_cornering_limit():
    assert safety_facts(load_config("appo_go2_agile"))["most_cornering"] == 2


def test_courses_are_crossed_no_faster_than_rough_ground_was_trained():
    task = load_config("appo_go2_agile", {"task.commands.rough_speed": 1.0}).task
    assert task.scenarios()["kerbs"].command == (1, 0, 0)


def mirror_of_joints(names):
    term = ObservationTerm(observations.joint_vel, "joints", {"joints": names})
    config = load_config("appo_go2", {"task.observations.some": ObservationGroup({"x": term})})
    return pipeline_of(config, ["some"]).spaces["some"].mirror


def test_a_term_of_some_joints_is_mirrored_among_them():
    mirror = mirror_of_joints(("FR_hip", "FR_calf", "FL_hip", "FL_calf"))
    assert mirror(np.array([1.0, 2, 3, 4])).tolist() == [-3, 4, -1, 2]


def test_a_term_of_one_sides_joints_has_no_mirror():
    with pytest.raises(InputError, match=r"some\.terms\.x has a joint without its twin"):
        mirror_of_joints("FR_.*")
