import jax
import numpy as np
import pytest

from jaxrl_loco import InputError, ObservationTerm, fit, override
from jaxrl_loco.runs.folders import newest_agent
from jaxrl_loco.tasks import observations
from jaxrl_loco.training.building import Trainer
from jaxrl_loco.training.transfer import transfer
from tests.small import BATCH, read_metrics, small_config
from tests.toys import Reach, toy_config

FRAME = 47  # numbers in one frame of the Go1's sensors


def carried(source, changes):
    trainer, said = Trainer(override(source.config, changes)), []
    agent = transfer(source, newest_agent(source), trainer.config, trainer.learner, said.append)
    return trainer, agent, " ".join(said)


def mode(trainer, agent, observation):
    actor = trainer.learner.actor
    return actor.step(agent.actor, actor.first_memory(), observation, False).policy.mode()


def original(source):
    trainer = Trainer(source.config)
    return trainer, newest_agent(source).restore(trainer.agent_shapes())


def test_with_a_longer_history_and_a_new_term_in_front_it_first_acts_as_before(small_run):
    terms = small_run.config.task.observations["sensors"].terms
    odd = ObservationTerm(lambda s: 1000 + 50 * s.gravity[0], "same")
    changes = {
        "task.observations.sensors.terms": {"odd": odd} | terms,
        "task.observations.sensors.history": 4,
    }
    trainer, agent, said = carried(small_run, changes)
    assert "Starting at zero: task.observations.sensors.terms.odd, the older frames of" in said

    frames = np.random.default_rng(0).normal(size=(4, 1 + FRAME)).astype(np.float32)
    expected = mode(*original(small_run), {"sensors": frames[:3, 1:].ravel()})
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(
        mode(trainer, agent, {"sensors": frames.ravel()}), expected, atol=1e-6
    )
    assert agent.actor.inputs.mean[0] == pytest.approx(1000, abs=5)


@pytest.mark.exhaustive
def test_a_memory_is_carried_to_more_inputs_too():
    config = toy_config(
        Reach, steps=1024, changes={"networks.actor_memory": (4,), "networks.cell": "lstm"}
    )
    source = fit(config, quiet=True)
    trainer, agent, _ = carried(source, {"task.history": {"observation": 3}})
    expected = mode(*original(source), {"observation": np.float32([0.5])})
    np.testing.assert_allclose(
        mode(trainer, agent, {"observation": np.float32([0.5, 9, 9])}), expected, atol=1e-6
    )


@pytest.mark.parametrize("schedule", ["linear", "constant"])
def test_fine_tuning_warms_up_and_a_new_run_does_not(schedule):
    changes = {"algorithm.schedule": schedule, "algorithm.decay_to": 1}
    config = toy_config(Reach, steps=1, changes=changes)
    config = override(config, {"total_steps": 3 * config.steps_per_iteration})
    source = fit(config, quiet=True)
    tuned = fit(config, checkpoint=source, quiet=True)
    for run, shares in ((source, [1, 1, 1]), (tuned, [0.01, 0.05, 0.1])):
        rates = [row["optimiser/learning_rate"] for row in read_metrics(run)]
        assert np.divide(rates, config.algorithm.learning_rate) == pytest.approx(shares, rel=1e-4)


def test_a_later_stage_warns_only_when_it_starts_from_nothing(capsys):
    config = toy_config(Reach, steps=1, changes={"fine_tunes": True})
    source = fit(config, quiet=True)
    assert "--checkpoint=RUN" in capsys.readouterr().err
    fit(config, checkpoint=source, quiet=True)
    assert "--checkpoint=RUN" not in capsys.readouterr().err


def test_a_critic_is_carried_by_term_or_else_starts_afresh(small_run):
    _, before = original(small_run)
    more = {"task.observations.privileged.terms.torque": ObservationTerm(observations.joint_torque)}
    _, agent, said = carried(small_run, more)
    assert "actor is carried over whole" in said and "critic is carried over by term" in said
    kernel = agent.critic.params["hidden_0"]["kernel"]
    np.testing.assert_array_equal(kernel[:-12], before.critic.params["hidden_0"]["kernel"])
    assert not kernel[-12:].any() and agent.returns.count == before.returns.count

    _, agent, said = carried(small_run, {"networks.critic_sizes": (8, 8)})
    assert "critic starts afresh" in said and "critic_sizes" in said and agent.returns.count == 0
    assert jax.tree.all(jax.tree.map(np.array_equal, agent.actor, before.actor))


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("task.gait_frequency", 3.0, "task.gait_frequency is 2.5"),
        ("task.action_limit", 1.0, "task.action_limit is 5.0"),
        ("robot.gait_offsets", (0.5, 0, 0, 0.5), "robot.gait_offsets"),
        ("task.observations.sensors.terms.gyro.mirror", "vector", "gyro.mirror"),
        (
            "task.observations.sensors.terms.gyro",
            None,
            "no longer reads task.observations.sensors.terms.gyro",
        ),
    ],
)
def test_a_change_to_how_it_will_act_is_said(small_run, path, value, words, capsys):
    carried(small_run, {path: value})
    assert words in capsys.readouterr().err


def test_another_meaning_of_an_action_is_refused(small_run):
    config = small_config("appo_go1", {"task.action_scale": 0.5, "total_steps": BATCH})
    with pytest.raises(InputError, match=r"task\.action_scale is 0\.3"):
        fit(config, checkpoint=small_run)
