import jax
import numpy as np
import pytest

from jaxrl_loco import (
    AMP,
    APPOLearner,
    InputError,
    Reward,
    Trainer,
    fit,
    go1,
    load_config,
    read_clip,
    record_clip,
    resume,
)
from jaxrl_loco.algorithms.amp import style_reward
from jaxrl_loco.fitting import prepare
from tests.small import BATCH, assert_same_run, read_checkpoint, read_metrics, small_config


@pytest.fixture
def ramp():
    """At 50 Hz, every joint is 0.01 rad further from home on each frame."""
    home = np.array(load_config("amp_go2").robot.home)
    rows = [[0, 0, 0.3, 0, 0, 0, 1, *(home + 0.01 * t)] for t in range(11)]
    np.savetxt("ramp.csv", rows, delimiter=",")
    return {"task.clips.style.file": "ramp.csv", "task.clips.style.fps": 50}


def test_the_style_reward_is_the_papers():
    assert style_reward(np.array([-2, -1, 0, 1])).tolist() == [0, 0, 0.75, 1]


def test_examples_are_the_groups_own_terms_on_each_pair_of_frames(ramp):
    examples = load_config("amp_go2", ramp).build_env().examples("style")
    assert examples.shape == (10, 2, 12 + 12 + 4 + 1 + 3)
    np.testing.assert_allclose(examples[4, :, 0], [0.04, 0.05], atol=1e-4)
    np.testing.assert_allclose(examples[4, :, 12], 0.5, atol=1e-3)


def test_the_discriminator_learns_and_the_run_resumes_exactly_without_its_clip(ramp, tmp_path):
    changes = ramp | {"algorithm.discriminator_steps": 10}
    whole = fit(small_config("amp_go2", changes), quiet=True)
    half = fit(small_config("amp_go2", changes | {"total_steps": 3 * BATCH}), quiet=True)
    (tmp_path / "ramp.csv").unlink()
    assert_same_run(resume(half.path, {"total_steps": 6 * BATCH}, quiet=True), whole)
    last = read_metrics(whole)[-1]
    assert last["amp/example_score"] > 0 > last["amp/policy_score"]
    assert last["amp/example_score"] - last["amp/policy_score"] > 0.3


def test_the_discriminator_follows_the_seed_and_comes_with_a_checkpoint(ramp):
    config = small_config("amp_go2", ramp | {"total_steps": BATCH})
    new_agent = jax.jit(Trainer(config).learner.new_agent)
    first, second = (new_agent(jax.random.key(x)).auxiliary.params["output"] for x in (0, 1))
    assert (first["kernel"] != second["kernel"]).all()

    run = fit(config, quiet=True)
    carried = prepare(config, run, say=print)[1].auxiliary.params["output"]["kernel"]
    assert (carried == read_checkpoint(run, "agent")["auxiliary:params:output:kernel"]).all()


def test_the_style_reward_is_added_to_the_tasks_at_its_weight(ramp, monkeypatch):
    def mean_reward(self, state, rollout, steps, key):
        return state, {"paid": rollout.reward.mean()}

    monkeypatch.setattr(APPOLearner, "update", mean_reward)
    wage = {"task.rewards": {"wage": Reward(lambda s: 1.0, 5.0)}, "total_steps": BATCH}
    (row,) = read_metrics(fit(small_config("amp_go2", ramp | wage), quiet=True))
    assert 0.1 < row["amp/style"] < 1  # An untrained discriminator scores at random.
    assert row["paid"] == pytest.approx(5 * 0.02 + 0.15 * row["amp/style"])


def test_amp_needs_clips():
    with pytest.raises(InputError, match="needs a file"):
        fit(load_config("amp_go2"))
    with pytest.raises(InputError, match="Use StyledJoystick"):
        fit(load_config("appo_go2", {"algorithm": AMP()}))


def test_a_recorded_clip_reads_back_with_no_guesses(small_run, capsys):
    record_clip(small_run, "walk.csv", seconds=0.5)
    rows = read_clip("walk.csv", go1(), 0.02)
    written = np.loadtxt("walk.csv", delimiter=",", skiprows=1)
    assert rows.shape == (25, 19) and "warning" not in capsys.readouterr().err
    np.testing.assert_allclose(rows[:, 7:], written[:, 8:], atol=1e-4)
    assert rows[0, 2] == pytest.approx(0.29, abs=0.04)
