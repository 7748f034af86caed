import numpy as np
import pytest

from jaxrl_loco import InputError, Physics, g1, go1, go2, override
from jaxrl_loco.physics.legged import LeggedScene


def test_a_robots_joint_settings_replace_the_models_and_the_rest_stay():
    changes = {"armature": 0.03, "joint_friction": (0.1, 0.2, 0.9) * 4}
    model = LeggedScene(override(go2(), changes), Physics()).model
    assert model.joint("RL_calf_joint").frictionloss == pytest.approx(0.9)
    np.testing.assert_allclose(model.dof_armature, [0] * 6 + [0.03] * 12)
    assert not model.dof_damping.any()


def test_a_held_joint_has_its_own_damping_beside_its_motors():
    robot = override(g1(), {"joint_damping": 0.5, "kd": 2.0, "driven": g1().joint_names[:12]})
    model = LeggedScene(robot, Physics(weld_below=0)).model
    assert model.joint("left_knee_joint").damping == 0.5
    assert model.joint("waist_yaw_joint").damping == 2.5


def test_fixed_scenery_on_a_body_of_its_own_is_refused():
    def furnish(spec):
        spec.worldbody.add_body().add_geom(size=(0.1, 0, 0))

    with pytest.raises(InputError, match="Call add_geom"):
        LeggedScene(go1(), Physics(), add_objects=furnish)
