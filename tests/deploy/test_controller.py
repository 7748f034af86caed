import jax
import numpy as np
import pytest

from jaxrl_loco import InputError, load_controller
from jaxrl_loco.envs.episodes import advance, begin
from jaxrl_loco.training.runs import load_agent
from jaxrl_loco.training.trainer import Trainer


@pytest.fixture(scope="module")
def controller(small_run):
    return load_controller(small_run.path)


def test_it_sees_and_does_what_training_does_step_by_step(small_run, controller):
    trainer, key = Trainer(small_run.config), jax.random.key(0)
    weights = load_agent(small_run, jax.eval_shape(trainer.new_agent, key)).actor

    @jax.jit
    def step(episodes, key):
        _, policy = trainer.actor(weights, (), episodes.observation, episodes.length == 0)
        return advance(trainer.env, episodes, policy.mode(), key)[0]

    episodes = jax.jit(lambda traits: begin(trainer.env, traits, key))(
        trainer.env.draw_traits(0, 1)
    )
    for t in range(25):
        now = jax.tree.map(lambda x: x[0], jax.device_get(episodes))
        if now.length == 0:
            state = controller.initial_state()
        signals = vars(now.state.measured) | {"command": now.state.command}
        seen = controller._compiled(state, signals)[2]["sensors"]
        np.testing.assert_allclose(seen, now.observation["sensors"], atol=1e-5)

        state, targets = controller.step(state, signals)
        episodes = step(episodes, jax.random.key(t))
        if episodes.length[0]:
            assert np.abs(episodes.state.wiring.last_action).max() > 1e-3
            np.testing.assert_allclose(targets, episodes.state.in_transit[0, -1], atol=1e-5)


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
