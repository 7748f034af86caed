import dataclasses
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from PIL import Image

from jaxrl_loco import Physics, fit, import_robot, load_config, load_controller, override
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.importing.importer import import_file
from jaxrl_loco.importing.scaling import scaled
from jaxrl_loco.physics.legged import LeggedScene
from tests.importing import makers
from tests.importing.scenes import standing, write
from tests.small import SMALL


def with_equality(mjcf, tie):
    return mjcf.replace("<actuator>", f"<equality>{tie}</equality><actuator>")


def with_shins(dog, names):
    for name in names:
        dog = dog.replace('<body pos="0 0 -0.2">', f'<body name="{name}" pos="0 0 -0.2">', 1)
    return dog


def turned_by(degrees, dog):
    """Its parts, within the base's frame."""
    dog = dog.replace('pos="0 0 1">', f'><frame euler="0 0 {degrees}">')
    return dog.replace("</body>\n  </worldbody>", "</frame></body></worldbody>")


def test_a_hexapod_gets_tripods_level_feet_and_a_lift_straight_up():
    imported = import_file(write("bug.urdf", makers.hexapod()))
    robot, (model, data) = imported.robot, standing(imported)
    assert imported.mass == pytest.approx(6.7, abs=1e-3) and not robot.driven
    assert robot.gait_offsets == (0, 0.5, 0, 0.5, 0, 0.5)
    assert robot.mirror_joints == (*range(9, 18), *range(9))
    assert robot.mirror_signs == (-1, 1, 1) * 6
    assert model.jnt_actfrcrange[1:, 1].tolist() == [12] * 18 and model.dof_armature[6:].all()

    feet = np.array([data.geom(foot).xpos for foot in robot.feet])
    np.testing.assert_allclose(feet[:, 2], 0.015, atol=1e-3)
    assert data.body("l0_tibia").xpos[2] > imported.height  # The knee is up.
    data.qpos[7:] += robot.lift
    mujoco.mj_kinematics(model, data)
    raised = np.array([data.geom(foot).xpos for foot in robot.feet]) - feet
    np.testing.assert_allclose(raised, [[0, 0, 0.3 * imported.height]] * 6, atol=3e-3)


def test_a_bipeds_soles_come_from_its_package_and_its_arms_are_held():
    path = write("biped/urdf/biped.urdf", makers.biped())
    guessed = import_file(path)
    assert any("foot.stl" in doubt and "--mesh_dir" in doubt for doubt in guessed.doubts)
    assert not any("It stands" in check for check in guessed.checks)

    write("biped/Meshes/FOOT.STL", makers.foot_mesh())
    imported = import_file(path)
    robot, (_, data) = imported.robot, standing(imported)
    assert not imported.doubts
    assert any("left hip, right hip" in r for r in imported.repairs)  # They were massless.
    assert len(robot.driven) == 8 and not any("arm" in name for name in robot.driven)
    corners = np.array([data.geom(f"foot_L1_{index}").xpos for index in range(4)])
    np.testing.assert_allclose(np.ptp(corners, axis=0), [0.184, 0.064, 0], atol=0.003)
    assert corners[:, 0].mean() == pytest.approx(data.subtree_com[1, 0], abs=0.005)
    assert robot.home[robot.joint_names.index("left shin_joint")] > 0.3


def test_an_included_mjcf_with_torque_motors_trains_and_needs_its_folder_no_more(capsys):
    write("é dog/parts/dog.xml", makers.dog())
    scene = write("é dog/scene.xml", '<mujoco><include file="parts\\Dog.xml"/></mujoco>')
    assert exit_status(import_robot.main, [str(scene), "--out=my dog"]) == 0
    printed = capsys.readouterr().out
    for text in (
        "4 legs, for a trot",
        "Set the base free",
        "13 torque motors",
        "1 visual mesh",
        "It stands",
        "'my dog/config.py'",
    ):
        assert text in printed
    assert mujoco.MjModel.from_xml_path("my dog/scene.xml").joint("a3").id == 3
    assert Image.open("my dog/robot.png").getbbox()
    assert 'actuatorfrcrange="-20 20"' in Path("my dog/scene.xml").read_text()

    for cone, number, hardness in [("pyramidal", 0, 1), ("elliptic", 1, 20)]:
        robot = load_config("my dog/config.py").robot
        option = LeggedScene(robot, Physics(friction_cone=cone)).model.opt
        assert (option.cone, option.impratio) == (number, hardness)

    run = fit(load_config("my dog/config.py", SMALL), quiet=True)
    assert run.path.parent.name == "my dog"
    Path("my dog/scene.xml").unlink()
    controller = load_controller(run.path)
    signals = {"gyro": [0, 1, 0], "gravity": [0, 0, -1], "command": [1, 0, 0]}
    signals |= {"joint_pos": controller.home, "joint_vel": np.ones(13)}
    moved = controller.step(controller.initial_state(), signals)[1] != controller.home
    assert controller.joint_names[-1] == "tail" and moved.tolist() == [True] * 12 + [False]

    assert exit_status(import_robot.main, [str(scene), "--out=my dog"]) == 2


