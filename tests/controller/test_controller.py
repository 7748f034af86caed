import functools

import jax
import numpy as np
import pytest

from jaxrl_loco import InputError, load_controller
from jaxrl_loco.core.rollout import Actors, unroll
from jaxrl_loco.runs.folders import actor_in, newest_agent
from jaxrl_loco.training.building import Trainer


@pytest.fixture(scope="module")
def controller(small_run):
    return load_controller(small_run.path)


def test_it_sees_and_does_what_the_rollout_does_step_by_step(small_run, controller):
    trainer, key = Trainer(small_run.config), jax.random.key(0)
    env, actor, explore = trainer.env, trainer.learner.actor, trainer.learner.explore
    weights = actor_in(newest_agent(small_run), actor)
    noiseless = weights.replace(params=weights.params | {"log_std": np.full(12, -30.0)})
    step = jax.jit(functools.partial(unroll, env, actor, explore, 1, noiseless))
    actors = jax.jit(functools.partial(Actors.begin, env, actor))(env.draw_params(0, 1), key)

    for t in range(25):
        robot = jax.tree.map(lambda x: x[0], jax.device_get(actors.episodes.state))
        actors, rollout = jax.device_get(step(actors, jax.random.key(t)))
        transition = jax.tree.map(lambda x: x[0, 0], rollout.transitions)
        if transition.start:
            state = controller.initial_state()
        signals = env.signals(robot, {})
        state, targets = controller.step(state, signals)
        assert np.abs(transition.decision.sample).max() > 1e-3
        if not transition.truncated:
            np.testing.assert_allclose(targets, actors.episodes.state.in_transit[0, -1], atol=1e-5)


def test_it_describes_the_robot(controller):
    assert controller.joint_names[:2] == ["FR_hip_joint", "FR_thigh_joint"]
    assert (controller.kp.tolist(), controller.kd.tolist()) == ([35] * 12, [1] * 12)
    np.testing.assert_allclose(controller.home[:3], [0, 0.9, -1.8])
    state = controller.initial_state()
    assert state.ndim == 1 and state.dtype == np.float32 and not state.any()


def test_missing_and_misshapen_signals_are_named(controller):
    with pytest.raises(InputError, match="'gravity' is missing"):
        controller.step(controller.initial_state(), {"gyro": [0, 0, 0]})
    with pytest.raises(InputError, match=r"'gyro' has shape \(1, 3\)"):
        controller.step(controller.initial_state(), {"gyro": [[0, 0, 0]]})


def test_a_signal_that_is_not_finite_is_refused_before_it_spoils_the_state(controller):
    signals = {name: np.zeros(size) for name, size in controller.signal_sizes.items()}
    with pytest.raises(InputError, match="'gyro' is not finite"):
        controller.step(controller.initial_state(), signals | {"gyro": [0, np.nan, 0]})
