import numpy as np
import pytest

from jaxrl_loco import InputError, resume
from jaxrl_loco.training.devices import require, respread
from tests.small import read_checkpoint, read_metrics, run_python


@pytest.mark.jax_sensitive
def test_two_devices_learn_with_identical_parameters_and_one_can_take_over():
    flags = ["--config=appo_go1", "--run_dir=run", "--config.total_steps=150000", "--quiet"]
    assert run_python("-m", "jaxrl_loco.train", *flags, devices=2) == ""

    state = read_checkpoint("run")
    learner = [array for name, array in state.items() if name.startswith("learner:")]
    assert "learner:state:agent:actor:params:output:kernel" in state
    for first, second in learner:
        np.testing.assert_array_equal(first, second)
    first, second = state["actors:state:episodes:state:hardware:friction"]
    assert (first != second).all()

    rows = read_metrics("run")
    resume("run", {"total_steps": rows[-1]["steps"] + 1}, quiet=True)
    errors = [row["tracking/turn_error"] for row in read_metrics("run")]
    assert len(errors) == len(rows) + 1
    assert max(errors[-3:]) < 0.6 * np.mean(errors[:5])


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="finds no TPU"):
        require("tpu")


def test_respreading_deals_out_environments_and_copies_the_rest():
    by_time_and_env = np.arange(12).reshape(1, 3, 4)
    assert respread(by_time_and_env, (2, 3, 2))[1].tolist() == [[2, 3], [6, 7], [10, 11]]
    assert respread(np.array([[1, 2]]), (3, 2)).tolist() == [[1, 2]] * 3
