"""Staircases, blocks, gaps and height maps."""

import tracemalloc
from pathlib import Path

import mujoco
import numpy as np
import pytest
from PIL import Image

from jaxrl_loco import InputError, Terrain, load_config
from jaxrl_loco.physics.ground import RoughGround
from jaxrl_loco.physics.height_maps import read_height_map
from jaxrl_loco.runs.config import resolve

GRID = [[0.1, 0.2, 0.0], [0.0, 0.05, 0.2], [0.2, 0.0, 0.1]]


def surface(terrain, points):
    """By rays down onto the compiled ground, and as the terms read it."""
    ground = RoughGround(terrain)
    ground.add_to(spec := mujoco.MjSpec())
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    down = np.array([0, 0, -1.0])
    hits = [5 - mujoco.mj_ray(model, data, np.r_[xy, 5], down, None, 1, -1, None) for xy in points]
    return np.array(hits), np.asarray(ground.height(np.array(points)))


def test_a_staircase_has_upright_risers_up_and_down():
    terrain = Terrain(("staircase",), levels=1, step_height=0.17)
    treads = 0.17 * np.array([0, 1, 2, 3, 4, 3, 2, 1, 0])
    for found in surface(terrain, [(0.45 + 0.3 * step, 0) for step in range(9)]):
        np.testing.assert_allclose(found, treads, atol=1e-6)
    for found in surface(terrain, [(0, 0.899), (0, 0.901)]):
        assert found == pytest.approx([0.17, 0.34])


def test_ramps_rise_to_a_ridge_and_fall_again_at_their_slope():
    terrain = Terrain(("ramps",), levels=1, slope=np.arctan(0.4))
    for found in surface(terrain, [(0.5, 0), (1.1, 0), (0, -1.64), (-2.2, 0.1), (0, 2.8)]):
        np.testing.assert_allclose(found, [0, 0.2, 0.416, 0.2, 0], atol=1e-5)


@pytest.mark.parametrize(
    "kinds", [("staircase", "kerbs", "blocks", "ramps"), ("blocks", "stairs_up", "bumps", "gaps")]
)
def test_the_height_that_terms_read_is_what_a_ray_finds(kinds):
    terrain = Terrain(kinds, levels=2, step_height=0.2, step_depth=0.27)
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 2)) * (6, 3 * len(kinds))
    rays, read = surface(terrain, points)
    np.testing.assert_allclose(read, rays, atol=1e-3)


def test_blocks_leave_the_start_clear_and_are_read_where_they_are():
    points = np.random.default_rng(0).uniform(-2.7, 2.7, (400, 2))
    rays, read = surface(Terrain(("blocks",), levels=1, step_height=0.2), points)
    assert 0.1 < (rays > 0.05).mean() < 0.4 and rays.max() <= 0.2
    assert not rays[np.abs(points).max(axis=1) < 0.6].round(6).any()
    np.testing.assert_allclose(read, rays, atol=1e-6)


def test_gaps_are_trenches_of_their_width():
    terrain = Terrain(("gaps",), levels=1, gap_width=0.3)
    for found in surface(terrain, [(x, 0) for x in (1.25, 1.35, 1.55, 1.65, 2.5)]):
        np.testing.assert_allclose(found, [0, -1, -1, 0, 0], atol=1e-3)


