"""The feet, the pose and the base, and the checks of them."""

import mujoco
import numpy as np
import pytest

from jaxrl_loco.physics.legged import LeggedScene
from tests.importing import makers
from tests.importing.scenes import config_of, import_text, standing, stands, write


def corners(data):
    return np.array([data.geom(f"foot_L1_{index}").xpos for index in range(4)])


def test_a_sole_that_is_tilted_at_zero_is_level_at_home():
    imported = import_text(makers.walker().replace('mass="0.2"', 'mass="0.2" euler="0 -0.3 0"'))
    _, data = standing(imported)
    pitch, knee, ankle = imported.robot.home[1:4]
    assert stands(imported) and pitch + knee + ankle == pytest.approx(0.3, abs=0.01)
    np.testing.assert_allclose(np.ptp(corners(data), axis=0), [0.13, 0.04, 0], atol=0.003)


def test_a_keyframe_with_knees_at_their_limit_is_raised_until_the_feet_can_lift():
    key = f'<keyframe><key name="home" qpos="0 0 0 1 0 0 0 {"0 -0.6 1.2 -0.6 " * 2}"/></keyframe>'
    imported = import_text(
        makers.walker().replace("0 2.3", "0 1.3").replace("</mujoco>", f"{key}</mujoco>")
    )
    model, data = standing(imported)
    before = corners(data)
    data.qpos[7:] += imported.robot.lift
    mujoco.mj_kinematics(model, data)
    crouched = 0.4 * np.cos(0.6) + 0.045
    assert stands(imported) and imported.height > crouched and data.qpos[9] < 1.3
    np.testing.assert_allclose((corners(data) - before)[:, 2], 0.1 * crouched, atol=0.003)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        (makers.walker().replace("0 2.3", "0 0.3"), "lift moves foot_L1 by"),
        (
            makers.walker()
            .replace('mass="0.2"', 'mass="0.2" euler="0.2 0 0"')
            .replace("-0.5 0.5", "-0.01 0.01"),
            "leans by",
        ),
        (makers.walker(hips=0.02), "overlap at home"),
        (makers.dog().replace("-0.2 -0.1", "-0.1 -0.1"), "from the mirror image of its twin"),
        (makers.walker().replace("-1.6 1.6", "-90 90"), "l_pitch, r_pitch look like degrees"),
    ],
    ids=["lift", "sole", "overlap", "pairs", "degrees"],
)
def test_a_guess_that_the_physics_denies_is_a_doubt_and_it_does_not_stand(text, doubt):
    imported = import_text(text)
    assert doubt in " ".join(imported.doubts) and "It stands" not in " ".join(imported.checks)


def test_legs_that_can_cross_touch_in_the_scene_and_in_training():
    imported = import_text(makers.walker(hips=0.045))
    config = config_of(imported)
    for model in (standing(imported)[0], LeggedScene(config.robot, config.physics).model):
        data = mujoco.MjData(model)
        data.qpos[2] = 1
        mujoco.mj_forward(model, data)
        assert data.ncon == 0
        data.joint("l_roll").qpos = -0.1
        data.joint("r_roll").qpos = 0.1
        mujoco.mj_forward(model, data)
        assert data.ncon > 0


def test_where_a_urdf_has_its_origin_and_its_root_is_no_matter():
    plain = import_text(makers.quadruped())
    floating = '<joint name="j" type="floating"><parent link="map"/><child link="trunk"/></joint>'
    text = makers.quadruped(y=-0.2).replace("</robot>", f'<link name="map"/>{floating}</robot>')
    moved = import_text(text)
    assert stands(moved) and any("(0.000, -0.200, 0.000)" in line for line in moved.repairs)
    assert moved.robot.gait_offsets == (0, 0.5, 0.5, 0) and moved.robot.mirror_joints
    np.testing.assert_allclose(standing(moved)[1].xipos, standing(plain)[1].xipos, atol=1e-5)


