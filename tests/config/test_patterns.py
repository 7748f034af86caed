import json

import numpy as np
import pytest

from jaxrl_loco import InputError, g1, go1, go2, load_config, override
from jaxrl_loco.config.storage import from_json, to_json
from jaxrl_loco.names import matching
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.settings import Physics


@pytest.mark.parametrize("pattern", [".*_knee", "*_knee_joint", "(left|right)_knee_joint", "*knee"])
@pytest.mark.parametrize("spell", [dict, str])
def test_a_pattern_changes_its_joints_and_leaves_the_rest(pattern, spell):
    kp = override(g1(), {"kp": spell({pattern: 40})}).kp
    assert np.flatnonzero(np.subtract(kp, g1().kp)).tolist() == [3, 9] and kp[3] == 40


def test_each_branch_of_a_pattern_may_leave_off_the_suffix():
    known = ["shoulder_roll_joint", "elbow_joint", "knee_joint"]
    assert matching("shoulder_.*|elbow", known, "joint") == known[:2]
    assert matching("base", ["base", "base_link"], "body") == ["base"]


def test_a_joint_that_no_pattern_names_keeps_the_models_value():
    robot = override(go1(), {"armature": {"*": 0.02, "FR_.*": 0.03}, "torque_limit": {"*calf": 9}})
    scene = LeggedScene(robot, Physics())
    np.testing.assert_allclose(scene.model.dof_armature[6:], [0.03] * 3 + [0.02] * 9)
    np.testing.assert_allclose(scene.torque_range[:3, 1], [23.7, 23.7, 9])


def test_a_tasks_patterns_keep_the_recipes_value_and_their_order_in_storage():
    config = load_config(
        "appo_g1", {"task.action_scale": {".*_(hip_yaw|knee|ankle_.*)": 0.1, "*_knee": 0.2}}
    )
    task = from_json(json.loads(json.dumps(to_json(config.task), sort_keys=True)))
    np.testing.assert_allclose(task.action_scales(config.robot)[2:7], [0.1, 0.2, 0.1, 0.1, 0.4])


def test_masses_vary_by_the_bodys_name():
    changes = {"task.randomisation.mass_scale": {"*": (1, 1), "*_calf": (2, 3)}}
    env = load_config("ppo_go1", changes).build_env()
    scales = env.draw_params(0, 50).inertials["body_mass"][:, 2:] / env.scene.model.body_mass[2:]
    np.testing.assert_allclose(scales[:, 1::3], 1, 1e-6)
    assert 2 < scales[:, 2::3].min() < 2.1 and 2.9 < scales[:, 2::3].max() < 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"robot.kp": {"FR_claf_joint": 1}}, "Did you mean 'FR_calf_joint'"),
        ({"robot.kp": {"*_calf": "stiff"}}, "Give a number"),
        ({"robot.kd": {"*_calf": -1}}, "at least 0"),
        ({"task.action_scale": {"*_knee": 1}}, "names no joint"),
    ],
)
def test_a_wrong_pattern_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_config("ppo_go1", changes)


def test_the_robots_have_unitrees_names_torques_and_speeds():
    scene = LeggedScene(override(g1(), {"driven": ()}), Physics())
    assert matching(["pelvis", "torso", "left_knee"], scene.body_names, "body") == [
        "pelvis",
        "torso_link",
        "left_knee_link",
    ]
    assert scene.torque_range[[4, 5, 13, 14], 1].tolist() == [35] * 4
    assert go2().top_speed[:3] == (30.1, 30.1, 15.7)


@pytest.mark.parametrize(
    ("backend", "collides"), [("auto", True), ("native", True), ("mjx", False)]
)
def test_limbs_collide_by_default_except_on_mjx(backend, collides):
    physics = load_config("appo_go1", {"physics.backend": backend}).chosen_physics()
    assert (physics.contacts == "all", physics.self_collision) == (collides, collides)
