"""What an import keeps of a maker's motors."""

import numpy as np
import pytest

from tests.importing import makers
from tests.importing.scenes import config_of, import_text, standing, stands


def test_a_servo_keeps_its_gains_and_damping_through_its_gear():
    servo = '<position joint="{}" gear="2" kp="25" kv="0.1" damping="0.5" forcerange="-10 10"/>'
    imported = import_text(makers.walker(actuator=servo))
    config = config_of(imported)
    assert (config.robot.kp, config.robot.kd, config.robot.joint_damping) == (100, 0.4, 2)
    assert standing(imported)[0].dof_damping[6:].tolist() == [2] * 8
    assert config.task.action_scale == 0.2  # 20 N m over 100 N m/rad


def test_a_servo_too_soft_to_stand_on_is_stiffened_with_a_notice():
    imported = import_text(makers.walker(actuator='<position joint="{}" kp="0.5"/>'))
    assert stands(imported) and np.min(imported.robot.kp) > 5
    assert any("too soft" in line for line in imported.repairs)


@pytest.mark.parametrize(
    "actuator",
    [
        '<pid joint="{}" kp="40" kv="1" armature="0.04" forcerange="-18 18"/>',
        '<motor joint="{}" gear="2" armature="0.01" ctrlrange="-9 9"/>',
    ],
    ids=["pid", "motor"],
)
def test_an_actuators_armature_and_effort_reach_its_joint(actuator):
    model, _ = standing(import_text(makers.walker(actuator=actuator)))
    assert model.dof_armature[6:].tolist() == [0.04] * 8
    assert model.jnt_actfrcrange[1:, 1].tolist() == [18] * 8


def test_a_urdfs_speed_limits_are_kept_and_slow_the_gait_to_suit():
    config = config_of(import_text(makers.quadruped().replace('velocity="20"', 'velocity="7"')))
    peak = 2 * np.pi * config.task.gait_frequency * np.abs(config.robot.lift).max()
    assert config.robot.top_speed == 7 and 5 < peak < 7


def test_a_missing_friction_is_guessed_and_randomised_and_a_given_one_is_kept():
    imported = import_text(makers.quadruped())
    assert standing(imported)[0].dof_frictionloss[6:].tolist() == [0.1] * 12  # 0.5% of 20 N m
    assert any("dry friction" in line for line in imported.repairs)
    frictions = config_of(imported).build_env().draw_params(0, 8).inertials["dof_frictionloss"]
    assert np.ptp(frictions[:, 6]) > 0.1
    given = makers.quadruped().replace("<axis", '<dynamics friction="0.3"/><axis')
    assert standing(import_text(given))[0].dof_frictionloss[6:].tolist() == [0.3] * 12


@pytest.mark.parametrize("effort", ["1e9", "1000"])
def test_a_placeholder_for_an_effort_is_replaced_by_a_doubtful_guess(effort):
    imported = import_text(makers.quadruped().replace('effort="20"', f'effort="{effort}"'))
    limits = standing(imported)[0].jnt_actfrcrange[1:, 1]
    assert 10 < limits.min() <= limits.max() < 60  # A Go1, of about its size, has 24 to 36 N m.
    assert "no real motor's" in " ".join(imported.doubts) and not stands(imported)


def test_a_placeholder_for_a_speed_is_left_out():
    imported = import_text(makers.quadruped().replace('velocity="20"', 'velocity="1"'))
    assert imported.robot.top_speed is None and "too slow to walk" in " ".join(imported.doubts)
