"""An export runs only if its model has the real robot's tree, axes and IMU frame."""

import mujoco
import numpy as np
import pytest

from jaxrl_loco import InputError, run_robot
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.controller.export.limits import safety_facts
from jaxrl_loco.hardware.unitree.exports import open_export
from jaxrl_loco.hardware.unitree.models import MODELS, find_model
from jaxrl_loco.robots.catalogue import joint_frames, robot_spec
from tests.hardware.bench import write_export
from tests.small import small_config

IMPORTED = {"robot": {"model": "<mujoco/>"}, "task": {}}
WAIST = ["waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint"]


def export_of(name, spec, without=(), **changes):
    """Write an export with the real robot's joint names and limits, and this model's frames."""
    names = [x for x in MODELS[name].joint_limits if x not in without]
    frames = joint_frames(spec.compile(), names)
    facts = {"jaxrl_loco": IMPORTED, "joint_frames": frames} | changes
    return write_export("export", name, without=without, **facts)


def torso_rooted_g1():
    """Build the G1 with every joint in its place, but with the waist leading down to the legs."""
    real = robot_spec("g1").compile()
    data = mujoco.MjData(real)
    mujoco.mj_kinematics(real, data)
    spec = mujoco.MjSpec()
    torso = spec.worldbody.add_body()
    torso.add_freejoint()
    torso.add_geom(size=(0.1, 0, 0))

    def add_chain(body, names):
        for name in names:
            body = body.add_body()
            body.add_geom(size=(0.1, 0, 0))
            body.add_joint(name=name, pos=data.joint(name).xanchor, axis=data.joint(name).xaxis)
        return body

    names = list(MODELS["g1"].joint_limits)
    pelvis = add_chain(torso, WAIST[::-1])
    add_chain(pelvis, names[:6])
    add_chain(pelvis, names[6:12])
    add_chain(torso, names[15:22])
    add_chain(torso, names[22:])
    return spec


def test_a_g1_rooted_at_its_torso_is_refused_before_the_network_is_opened(capsys, monkeypatch):
    monkeypatch.setattr(run_robot, "Bus", lambda *_: pytest.fail("It opened the network."))
    export_of("g1", torso_rooted_g1())
    assert exit_status(run_robot.main, ["--controller=export", "--robot=g1", "--interface=lo"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "hangs from waist_yaw_joint" in line and "must be the pelvis" in line


@pytest.mark.parametrize("name", ["go2", "g1"])
def test_the_real_robot_is_accepted_wherever_its_file_puts_the_base(name):
    random = np.random.default_rng(0)
    spec = robot_spec(name)
    base = spec.worldbody.first_body()
    base.pos, base.quat = random.normal(size=3), random.normal(size=4)
    shift = random.normal(size=3)
    for body in base.bodies:
        body.pos += shift
    open_export(export_of(name, spec), MODELS[name])


def test_a_g1_with_a_locked_waist_has_its_arms_on_the_waists_yaw():
    spec = robot_spec("g1")
    for name in WAIST[1:]:
        spec.delete(spec.joint(name))
    open_export(export_of("g1", spec, without=WAIST[1:]), find_model("g1", 6))


@pytest.mark.parametrize(("name", "joint"), [("g1", "waist_roll_joint"), ("go2", "RL_hip_joint")])
def test_a_joint_that_turns_the_other_way_is_refused(name, joint):
    spec = robot_spec(name)
    spec.joint(joint).axis = (-1, 0, 0)
    with pytest.raises(InputError, match=rf"{joint} turns about \(-1, 0, 0\).*\(1, 0, 0\)"):
        open_export(export_of(name, spec), MODELS[name])


def test_a_joint_with_another_zero_is_refused():
    spec = robot_spec("go2")
    spec.compiler.degree = False
    spec.joint("FL_thigh_joint").ref = 0.5  # The knee moves by 2 sin(0.25) of a 0.213 m thigh.
    with pytest.raises(InputError, match=r"FL_calf_joint is 0\.11 m from"):
        open_export(export_of("go2", spec), MODELS["go2"])


def test_legs_whose_names_are_swapped_are_refused():
    spec = robot_spec("go2")
    left, right = (spec.joint(f"{leg}_hip_joint").parent for leg in ("FL", "FR"))
    left.pos, right.pos = right.pos.copy(), left.pos.copy()
    with pytest.raises(InputError, match=r"FR_hip_joint is 0\.09 m from"):
        open_export(export_of("go2", spec), MODELS["go2"])


def test_a_turned_imu_is_refused_even_on_a_built_in_model():
    export = write_export("export", "go2", imu_quat=(0.70711, 0, 0, 0.70711))
    with pytest.raises(InputError, match="IMU turned by 90 degrees"):
        open_export(export, MODELS["go2"])


def test_an_imported_models_export_that_does_not_record_its_joints_is_refused():
    export = write_export("export", "g1", jaxrl_loco=IMPORTED, joint_frames=None)
    with pytest.raises(InputError, match="Export it again"):
        open_export(export, MODELS["g1"])


def test_an_older_export_of_an_imported_model_is_checked_by_the_scene_that_it_stores():
    stored = {"robot": {"model": robot_spec("go2").to_xml()}, "task": {}}
    export = write_export("export", "go2", jaxrl_loco=stored, joint_frames=None)
    assert len(open_export(export, MODELS["go2"]).joint_names) == 12


def test_an_export_records_its_joints():
    knee = safety_facts(small_config("appo_go2"))["joint_frames"]["RL_calf_joint"]
    assert knee["parent"] == "RL_thigh_joint" and knee["axis"] == [0, 1, 0]
    assert knee["position"] == pytest.approx([-0.1934, 0.0465 + 0.0955, -0.213], abs=1e-3)
