import re
from contextlib import closing

import jax
import pytest

from jaxrl_loco import load_config
from jaxrl_loco.runs.folders import create_run
from jaxrl_loco.runtime import devices
from jaxrl_loco.training.building import Trainer
from jaxrl_loco.training.session import Session


@pytest.mark.parametrize(
    ("backend", "platform", "callbacks"), [("native", "cpu", 1), ("auto", "cuda", 0)]
)
def test_the_gpu_preset_lowers_and_only_the_native_engine_calls_the_host(
    backend, platform, callbacks, monkeypatch
):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    trainer = Trainer(
        load_config("appo_go1", {"layout": "gpu", "physics.backend": backend}), on_all_devices=True
    )
    assert trainer.config.num_envs == 4096

    def iteration(seed, env_params):
        learner, actors = trainer.begin(seed, env_params, None)
        actors, rollout = trainer.collect(learner.behaviour, actors)
        return actors, trainer.update(learner, rollout)

    inputs = (
        devices.replicate(jax.random.PRNGKey(0)),
        devices.divide(trainer.env.draw_params(0, 4096)),
    )
    traced = jax.jit(devices.on_each(iteration)).trace(*inputs)
    program = traced.lower(lowering_platforms=(platform,)).as_text()
    assert len(re.findall(r"custom_call @\w*callback|infeed|outfeed", program)) == callbacks


def test_an_iteration_donates_its_state_and_transfers_only_its_metrics(small_run, monkeypatch):
    fetched, device_get = [], jax.device_get
    with closing(
        Session(Trainer(small_run.config, on_all_devices=True), create_run(small_run.config, "run"))
    ) as session:
        monkeypatch.setattr(jax, "device_get", lambda x: fetched.append(x) or device_get(x))
        session.iterate()
        before = jax.tree.leaves(session.learner.state.optimiser)
        with jax.transfer_guard_host_to_device("disallow_explicit"):
            session.iterate()
    assert all(array.is_deleted() for array in before)
    assert [[x.ndim for x in jax.tree.leaves(tree)] for tree in fetched] == [[2], [2]]
    assert fetched[0].values.size < 50
