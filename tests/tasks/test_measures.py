import dataclasses

import numpy as np
import pytest

from jaxrl_loco import Situation
from jaxrl_loco.tasks.evaluation import StepRecord
from jaxrl_loco.tasks.joystick.measures import measure, return_in_full
from jaxrl_loco.tasks.robot_evaluation import totals


def records(ended, timed_out=None):
    """Two robots for four steps of a second. The second's numbers are absurd."""
    fields = {field.name: [0.0] for field in dataclasses.fields(Situation)} | {
        "command": [1.0, 0, 0.1],
        "base_vel": [0.7, 0.4, 9],
        "gyro": [9, 9, -0.1],
        "joint_torque": [10.0, -3],
        "peak_torque": [12.0, 4],
        "joint_vel": [2.0, 5],
        "foot_vel": [[0.03, 0.04, 9], [9, 9, 9]],
    }
    fields = {name: np.array([[x, np.multiply(x, 100)]] * 4) for name, x in fields.items()}
    fields["foot_contact"] = np.tile([True, False], (4, 2, 1))
    reward = np.array([[1, 1], [1, np.nan], [1, np.nan], [1, np.nan]])
    fell = np.array(ended)
    never = np.zeros_like(fell) if timed_out is None else np.array(timed_out)
    return StepRecord(reward, fell, never, np.ones_like(fell), {}, Situation(**fields))


def test_the_figures_are_those_worked_by_hand_and_a_fall_ends_the_return():
    ended = [[False, False], [False, True], [False, False], [False, False]]
    assert measure(records(ended), dt=1.0, mass=2.0) | totals(records(ended)) == pytest.approx(
        {
            "episodes": 2,
            "falls": 1,
            "return": (4 + 1) / 2,
            "speed_error": 0.5,
            "turn_error": 0.2,
            "slip": 0.05,
            "cost_of_transport": 20 / (2 * 9.81 * np.hypot(0.7, 0.4)),
            "peak_torque": 12,
            "peak_joint_speed": 5,
        }
    )


def test_there_are_no_errors_when_every_robot_falls():
    results = measure(records([[True, True]] * 4), dt=1.0, mass=2.0)
    assert results == {"falls": 2}


def test_nothing_after_a_time_out_counts_not_even_a_fall():
    fell = [[False, False]] * 3 + [[False, True]]
    timed_out = [[False, False], [False, True], [False, False], [False, False]]
    results = measure(records(fell, timed_out), dt=1.0, mass=2.0)
    assert (results["falls"], results["speed_error"]) == (0, pytest.approx(0.5))


def test_a_goal_counts_only_on_the_last_step_of_an_episode_that_did_not_fail():
    def steps(*episodes):
        return np.array([[x == "x" for x in episode] for episode in episodes]).T

    reached = steps("..x", "xx.", ".xx", ".x.")
    fell, timed_out = steps("...", "...", ".x.", "..."), steps("...", "...", "...", ".x.")
    records = StepRecord(np.zeros((3, 4)), fell, timed_out, np.ones((3, 4), bool), {})
    assert records.count_ending(reached) == 2  # the first and the last


def test_a_robot_that_crosses_its_tile_early_earns_as_if_it_had_gone_on():
    second_step = np.arange(4)[:, None] == 1
    seen = records(second_step & [False, True], timed_out=second_step & [True, False])
    assert totals(seen)["return"] == (2 + 1) / 2 and return_in_full(seen) == (4 + 1) / 2