def test_a_lopsided_robot_has_its_symmetry_turned_off():
    text = makers.dog().replace(
        '<body name="a" pos="0.2 0.1 0">',
        '<body name="a" pos="0.2 0.1 0"><geom size="0.05" type="sphere" pos="0 0 -0.15"/>',
    )
    imported = import_file(write("dog.xml", text))
    assert imported.robot.mirror_joints == () and any("turned off" in f for f in imported.findings)


def test_flags_override_the_guesses():
    turned = turned_by(90, makers.dog())
    imported = import_file(write("dog.xml", turned), height=0.33, forward="y")
    assert imported.height == pytest.approx(0.33, abs=2e-3) and imported.robot.mirror_joints
    toes = ["l0_toe", "r0_toe", "l2_toe", "r2_toe"]
    assert len(import_file(write("bug.urdf", makers.hexapod()), feet=toes).robot.driven) == 12


def test_which_way_the_file_points_the_robot_is_no_matter():
    turned = makers.dog().replace('pos="0 0 1"', 'pos="0 0 1" euler="0 0 180"')
    _, data = standing(import_file(write("dog.xml", turned)))
    np.testing.assert_allclose(data.body("a").xpos[:2], [0.2, 0.1], atol=1e-6)


@pytest.mark.parametrize(
    ("forward", "degrees", "names"),
    [
        ("-x", 180, ("FL_calf", "FR_calf", "RL_calf", "RR_calf")),
        ("y", 90, ("LF_SHANK", "RF_SHANK", "LH_SHANK", "RH_SHANK")),
        ("-y", -90, ("frontLeftShin", "frontRightShin", "rearLeftShin", "rearRightShin")),
    ],
)
def test_names_that_say_it_faces_another_way_get_a_warning(names, forward, degrees):
    path = write("dog.xml", turned_by(degrees, with_shins(makers.dog(), names)))
    warning = import_file(path).doubts[0]
    assert warning.endswith(f"--forward={forward}.")
    turned = import_file(path, forward=forward)
    assert not turned.doubts and f"foot_L1 on {names[0]}" in turned.findings[1]
    warning = import_file(path, forward="y" if forward == "-y" else "-y").doubts[0]
    assert warning.endswith(f"--forward={forward}.")


def test_names_that_agree_on_no_heading_get_no_warning():
    text = with_shins(makers.dog(), ("FL", "FR", "RR", "RL"))
    doubts = import_file(write("dog.xml", text.replace("-0.2 -0.1", "-0.2 -0.12"))).doubts
    assert not any("names" in doubt for doubt in doubts)


def test_a_urdf_with_only_visual_shapes_stands_on_those():
    solid = re.sub("<visual>.*?</visual>", "", makers.hexapod())
    seen = solid.replace("<collision>", '<visual><material name="red"/>')
    imported = import_file(write("seen.urdf", seen.replace("</collision>", "</visual><visual/>")))
    assert imported.robot == import_file(write("solid.urdf", solid)).robot
    assert any("visual ones collide" in repair for repair in imported.repairs)


