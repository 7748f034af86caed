from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh

from jaxrl_loco import InputError, Terrain, evaluate_run
from jaxrl_loco.physics.ground import RoughGround
from jaxrl_loco.physics.mesh_maps import read_triangles, seen_from_above
from jaxrl_loco.physics.terrain import course_of


def heights_by_rays(ground, places):
    ground.add_to(spec := mujoco.MjSpec())
    data = mujoco.MjData(model := spec.compile())
    mujoco.mj_kinematics(model, data)
    down, hit = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    return [5 - mujoco.mj_ray(model, data, [*x, 5], down, None, 1, -1, hit) for x in places]


@pytest.mark.parametrize("other", ["flat", "bumps"])
def test_the_height_of_a_parkour_ground_is_what_a_ray_finds(other):
    kinds = ("platforms", "gaps", other, "stones", "hurdles")
    ground = RoughGround(Terrain(kinds, levels=2, gap_width=0.4))
    reach = (40, 90) if other == "flat" else (10, 19)
    places = np.random.default_rng(0).uniform(-1, 1, (2, 400, 2)) * [[(6, 15)], [reach]]
    places = places.reshape(-1, 2)
    heights = ground.height(places)
    np.testing.assert_allclose(heights, heights_by_rays(ground, places), atol=1e-3)
    assert (heights < -0.9).sum() > 20 and (np.abs(heights - 0.3) < 1e-6).sum() > 10


def test_gaps_and_platforms_have_the_sizes_that_were_asked_for():
    places = np.column_stack([np.arange(0.005, 3, 0.01), np.zeros(300)])
    gaps = RoughGround(Terrain(("gaps",), levels=1, gap_width=0.4)).height(places)
    assert np.flatnonzero(gaps < 0).tolist() == list(range(130, 170))
    high = RoughGround(Terrain(("platforms",), levels=1, platform_height=0.35)).height(places)
    assert np.flatnonzero(np.isclose(high, 0.35)).tolist() == list(range(130, 270))


def write_block(path, top, scale=1):
    block = trimesh.creation.box(bounds=[(1, -1, 0), (2, 1.5, top)])
    block.apply_scale(scale).export(path)
    return path


@pytest.mark.parametrize("name", ["block.obj", "BLOCK.STL", "block.ply"])
def test_a_mesh_keeps_its_own_scale_and_place(name):
    ground = RoughGround(course_of(write_block(name, 0.3)))
    places = np.array([(0.95, 0), (1.05, 0), (1.95, 1.45), (1.5, -1.05), (2.05, 0), (-1.5, 0)])
    np.testing.assert_allclose(ground.height(places), [0, 0.3, 0.3, 0, 0, 0], atol=1e-4)


def test_a_mesh_in_millimetres_or_a_damaged_one_is_refused():
    with pytest.raises(InputError, match=r"2000 m from its origin.*metres"):
        course_of(write_block("block.stl", 0.3, scale=1000))
    Path("empty.obj").write_text("hello\n")
    with pytest.raises(InputError, match=r"empty\.obj (has 0 triangles|is damaged)"):
        course_of("empty.obj")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_obj_may_have_tabs_comments_and_relative_indices(encoding):
    def square(x, z):
        corners = "".join(
            f"  v\t{x + a} {b} {z} # é\n" for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))
        )
        return f"{corners}F -4//1 -3//1 \\\n -2//1 -1//1\n"

    Path("two.obj").write_text(square(0, 0.1) + square(1, 0.2), encoding, newline="\r\n")
    heights = seen_from_above(read_triangles(Path("two.obj")), np.array([0.5, 1.5]))
    np.testing.assert_allclose(heights, [[0.1, 0], [0.2, 0]])


def test_a_concave_face_is_refused_where_its_notch_would_be_filled():
    outline = [(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)]
    Path("wall.obj").write_text("".join(f"v {x} 0 {y}\n" for x, y in outline) + "f 1 2 3 4 5 6")
    assert len(read_triangles(Path("wall.obj"))) == 4
    Path("top.obj").write_text("".join(f"v {x} {y} 1\n" for x, y in outline) + "f 1 2 3 4 5 6")
    with pytest.raises(InputError, match="triangulated"):
        course_of("top.obj")


def test_a_robot_crosses_a_low_course_of_the_users_and_not_a_wall():
    for top, crossed in ((0.03, 2), (0.9, 0)):
        table = evaluate_run("pretrained:go2", course=write_block("block.obj", top), episodes=2)
        assert list(table) == ["course"] and table["course"]["crossed"] == crossed
