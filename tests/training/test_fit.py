import json
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import InputError, Reward, fit, load_controller, resume
from jaxrl_loco.runs.folders import open_run
from jaxrl_loco.training.building import Trainer
from tests.small import BATCH, read_checkpoint, read_metrics, small_config


def test_a_run_folder_holds_its_config_metrics_events_and_checkpoints(small_run):
    stored = json.loads((small_run.path / "config.json").read_text())
    assert (stored["format_version"], stored["physics"]["backend"]) == (3, "simd")
    assert {"jax", "mujoco", "jaxrl_loco"} < set(stored["versions"])

    rows = read_metrics(small_run)
    assert [(row["iteration"], row["steps"]) for row in rows] == [
        (i, i * BATCH) for i in range(1, 7)
    ]
    tags = {f"reward/{name}" for name in small_run.config.task.rewards} | {
        "loss/policy", "loss/value", "policy/entropy", "policy/kl", "policy/kl_coefficient",
        "optimiser/learning_rate", "episode/return", "episode/length", "episode/timeout_rate",
        "episode/fall_rate", "time/collect", "time/train", "time/wait", "time/steps_per_second",
        "queue/occupancy", "queue/policy_lag",
    }  # fmt: skip
    assert tags < set(rows[-1])
    events = next(small_run.path.glob("events.out.tfevents.*")).read_bytes()
    assert all(events.count(tag.encode()) >= 6 for tag in tags)


@pytest.mark.parametrize("name", ["ppo_go1", "appo_go1"])
def test_a_users_reward_is_paid_and_the_return_is_raw(name, capsys):
    rewards = {"wage": Reward(lambda s: -s.gravity[2] > 0, weight=5.0)}
    changes = {"task.rewards": rewards, "num_envs": 1}
    rows = []
    run = fit(small_config(name, changes | {"total_steps": 12}), on_iteration=rows.append)

    assert rows == read_metrics(run) and run.path.parent == Path("runs", name).absolute()
    # The first episode, of ten steps, ends in the second iteration.
    assert "episode/return" not in rows[0] and "return - " in capsys.readouterr().out
    assert rows[1]["episode/return"] == pytest.approx(5.0 * 0.2)
    assert (rows[1]["episode/length"], rows[1]["episode/timeout_rate"]) == (10, 1)

    assert load_controller(run.path).control_dt == 0.02
    with pytest.raises(InputError, match="--config"):
        resume(run.path, {"total_steps": 18})
    assert open_run(run) == run


def test_one_environment_gone_nan_resets_alone_and_is_counted(monkeypatch):
    begin = Trainer.begin

    def begin_with_a_nan(*arguments):
        learner, actors = begin(*arguments)
        episodes = actors.state.episodes
        physics = episodes.state.physics
        state = episodes.state.replace(
            physics=physics.replace(qvel=physics.qvel.at[3].set(jnp.nan))
        )
        episodes = episodes.replace(state=state)
        return learner, actors.replace(state=actors.state.replace(episodes=episodes))

    monkeypatch.setattr(Trainer, "begin", begin_with_a_nan)
    run = fit(
        small_config("ppo_go1", {"task.episode_seconds": 100, "task.terminations": {}}), quiet=True
    )
    assert [row["episode/diverged"] for row in read_metrics(run)] == [1, 0, 0, 0, 0, 0]
    state = read_checkpoint(run)
    assert state["actors:state:episodes:length"][0].tolist() == [36, 36, 36, 35, 36, 36, 36, 36]
    assert all(np.isfinite(array).all() for array in state.values())
