import json
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest

from jaxrl_loco import (
    DepthCamera,
    InputError,
    InteractiveEnv,
    Lidar,
    Object,
    ObservationGroup,
    ObservationTerm,
    export_run,
    fit,
    load_config,
    make_env,
    override,
)
from jaxrl_loco.mdp.ranging import range_sensors
from jaxrl_loco.tasks import observations
from jaxrl_loco.tasks.conditions import NOMINAL
from tests.small import BATCH, pipeline_of, small_config

PERFECT = {"noise": 0.0, "holes": 0.0, "mounting_error": 0.0, "latency": 0.0}


def add_wall(body):
    body.add_geom(type=6, size=(0.5, 5, 1.0))


def add_step(body):
    body.add_geom(type=6, size=(0.5, 5, 0.1))


def test_a_camera_a_lidar_and_the_scan_see_the_floor_and_scenery_at_their_rates():
    changes = {
        "task.randomisation": NOMINAL,
        "task.gait_assist": 0.0,
        "task.objects.wall": Object(add_wall, (2.5, 0, 0), fixed=True),
        "task.objects.step": Object(add_step, (0.9, 0, 0), fixed=True),
        "task.camera": DepthCamera(
            pos=(0.3, 0, 0), shape=(3, 5), fov=(1.0, 0.05), pitch=-0.1,
            **PERFECT | {"latency": 0.04}
        ),
        "task.lidar": Lidar(
            pos=(0, 0, 0.1), azimuths=(0.5, np.pi, 1.5), elevations=(0.0, -0.3, 0.5),
            is_grid=False, hz=50.0, **PERFECT,
        ),
        "task.height_scan.measured": True,
        "task.observations.privileged.terms.scan": ObservationTerm(observations.height_scan),
    }  # fmt: skip
    env = InteractiveEnv(load_config("ppo_go1", changes))
    steps = [env.step() for _ in range(16)]
    depths = np.array([x.signals["depth"] for x in steps])
    assert (np.flatnonzero(np.diff(depths, axis=0).any(axis=(1, 2))) + 2).tolist() == [7, 12]
    np.testing.assert_array_equal(depths[11], steps[9].situation.sensor("depth"))

    s = steps[-1].situation
    np.testing.assert_allclose(depths[-1], 2.0 - 0.3 - s.base_pos[0], atol=0.06)
    behind = (s.base_pos[2] + 0.1) / np.sin(0.3)
    np.testing.assert_allclose(steps[-1].signals["lidar"], [2 / np.cos(0.5), behind, 0], rtol=0.1)
    ground = s.base_pos[2] - s.height_scan.reshape(6, 3)
    np.testing.assert_allclose(ground[:, 1], [0, 0, 0, 0, 0, 0.1], atol=1e-3)


def test_noise_holes_mounting_errors_and_dead_cameras_are_as_large_as_they_say():
    camera = DepthCamera(pos=(0.4, 0, 0), pitch=np.pi / 2, shape=(20, 20), fov=(0.5, 0.5))
    spoiled = camera.spoil(jnp.full((200, 200), 2.0), jax.random.key(0))
    assert (spoiled == 0).mean() == pytest.approx(0.05, abs=0.005)
    ends = spoiled[spoiled > 0].min(), spoiled.max()
    assert ends == pytest.approx((1.96, 2.04), abs=1e-3)

    changes = {
        "num_envs": 200,
        "task.camera": override(camera, PERFECT | {"mounting_error": 0.1, "dead_share": 0.3}),
        "task.observations.sensors.terms": {
            "depth": ObservationTerm(observations.sensor, params={"name": "depth"})
        },
        "networks.symmetric": False,
    }
    pictures = make_env(load_config("ppo_go1", changes)).reset(jax.random.key(0)).obs
    pictures = np.reshape(pictures, (200, 20, 20))
    is_dead = ~pictures.any(axis=(1, 2))
    assert is_dead.mean() == pytest.approx(0.3, abs=0.08)
    left, right = (pictures[~is_dead, 9:11, column].mean(axis=1) for column in (0, -1))
    tilts = (left - right) / (left + right) / (0.95 * np.tan(0.25))
    assert 0.09 < np.abs(tilts).max() < 0.11


def test_a_cameras_outages_have_their_share_of_the_time_and_their_length():
    camera = DepthCamera(dead_share=0.25, dead_seconds=0.4)
    outage = range_sensors("depth", camera)["depth_outage"].function

    def step(state, key):
        return outage(SimpleNamespace(control_dt=0.02), state, key)[::-1]

    seconds = np.array(jax.lax.scan(step, 0.0, jax.random.split(jax.random.key(0), 40_000))[1])
    lengths = seconds[:-1][np.diff(seconds) < 0]
    assert (seconds > 0).mean() == pytest.approx(0.25, abs=0.03)
    assert lengths.mean() == pytest.approx(0.4, rel=0.1)


