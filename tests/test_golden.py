"""The runs of format 1 see, earn and do, step by step, what they did when they were stored.

formats/1.npz was recorded by the release that wrote formats/1.zip, and never changes. Two of that
release's faults are left out of the comparison: the critic's first observation had no true poses,
and a motor's PD loop did not read the encoder's bias.
"""

import shutil

import jax
import numpy as np
import pytest

from jaxrl_loco import override
from jaxrl_loco.core.episodes import advance, begin
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.runs.folders import actor_in, newest_agent, open_run
from jaxrl_loco.mdp.randomisation import Randomiser
from tests.small import ROOT

FORMATS = ROOT / "tests/formats"
ROBOTS, STEPS = 4, 14  # An episode lasts for at most ten steps, so every robot is reset.
# What the stored runs leave off, or meet too seldom.
EVENTFUL = {
    "task.commands.hold_seconds": 0.1,
    "task.randomisation.push_seconds": 0.1,
    "task.randomisation.sensor_delay": (0.0, 0.03),
    "task.randomisation.gyro_bias": 0.1,
    "task.randomisation.joint_pos_bias": 0.02,
    "task.height_scan.measured": True,
    "task.action_smoothing": 0.3,
    "task.terminations.sunk.params.share": 0.97,
}
# The stored solver settings stop short, which would magnify the rounding of another CPU.
CONVERGED = {"physics.solver_iterations": 50}
CASES = {
    "appo_go1": ("appo_go1", {}),
    "sac_go1": ("sac_go1", {}),
    "ppo_g1_tracking": ("ppo_g1_tracking", {}),
    "appo_allegro": ("appo_allegro", {}),
    "eventful_go1": ("appo_go1", EVENTFUL),
    "failing_g1": ("ppo_g1_tracking", {"task.terminations.limb_from_clip.params.distance": 0.06}),
}


def trajectory(name, changes):
    run = open_run(name)
    env = override(run.config, changes | CONVERGED).build_env()
    actor = Actor(run.config.networks, env.observation_spaces, env.action_space)
    weights = actor_in(newest_agent(run), actor)

    def step(carry, key):
        episodes, memory = carry
        output = actor.step(weights, memory, episodes.observation, episodes.length == 0)
        action = output.policy.mode()
        after, result, stats = advance(env, episodes, action, key)
        row = {f"observation/{group}": x for group, x in episodes.observation.items()}
        row |= {tag: x for tag, x in stats.per_step.items() if not tag.startswith("physics/")}
        row |= {"action": action, "reward": result.reward, "terminated": result.terminated}
        row["is_first"] = episodes.length == 0
        return (after, output.memory), row

    def play(env_params):
        first = begin(env, env_params, jax.random.PRNGKey(1)), actor.first_memory(ROBOTS)
        return jax.lax.scan(step, first, jax.random.split(jax.random.PRNGKey(2), STEPS))[1]

    return jax.device_get(jax.jit(play)(env.draw_params(0, ROBOTS)))


@pytest.mark.parametrize("case", CASES)
def test_a_stored_run_follows_its_golden_trajectory(case, monkeypatch):
    monkeypatch.setattr(Randomiser, "true_targets", lambda self, sensors, targets: targets)
    shutil.unpack_archive(FORMATS / "1.zip")
    found = trajectory(*CASES[case])
    with np.load(FORMATS / "1.npz") as file:
        golden = {key.split(" ")[1]: file[key] for key in file if key.startswith(f"{case} ")}
    assert len(golden) > 10
    for tag, expected in golden.items():
        expected = np.float32(expected)
        # Of each number's own size, so that a small reward term is held as closely as a large one.
        error = np.abs(found[tag] - expected) / (np.abs(expected).max(axis=(0, 1)) + 1e-4)
        if tag == "observation/privileged":
            error = error[~found["is_first"]]
        # Rounding can change when the solver stops, which has moved a G1 by 0.3%.
        assert np.median(error) < 1e-4 and error.max() < 1e-2, tag
