"""The concurrent estimator, and the teachers who read the truth in its place."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import (
    PPO,
    SAC,
    InputError,
    Networks,
    ObservationGroup,
    ObservationTerm,
    export_run,
    fit,
    load_controller,
    resume,
)
from jaxrl_loco.networks.actor_critic import TAUGHT, Actor
from jaxrl_loco.networks.spaces import Mirror, Space
from jaxrl_loco.networks.torsos import ESTIMATE
from jaxrl_loco.tasks import observations
from tests.small import BATCH, assert_same_run, small_config
from tests.toys import learn, toy_config

ESTIMATES = {"networks.actor_estimates": "privileged_place"}
NEGATED = Mirror(np.array([0]), np.array([-1]))


class Hidden:
    """The action should be a place that is shown only if `cue` is 1, and then doubled."""

    action_size = 1
    cue = 1

    def reset(self, key):
        place = jax.random.uniform(key, (1,), minval=-0.8, maxval=0.8)
        return place, {"seen": 2 * self.cue * place, "privileged_place": place}

    def step(self, place, action, key):
        return *self.reset(key), 1 - jnp.square(action - place)[0], False


class Unseen(Hidden):
    cue = 0


@pytest.mark.parametrize(("env", "expected"), [(Hidden, 0), (Unseen, 0.35)])
def test_the_estimator_learns_what_its_inputs_can_tell(env, expected):
    """Blind, the best guess is 0. Its mean error is 0.4, which the Huber loss shortens by 0.05."""
    _, loss = learn(toy_config(env, steps=8000, changes=ESTIMATES), "loss/estimate")
    assert loss == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("symmetric", [False, True])
def test_only_a_teacher_reads_the_truth_and_no_reward_trains_the_estimator(symmetric):
    spaces = {"seen": Space(1, NEGATED), "truth": Space(1, NEGATED, privileged=True)}
    config = Networks(actor_sizes=(8,), actor_estimates="truth", symmetric=symmetric)
    actor, key = Actor(config, spaces, Space(1, NEGATED)), jax.random.key(0)
    weights = actor.init(key)

    def act(params, truth):
        seen = {"seen": jnp.ones((2, 1)), "truth": truth, TAUGHT: jnp.array([True, False])}
        output = actor(
            weights.replace(params=params), actor.first_memory(), seen, ~seen[TAUGHT], key
        )
        assert output.extras[ESTIMATE].shape == (2, 1)
        return output.policy.mean.sum()

    of_params, of_truth = jax.jit(jax.grad(act, (0, 1)))(weights.params, jnp.ones((2, 1)))
    assert of_truth[0] != 0 and of_truth[1] == 0
    assert not of_params["estimator_0"]["kernel"].any() and of_params["hidden_0"]["kernel"].any()


def test_a_taught_run_with_blocks_resumes_exactly_and_exports_only_the_student():
    velocity = {"base_vel": ObservationTerm(observations.base_vel, "vector")}
    changes = {
        "task.observations.velocity": ObservationGroup(velocity, privileged=True),
        "networks.actor_estimates": "velocity",
        "networks.actor_blocks": 1,
        "algorithm.teacher_share": 0.5,
    }
    whole = fit(small_config("appo_go1", changes), quiet=True)
    half = fit(small_config("appo_go1", changes | {"total_steps": 3 * BATCH}), quiet=True)
    assert_same_run(resume(half.path, {"total_steps": 6 * BATCH}, quiet=True), whole)
    assert max(export_run(whole, "out").values()) < 1e-4
    signals = set(load_controller("out/controller.onnx").signal_sizes)
    assert signals == {"gyro", "gravity", "joint_pos", "joint_vel", "command"}


@pytest.mark.parametrize(
    ("algorithm", "changes", "message"),
    [
        (PPO(), {"networks.actor_estimates": "privileged_plac"}, "'privileged_place'"),
        (PPO(teacher_share=0.5), {}, "Name one in networks.actor_estimates"),
        (SAC(), ESTIMATES, "SAC trains no estimator"),
    ],
)
def test_an_estimator_that_cannot_train_is_refused(algorithm, changes, message):
    with pytest.raises(InputError, match=message):
        fit(toy_config(Hidden, algorithm, changes=changes), quiet=True)