def test_push_rods_a_meshdir_gazebo_and_a_huge_mesh_are_coped_with():
    extras = '<mujoco><compiler meshdir="parts/x"/></mujoco><gazebo><sensor:camera/></gazebo>'
    for side in ("left", "right"):
        extras += makers.link(f"{side} rod", 0.1)
        extras += makers.joint(f"{side} shin", f"{side} rod", (-0.03, 0, -0.1), (0, 1, 0), (0, 0))
    faces = np.zeros(200_001, [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("rest", "<u2")])
    faces["corners"] = (
        np.random.default_rng(0)
        .uniform((-0.06, -0.04, -0.05), (0.14, 0.04, 0), (200_001, 3, 3))
        .round(2)
    )
    write("parts/x/foot.stl", "").write_bytes(bytes(84) + faces.tobytes())
    imported = import_file(
        write("biped.urdf", makers.biped().replace("</robot>", f"{extras}</robot>"))
    )
    assert "foot_L1 on left foot" in imported.findings[1] and len(imported.robot.driven) == 8
    (doubt,) = imported.doubts
    assert "move no foot, such as left rod_joint" in doubt
    assert any("left rod_joint to turn freely" in r for r in imported.repairs)
    assert not Path("MUJOCO_LOG.TXT").exists()


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", ""), ("utf-16", ""), ("utf-16-le", ""), ("utf-8", "\0\n")]
)
def test_a_file_from_windows_is_the_same_robot(encoding, end):
    clean = import_file(write("bug.urdf", makers.hexapod()))
    saved = write("é/My Bug.URDF", makers.hexapod().replace("\n", "\r\n") + end, encoding)
    assert import_file(saved) == clean


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        ('<robot xmlns:xacro="x"><xacro:leg/></robot>', "", "xacro cannot expand.*unknown macro"),
        ('<robot><link name="a"/></robot>', "", "no legs' joints"),
        ("<robot>\n<link></robot>", "", "not well-formed.*line 2"),
        ("", "", "not well-formed"),
        ("<sdf/>", "", "Give a URDF"),
        ('<mujoco><include file="robot.xml"/></mujoco>', "", "includes itself"),
        ('<mujoco><include file="gone.xml"/></mujoco>', "", "'gone.xml', which is not there"),
        (makers.dog().replace(' density="0"', ""), "", "shell.obj.*mass of 'trunk'.*--mesh_dir"),
        (makers.dog().replace('gear="10"', 'gear="0.01"'), "", "collapses.*N m"),
        (
            makers.dog().replace('name="tail" axis', 'name="tail" type="ball" axis'),
            "",
            "'tail' is a ball",
        ),
        (
            makers.hexapod().replace('<parent link="root"', '<parent link="x"'),
            "",
            "MuJoCo cannot use",
        ),
        (makers.hexapod().replace('value="4"', 'value="1e308"'), "", "body_mass of 1e.308"),
        (
            makers.dog().replace('size="0.25 0.08 0.04"', 'size="1e-300 1 1"'),
            "",
            "MuJoCo cannot use",
        ),
        (makers.hexapod(), "--height=0.9", "cannot stand 0.9 m"),
        (with_equality(makers.dog(), '<joint joint1="a3" joint2="b3"/>'), "", "two legs.* b3"),
        (
            makers.dog().replace('joint="tail"', 'body="a"').replace("motor body", "general body"),
            "",
            "on a joint",
        ),
        (
            makers.hexapod().replace('"-2" upper="2"', '"-115" upper="115"').replace("2.6", "149"),
            "",
            "degrees",
        ),
        (makers.dog().replace('"-40 40"', '"-.7 .7"').replace("20 150", ".3 2.6"), "", "radian"),
        (makers.hexapod().replace('lower="-0.9"', 'lower="1"'), "", "l0_coxa_joint.*Swap them"),
        (makers.biped().replace('effort="', 'effort="0.00'), "", "collapses.*foot.stl. Give"),
        (makers.hexapod(), "--feet=l0_to,r0_toe", "Did you mean 'l0_toe'"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unusable_file_gets_one_line_and_writes_nothing(text, flag, message, capsys):
    write("robot.xml", text)
    assert exit_status(import_robot.main, ["robot.xml", "--out=out", *flag.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line) and list(Path().iterdir()) == [Path("robot.xml")]


@pytest.mark.parametrize(("make", "top_speed"), [(makers.dog, 4.0), (makers.biped, 2.4)])
def test_an_imported_robot_can_have_the_agile_recipe(make, top_speed):
    write("meshes/foot.stl", makers.foot_mesh())
    write("robot.xml", make())
    assert exit_status(import_robot.main, ["robot.xml", "--out=out", "--agile"]) == 0
    config = load_config("out/config.py")
    config.build_env()
    assert 0.5 * top_speed < config.task.commands.high[0] <= top_speed
    lift, swing = (config.task.rewards[x].params["height"] for x in ("foot_lift", "low_swing"))
    assert 0.8 * lift < swing < lift
    assert config.task.events["kick"].params["speed"] > config.task.curricula["kick"].start


def test_an_agile_import_is_asked_for_no_more_speed_than_its_motors_have():
    write("meshes/foot.stl", makers.foot_mesh())
    write("robot.xml", makers.dog())
    imported = import_file(Path("robot.xml"))
    slow = dataclasses.replace(imported, robot=override(imported.robot, {"top_speed": 8.0}))
    changes = scaled(slow, load_config("appo_go2_agile"), agile=True)
    assert changes["task.commands.high"][0] == pytest.approx(4 * slow.height, rel=0.05)
    # The Go2 climbs 0.8 of its height, and is pushed at 1.4 times its top speed.
    assert changes["task.terrain.step_height"] == pytest.approx(0.8 * slow.height, rel=0.1)
    kick = changes["task.events.kick.params.speed"]
    assert kick == pytest.approx(1.4 * 4 * slow.height, rel=0.1)


def test_an_agile_import_with_narrow_hips_is_asked_for_smaller_sidesteps_and_turns():
    write("robot.xml", makers.dog().replace('range="-40 40"', 'range="-25 25"'))
    imported = import_file(Path("robot.xml"))
    changes = scaled(imported, load_config("appo_go2_agile"), agile=True)
    _, left, yaw = changes["task.commands.high"]
    # Its feet are 0.2 m from its middle. Half of their sweep is used, in half of a stride.
    widest = 2 * imported.height * np.tan(np.radians(25)) * changes["task.gait_frequency"]
    assert left + 0.2 * yaw == pytest.approx(widest, rel=0.08) and left < 0.7
    assert changes["task.commands.low"][1:] == (-left, -yaw)
