import numpy as np

from jaxrl_loco.deploy.evaluation import _summarise


def test_a_fall_ends_the_return_and_leaves_the_errors():
    reward = np.array([[1, 1], [1, np.nan], [1, np.nan]])
    ended = np.array([[False, False], [False, True], [False, False]])
    error = np.array([[[0.3, 0.4, -0.2], [9, 9, 9]]])
    expected = {"episodes": 2, "falls": 1, "return": 2, "speed_error": 0.5, "turn_error": 0.2}
    assert _summarise(reward, ended, error) == expected
    assert _summarise(reward, ended | True, error)["speed_error"] is None
