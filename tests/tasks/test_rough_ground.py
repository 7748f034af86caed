from types import SimpleNamespace

import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import jaxrl_loco
from benchmarks.agreement import agreement
from jaxrl_loco import (
    InputError,
    InteractiveEnv,
    Intervention,
    ObservationTerm,
    Physics,
    Reset,
    Terrain,
    go1,
)
from jaxrl_loco.physics.ground import RoughGround
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.tasks.joystick.height_scan import HeightScan
from jaxrl_loco.tasks.joystick.levels import Levels, TerrainProgress
from jaxrl_loco.tasks.observations import height_scan
from tests.small import read_checkpoint, read_metrics, simulator_of, small_config

TERRAIN = Terrain(levels=2)


def test_looked_up_heights_are_those_that_mujoco_collides_with():
    scene = LeggedScene(go1(), Physics(), TERRAIN)
    data = mujoco.MjData(scene.model)
    mujoco.mj_forward(scene.model, data)
    points = np.random.default_rng(0).uniform(-1, 1, (300, 2)) * (6, 15)
    floor, down = scene.model.geom("floor").id, np.array([0.0, 0, -1])
    cast = [5 - mujoco.mj_rayHfield(scene.model, data, floor, np.r_[xy, 5], down) for xy in points]
    misses = np.abs(scene.ground.height(points) - np.array(cast))
    assert np.ptp(cast) > 1 and misses.max() < 1e-4


@pytest.mark.parametrize(
    ("level", "kind", "rise"),
    [
        (1, 0, 0.3),
        (0, 0, 0.15),
        (1, 1, -0.3),
        (1, 2, 0.9 * np.tan(0.33)),
        (0, 3, -0.9 * np.tan(0.165)),
    ],
)
def test_a_tile_rises_by_three_steps_or_its_slope_in_90_cm(level, kind, rise):
    ground = RoughGround(TERRAIN)
    near, far = ground.height(ground.middle(level, kind) + np.array([[1.05, 0], [1.95, 0]]))
    assert far - near == pytest.approx(rise, abs=1e-4)


def test_the_scan_turns_with_the_base():
    ground = SimpleNamespace(height=lambda xy: 0.1 * xy[:, 0] + xy[:, 1])
    facing_y = jnp.sqrt(jnp.array([0.5, 0, 0, 0.5]))
    scan = HeightScan(ahead=(0.0, 1.0), left=(-0.5, 0.5))
    base = {"base_pos": jnp.arange(1, 4), "base_quat": facing_y}
    heights = scan.read(SimpleNamespace(**base, ground=ground, has_scenery=False))
    np.testing.assert_allclose(heights, [0.85, 0.95, -0.15, -0.05], atol=1e-5)
    np.testing.assert_allclose(scan.mirror()(heights), [0.95, 0.85, -0.05, -0.15], atol=1e-5)


@pytest.mark.parametrize(
    ("level", "asked", "made", "farthest", "fell", "expected"),
    [
        (2, 5, 4, 2, False, 3),
        (2, 5, 4, 1, False, 2),  # It never left the platform.
        (2, 5, 1, 1, False, 1),
        (2, 5, 4, 2, True, 1),
        (2, 0, 0, 0, False, 2),  # It was told to stand.
        (0, 5, 0, 0, True, 0),
        (5, 5, 5, 3, False, 4),  # Past the top, it is drawn anew.
    ],
)
def test_a_robots_level_follows_its_own_progress(level, asked, made, farthest, fell, expected):
    last = TerrainProgress(*map(jnp.array, (level, 3, float(asked), made, farthest, fell)))
    assert Levels(Terrain()).next_level(last, any_level=4) == expected


def test_a_shape_that_mjx_cannot_collide_is_named_with_its_substitute():
    with pytest.raises(InputError, match=r"cylinder on 'FR_hip'.*round_shapes"):
        simulator_of(Physics(backend="mjx", contacts="all"), TERRAIN)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("cell_size", "least", "most"), [(1.0, 0, 1e-3), (0.05, 0.02, 0.5)])
def test_mjx_agrees_on_a_slope_only_while_each_foot_is_on_one_triangle(cell_size, least, most):
    """MuJoCo merges a foot's contacts with neighbouring triangles, and MJX does not."""
    slope = Terrain(("slope_up",), levels=1, cell_size=cell_size)
    changes = {"task.terrain": slope, "physics.friction_cone": "pyramidal"}
    found = agreement(jaxrl_loco.load_config("appo_go1", changes), {"physics.backend": "mjx"}, 16)
    assert least <= found.median < most


@pytest.mark.exhaustive
def test_an_actor_that_scans_the_ground_trains_exports_and_meets_a_course():
    changes = {
        "task.terrain.levels": 2,
        "task.height_scan.measured": True,
        "task.observations.sensors.terms.scan": ObservationTerm(height_scan, "scan"),
    }
    run = jaxrl_loco.fit(small_config("appo_go1_rough", changes), quiet=True)
    assert (
        read_metrics(run)[-1]["terrain/level"] == 0
        and not read_metrics(run)[-1]["episode/diverged"]
    )
    assert np.ptp(read_checkpoint(run)["actors:state:episodes:state:task_state:terrain:kind"]) > 0
    assert jaxrl_loco.export_run(run, "out")["onnx"] < 1e-5
    results = jaxrl_loco.evaluate_run("out/controller.onnx", conditions=["stairs_up"], episodes=1)
    assert results["stairs_up"]["crossed"] == 0
    with pytest.raises(InputError, match="'height_scan' is missing"):
        controller = jaxrl_loco.load_controller(run)
        joints = dict.fromkeys(("joint_pos", "joint_vel"), controller.home)
        controller.step(
            controller.initial_state(),
            joints | dict.fromkeys(("gyro", "gravity", "command"), (0, 0, 0)),
        )


@pytest.mark.parametrize(("x", "is_over"), [(6.5, False), (7.2, True)])
def test_the_edge_of_the_ground_is_a_time_out_and_no_fall(x, is_over):
    """One tile is 6 m wide, in a margin of 5 m."""
    move = Reset(lambda s: Intervention(base_pos=s.base_pos.at[0].set(x)))
    changes = {"task.terrain": Terrain(("bumps",), levels=1), "task.resets.move": move}
    result = InteractiveEnv(jaxrl_loco.load_config("ppo_go1", changes)).step()
    assert (result.truncated, result.terminated) == (is_over, False)