def test_a_map_lies_as_it_looks_and_a_run_keeps_it():
    np.savetxt("map.csv", [[0, 0.4], [0, 0]], delimiter=",")
    changes = {"task.terrain": Terrain(("map",), levels=1, height_map="map.csv")}
    terrain = resolve(load_config("appo_go1", changes)).task.terrain
    Path("map.csv").unlink()
    for found in surface(terrain, [(2.9, 2.9), (-2.9, 2.9), (2.9, -2.9), (0.3, 0.3)]):
        np.testing.assert_allclose(found, [0.4, 0, 0, 0.1], atol=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "0.1,0.2,0\n0,0.05,0.2\n0.2,0,0.1",
        "\ufeffMy yard\r\n\r\n0,1;0,2;0\r\n0;0,05;0,2\r\n0,2;0;0,1\r\n",
        ",0,1,2\n0,0.1,0.2,0\n1,0,0.05,0.2\n2,0.2,0,0.1",
        "0\t1\t2\n0.1\t0.2\t0\n0\t0.05\t0.2\n0.2\t0\t0.1",
        "0,0,0.5,1\n0,0.2,0,0.1\n0.5,0,0.05,0.2\n1,0.1,0.2,0",
        "y/x,0.2,0.1,0\n0.2,0,0.2,0.1\n0.1,0.2,0.05,0\n0,0.1,0,0.2",
        "".join(f"{x} {-y} {GRID[y][x]}\n" for x, y in np.ndindex(3, 3)),
        "z (m),Y,X\n" + "".join(f"{GRID[y][x]},{-y / 9},{x}\n" for y, x in np.ndindex(3, 3)),
        "350.1,350.2,350\n350,350.05,350.2\n350.2,350,350.1",
    ],
)
def test_a_grid_is_read_however_it_was_saved(text):
    Path("é.csv").write_text(text, encoding="utf-8")
    np.testing.assert_allclose(read_height_map(Path("é.csv"), 1), GRID, atol=1e-9)


@pytest.mark.parametrize("shape", [(5, 5), (30, 3)])
def test_a_ramp_is_not_taken_for_axes_or_points(shape):
    ramp = 0.05 * np.indices(shape).sum(axis=0)
    np.savetxt("map.csv", ramp)
    np.testing.assert_allclose(read_height_map(Path("map.csv"), 1), ramp)


@pytest.mark.parametrize(("pixel", "message"), [((68, 1, 84, 255), "colour"), (0, "transparent")])
def test_a_picture_whose_brightness_is_no_height_is_refused(pixel, message):
    Image.new("RGBA", (4, 4), pixel).save("map.png")
    with pytest.raises(InputError, match=message):
        read_height_map(Path("map.png"), 1)


@pytest.mark.parametrize("height", [20, -9999])
def test_centimetres_and_marks_of_missing_data_are_refused(height):
    np.savetxt("map.csv", [[0, height], [0, 0]])
    with pytest.raises(InputError, match=f"rises by {abs(height)} m"):
        Terrain(("map",), height_map="map.csv").loaded()


def test_a_huge_map_is_refused_before_it_is_parsed():
    Path("map.csv").write_text(("0.1," * 2000 + "\n") * 2000)
    tracemalloc.start()
    with pytest.raises(InputError, match="512 points a side"):
        read_height_map(Path("map.csv"), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_pictures_and_arrays_give_the_same_heights():
    np.save("map.npy", GRID)
    Image.fromarray(np.uint8(np.multiply(GRID, 255 / 0.2))).convert("RGB").save("map.png")
    Image.fromarray(np.uint16(np.multiply(GRID, 65535 / 0.2))).save("deep.png")
    for name in ("map.npy", "map.png", "deep.png"):
        np.testing.assert_allclose(read_height_map(Path(name), 0.2), GRID, atol=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no grid"),
        (b"1,2\n3,4,5", "no grid"),
        (b",0.1\n0.2,0.3\n0.1,0.2", "no grid"),
        (b"0.1,\n0.2,0.3\n0.1,0.2", "no grid"),
        (b",,0.1,\n0.2,0.3,0,0\n0.1,0.2,0,0", "first row has gaps"),
        (b"NA,NA,0.1\n0.2,0.3,0\n0.1,0.2,0", "first row has gaps"),
        (b"x,y,z\n0,0,0\n1,0.2,0.1\n0.3,1,0", "points that do not fill a grid"),
        (b"".join(b"%d,%d,0\n" % (i % 5, i % 7) for i in range(20)), "do not fill a grid"),
        (b"x,y,z\n0,0,\n0,1,\n1,0,\n1,1,", "none of heights"),
        (b"1,2\n3,nan", "not finite"),
        (b",0.1,0\n0.2,0.3,0\n0.1,0.2,0", "on line 1"),
        (b"\x93NUMPY and so on", "damaged"),
        (b"\x89PNG and so on", "damaged"),
    ],
)
def test_a_bad_map_is_refused(content, message):
    Path("map").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_height_map(Path("map"), 1)
