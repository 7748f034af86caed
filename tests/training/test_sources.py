import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import (
    PPO,
    TD3,
    Distillation,
    InputError,
    Reward,
    fit,
    load_controller,
    override,
    record_demonstrations,
    resume,
)
from jaxrl_loco.training.building import Trainer
from tests.small import read_checkpoint, read_metrics, small_config
from tests.toys import Reach, Recall, learn, toy_config


@pytest.mark.exhaustive
def test_a_student_with_memory_learns_from_a_teacher_that_sees_the_answer():
    knowing = {"networks.actor_inputs": ("cue", "privileged_sign")}
    _, taught = learn(toy_config(Recall, steps=10_000, changes=knowing), run_dir="teacher")
    lesson = Distillation(teacher="teacher", rollout_steps=8, learning_rate=0.02)
    changes = {"networks.actor_memory": (8,)}
    student, earned = learn(toy_config(Recall, lesson, 10_000, changes))
    assert student.config.networks.actor_inputs == ("cue",)
    assert earned > 0.9 * taught > 0.85

    shutil.rmtree("teacher")  # The student has its own copy.
    resume(student, {"total_steps": 11_000}, quiet=True)
    assert read_metrics(student)[-1]["episode/return"] > 0.85

    polish = PPO(rollout_steps=8, epochs=1, learning_rate=1e-4)
    assert learn(toy_config(Recall, polish, 512, changes), checkpoint=student)[1] > 0.85


def test_a_teacher_that_saw_other_observations_is_refused(small_run):
    config = small_config("distillation_go1", {"algorithm.teacher": small_run})
    with pytest.raises(InputError, match=r"teacher.*sensors\.history is 3.*is 1"):
        Trainer(config)
    with pytest.raises(InputError, match=r"algorithm\.teacher=RUN"):
        Trainer(small_config("distillation_go1"))


def test_a_teacher_or_demonstrations_from_another_gait_get_a_warning(small_run, capsys):
    changes = {"task.observations.sensors.history": 3, "task.gait_frequency": 4.0}
    record_demonstrations(small_run, "steps.npz", steps=4)
    for algorithm in (TD3(demonstrations="steps.npz"), Distillation(teacher=str(small_run.path))):
        Trainer(small_config("ppo_go1", changes | {"algorithm": algorithm}))
        assert "task.gait_frequency is 2.5, and this config's is 4.0" in capsys.readouterr().err


def test_demonstrations_pay_the_rewards_asked_for_and_others_get_a_warning(small_run, capsys):
    learner = small_config("ppo_go1", {"task.observations.sensors.history": 3})
    learner = override(learner, {"algorithm": TD3(demonstrations="steps.npz")})
    wage = override(learner, {"task.rewards": {"wage": Reward(lambda s: 1, 50.0)}})
    record_demonstrations(small_run, "steps.npz", steps=4, rewards_from=wage)
    np.testing.assert_allclose(Trainer(wage).sources.demonstrations.reward, 1)
    assert not capsys.readouterr().err
    Trainer(learner)
    assert "other rewards" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"sensors\.history is 3"):
        record_demonstrations(small_run, "steps.npz", rewards_from="sac_go1")


@pytest.mark.exhaustive
def test_recorded_steps_of_another_algorithm_teach_td3_by_themselves():
    source, _ = learn(toy_config(Reach, steps=2000))
    record_demonstrations(source, "é steps.npz", steps=2000, noise=0.5)
    with np.load("é steps.npz") as file:
        arrays = dict(file)
    miss = np.clip(arrays["action"], -1, 1) - arrays["observation/observation"]
    np.testing.assert_allclose(arrays["reward"], 1 - miss[..., 0] ** 2, atol=1e-6)
    assert arrays["truncated"].sum() == 200

    # Here the reward is for the opposite of the place, so only the file can explain the result.
    miss = np.clip(arrays["action"], -1, 1) + arrays["observation/observation"]
    np.savez("opposite.npz", **arrays | {"reward": 1 - miss[..., 0] ** 2})
    algorithm = TD3(
        demonstrations="opposite.npz", demonstration_share=1.0, warmup_steps=0, gamma=0.0,
        learning_rate=0.01, batch_size=64, rollout_steps=4,
    )  # fmt: skip
    run, _ = learn(toy_config(Reach, algorithm, 5000))
    controller = load_controller(run)
    for place in (-0.4, 0.4):
        _, action = controller.step(controller.initial_state(), {"observation": [place]})
        assert action[0] == pytest.approx(-place, abs=0.2)
    assert not any("demonstrations" in name for name in read_checkpoint(run))
    Path("opposite.npz").unlink()
    Trainer(run.config, folder=run.path)

    for damage, message in [
        ({"action": arrays["action"][:5]}, "`action` to be finite numbers of shape"),
        ({"reward": np.nan * arrays["reward"]}, "`reward` to be finite"),
        ({"meaning": '{"task.history.observation": "4"}'}, "another task"),
        ({"format_version": 99}, "newer"),
        ({"reward": np.array([print])}, "Cannot read"),
    ]:
        np.savez("opposite.npz", **arrays | damage)
        with pytest.raises(InputError, match=message):
            fit(run.config, run_dir="refused")
    assert not Path("refused").exists()