def mapped(ground, frames, steps=100):
    """Carry a level Go2 forwards at 0.5 m/s, on legs that sweep back. Return its left strip."""
    camera = DepthCamera(pos=(0.33, 0, 0.06), pitch=0.75, shape=(24, 6), fov=(1, 0.96), **PERFECT)
    group = ObservationGroup({"map": ObservationTerm(observations.elevation_map)})
    config = load_config("ppo_go2", {"task.camera": camera, "task.observations.ground": group})
    pipeline = pipeline_of(config, ["ground"])
    state = pipeline.initial_state()
    observe = jax.jit(pipeline.from_signals)
    height = 0.426 * np.cos(0.9)  # of the hips over the feet's centres, at home
    rays = camera.directions_in_base()
    depths = np.linspace(0.1, 3, 3000)[:, None, None]
    for step in range(steps):
        # In a trot, each pair sweeps back on the ground for 10 steps, and returns lifted.
        sweep = 0.1 / 9 * (step % 10 - 4.5) * np.array([1, -1, -1, 1]) * (-1) ** (step // 10)
        lift = 0.05 * np.sin(np.pi * (step % 10 + 0.5) / 10)
        drop = height - lift * ((np.array([0, 1, 1, 0]) + step // 10) % 2)
        bend = np.arccos(np.hypot(sweep, drop) / 0.426)
        angles = np.column_stack([np.zeros(4), bend + np.arctan2(sweep, drop), -2 * bend])
        if step % 5 == 0 and step < frames:
            points = np.array(camera.pos) + depths[..., None] * rays
            is_under = height + points[..., 2] < ground(0.01 * step + points[..., 0])
            depth = depths[is_under.argmax(axis=0), 0, 0] * (1 + 1e-5 * step)
        signals = {"gyro": np.zeros(3), "gravity": np.array([0, 0, -1.0]), "depth": depth}
        signals |= {"joint_pos": angles.ravel(), "joint_vel": np.zeros(12), "command": np.zeros(3)}
        state, observation = observe(state, signals)
    rows = np.reshape(observation["ground"], (-1, 2))
    return 0.01 * (steps - 1) + np.arange(-0.4, 0.86, 0.05), rows[:-1, 0], rows[-1, 0]


def test_the_elevation_map_carries_a_block_under_the_robot_and_shows_a_gap():
    def ground(x):
        return 0.15 * ((x > 0.8) & (x < 1.1)) - 1.0 * ((x > 1.5) & (x < 1.8))

    places, heights, sight = mapped(ground, frames=100)
    assert sight > 0.7
    np.testing.assert_allclose(heights[(places > 0.88) & (places < 1.02)], 0.15, atol=0.04)
    np.testing.assert_allclose(heights[places < 0.72], 0, atol=0.04)
    np.testing.assert_allclose(heights[(places > 1.35) & (places < 1.45)], 0, atol=0.04)
    assert (heights[(places > 1.6) & (places < 1.73)] < -0.12).all()


@pytest.mark.parametrize(("steps", "expected"), [(5, 0), (6, 0.6 * 0.15)])
def test_the_map_begins_with_the_second_frame(steps, expected):
    _, heights, _ = mapped(lambda x: 0.15 * (x > 0.6), frames=100, steps=steps)
    assert heights[-2] == pytest.approx(expected, abs=0.025)


def test_with_a_frozen_camera_the_map_fades_to_a_floor():
    _, heights, sight = mapped(lambda x: 0.2 * (x > 0.9), frames=20)
    assert sight < 0.01 and np.abs(heights).max() < 0.02


def test_a_parkour_export_takes_a_picture_and_says_where_its_camera_is():
    changes = {"total_steps": BATCH, "task.terrain.levels": 1}
    export_run(fit(small_config("appo_go2_parkour", changes), quiet=True), "out")
    session = onnxruntime.InferenceSession("out/controller.onnx")
    shapes = {x.name: x.shape for x in session.get_inputs()}
    assert shapes.keys() - {"gyro", "gravity", "joint_pos", "joint_vel"} == {
        "command", "depth", "state",
    }  # fmt: skip
    camera = json.loads(session.get_modelmeta().custom_metadata_map["camera"])
    assert shapes["depth"] == [1, *camera["shape"]] and camera["pos"] == [0.33, 0, 0.06]
    assert camera.keys() == {"pos", "pitch", "fov", "shape", "hz"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.camera.shape": (500, 500)}, "250,000 rays"),
        ({"task.camera.near": 7.0}, "less than far"),
        ({"task.lidar": Lidar(is_grid=False)}, "36 azimuths and 4 elevations"),
        ({"task.camera.shape": (24, 5)}, "divide into its strips"),
        ({"task.camera": None}, "needs a task.camera"),
    ],
)
def test_a_sensor_that_cannot_be_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make_env(load_config("appo_go2_parkour", {"task.terrain.levels": 1} | changes))
