import numpy as np
import pytest

from jaxrl_loco import APPO, PPO, SAC, TD3, Distillation, fit, resume
from tests.small import assert_same_run, read_checkpoint, read_metrics, run_python
from tests.toys import Reach, toy_config

ON_POLICY = {"rollout_steps": 4, "epochs": 2, "minibatches": 2}
OFF_POLICY = {"rollout_steps": 4, "warmup_steps": 128, "replay_size": 320, "batch_size": 16}
MEMORY = {"networks.actor_memory": (4,), "networks.critic_memory": (4,)}
CASES = {
    "ppo": (PPO(**ON_POLICY), MEMORY),
    "appo": (APPO(**ON_POLICY, window=2), {}),
    "sac": (SAC(**OFF_POLICY, lag=1), {}),
    "td3": (TD3(**OFF_POLICY, atoms=5), {}),
    "distillation": (Distillation(**ON_POLICY, teacher="teacher"), {}),
}
EACH_DEVICES_OWN = (":replay:steps:", "_memory", ":recent:")


def train_whole_and_in_two_parts(name):
    algorithm, changes = CASES[name]
    changes = changes | {"algorithm.decay_steps": 6 * 128}  # The same in both parts.
    config = toy_config(Reach, algorithm, 6 * 128, changes)
    fit(config, run_dir="whole", quiet=True)
    half = fit(toy_config(Reach, algorithm, 3 * 128, changes), run_dir="parts", quiet=True)
    resume(half, {"total_steps": config.total_steps}, quiet=True)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.jax_sensitive] * (x == "sac")) for x in CASES]
)
def test_it_runs_on_two_devices_and_resumes_bit_for_bit(name):
    if name == "distillation":
        fit(toy_config(Reach, steps=1), run_dir="teacher", quiet=True)
    run_python("-m", "tests.training.test_every_algorithm", name, devices=2)
    assert_same_run("whole", "parts")
    assert read_metrics("whole")[-1]["optimiser/gradient_norm"] > 0

    state = read_checkpoint("whole")
    assert np.not_equal(*state["actors:state:episodes:observation:observation"]).all()
    for path, (first, second) in state.items():
        if path.startswith("learner:") and not any(own in path for own in EACH_DEVICES_OWN):
            np.testing.assert_array_equal(first, second)


if __name__ == "__main__":
    import sys

    from jaxrl_loco.runtime.devices import cache_compilations

    cache_compilations()
    train_whole_and_in_two_parts(sys.argv[1])
