import jax
import numpy as np
import pytest

from jaxrl_loco.training import devices
from jaxrl_loco.training.trainer import Trainer
from tests.small import small_config


@pytest.mark.parametrize(("backend", "callbacks"), [("native", 1), ("mjx", 0)])
def test_only_the_native_engine_calls_the_host_and_once_a_step(backend, callbacks):
    trainer = Trainer(small_config("appo_go1", {"physics.backend": backend}))

    def iteration(seed, traits):
        learner, actors = trainer.begin(seed, traits, None)
        actors, rollout = trainer.collect(learner.state.agent.actor, actors)
        return actors, trainer.update(learner, rollout, np.float32(0))

    inputs = devices.replicate(np.uint32(0)), devices.divide(trainer.env.draw_traits(0, 8))
    program = str(jax.make_jaxpr(devices.on_each(iteration))(*inputs))
    assert program.count("_callback[") == callbacks