def test_a_missing_limit_is_zero_and_an_impossible_inertia_is_barely_changed():
    text = makers.quadruped().replace(' upper="-0.5"', "")
    imported = import_text(
        text.replace('ixx="0.01" iyy="0.01" izz="0.01"', 'ixx="0.02" iyy="0.06" izz="0.081"')
    )
    model, _ = standing(imported)
    assert model.joint("FL_calf_joint").range.tolist() == [-2.6, 0]
    np.testing.assert_allclose(sorted(model.body("trunk").inertia), [0.02, 0.06, 0.081], rtol=0.02)
    assert any("trunk from (0.02, 0.06, 0.081)" in line for line in imported.repairs)


def with_arms(reach, shoulders=0.14, more=""):
    """The walker, whose arms at zero go from the shoulder to `reach`, mirrored on the right."""
    arms = motors = ""
    for side, y in (("l", 1), ("r", -1)):
        arms += f"""<body name="{side}_arm" pos="0 {shoulders * y} 0.2">
          <joint name="{side}_swing"/><joint name="{side}_raise" axis="1 0 0" range="-3 3"/>
          <geom name="{side}_arm" type="capsule" size="0.02" mass="0.3"
            fromto="0 0 0 {makers.vector(np.multiply(reach, (1, y, 1)))}"/></body>"""
        motors += f'<motor joint="{side}_swing"/><motor joint="{side}_raise"/>'
    text = makers.walker().replace('mass="5"/>', f'mass="5"/>{arms}')
    return text.replace("</actuator>", f"{motors}</actuator>{more}")


@pytest.mark.parametrize(
    "text",
    [
        with_arms((0, 0.3, 0)),
        with_arms((0.3, 0, 0)),
        with_arms((0, 0.2, 0.2)),
        with_arms((0, -0.03, -0.3), shoulders=0.13),
    ],
    ids=["out", "ahead", "up", "through the thighs"],
)
def test_arms_hang_clear_of_the_body_at_home(text):
    imported = import_text(text)
    _, data = standing(imported)
    left, right = (data.body(f"{side}_arm") for side in "lr")
    assert left.xpos[2] - left.xipos[2] > 0.12  # of the 0.14 to 0.15 m to its middle
    np.testing.assert_allclose(left.xipos, right.xipos * (1, -1, 1), atol=1e-3)
    assert stands(imported) and "_arm" not in " ".join(imported.checks)
    assert data.subtree_com[1, 0] == pytest.approx(corners(data)[:, 0].mean(), abs=0.003)


def test_a_tail_that_hangs_through_the_floor_is_raised_backwards():
    imported = import_text(makers.dog().replace("0 0 0 -0.1 0 0", "0 0 0 0 0 -0.4"))
    tail = imported.robot.home[imported.robot.joint_names.index("tail")]
    assert stands(imported) and tail > 0
    assert imported.height - 0.4 * np.cos(tail) - 0.02 == pytest.approx(0.08, abs=0.015)


def test_arms_that_a_keyframe_poses_are_left_there():
    pose = f"0 0 0 1 0 0 0 {'-1.5 0 ' * 2}{'0 -0.3 0.6 -0.3 ' * 2}"
    text = with_arms((0, 0, -0.3), more=f'<keyframe><key name="home" qpos="{pose}"/></keyframe>')
    assert import_text(text).robot.home[:4] == (-1.5, 0, -1.5, 0)


def test_a_link_with_a_small_mesh_still_shows_its_boxes():
    write(
        "bolt.obj", "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4"
    )
    shapes = ('mesh filename="bolt.obj"', 'box size="0.5 0.2 0.1"', 'sphere radius="0"')
    visuals = "".join(f"<visual><geometry><{x}/></geometry></visual>" for x in shapes)
    model, data = standing(
        import_text(makers.quadruped().replace("</link>", f"{visuals}</link>", 1))
    )
    start = data.xpos[1] + (1, 0, 0)
    visible = np.uint8([1, 1, 1, 0, 0, 0])
    distance = mujoco.mj_ray(model, data, start, np.array([-1.0, 0, 0]), visible, 1, -1, None)
    assert distance == pytest.approx(0.75, abs=1e-3)
