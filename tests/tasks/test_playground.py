import re
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from mujoco import mjx
from mujoco_playground import State, registry

from jaxrl_loco import Brax, InputError, Playground, fit, resume
from jaxrl_loco.config.storage import from_json, to_json
from tests.small import migrated_task, read_checkpoint
from tests.tasks.test_adapters import play
from tests.toys import toy_config

GO1 = "Go1JoystickFlatTerrain"
LINK = '<body><joint/><geom size=".1" contype="0" conaffinity="0"/></body>'
# As many joints as Playground's randomiser expects of a Go1, whose own model is a download.
XML = f"""<mujoco><worldbody><geom type="plane" size="1 1 1" friction="2"/>
<body><freejoint/><geom size=".1"/>{12 * LINK}</body></worldbody></mujoco>"""


class Clock:
    """Shows its steps and its floor's friction, and gives the step's number."""

    action_size = 1

    def __init__(self, episode_length=5, action_repeat=2, ends_at=0, impl="jax"):
        self._config = SimpleNamespace(episode_length=episode_length, action_repeat=action_repeat)
        self._mjx_model = mjx.put_model(mujoco.MjModel.from_xml_string(XML), impl=impl)
        self._ends_at = ends_at
        self.unwrapped = self

    @property
    def mjx_model(self):
        return self._mjx_model

    def reset(self, key):
        return self._at(jnp.zeros(()))

    def step(self, state, action):
        return self._at(state.data + 1)

    def _at(self, steps):
        observation = jnp.stack([steps, self.mjx_model.geom_friction[0, 0]])
        return State(
            steps, observation, steps, jnp.float32(steps == self._ends_at), {"n": steps}, {}
        )


@pytest.fixture
def clock_as_go1(monkeypatch):
    monkeypatch.setattr(registry, "load", lambda name, config_overrides: Clock(**config_overrides))


def test_the_environments_own_length_and_repeat_are_followed():
    _, step, stats, _ = play(Playground(Clock), [0], steps=4, envs=1)
    assert step.reward.ravel().tolist() == [1 + 2, 3 + 4, 5 + 6, 1 + 2]
    assert step.truncated.ravel().tolist() == [0, 0, 1, 0]
    assert stats.per_step["env/n"].ravel().tolist() == [1.5, 3.5, 5.5, 1.5]


def test_an_episode_can_end_part_way_through_a_repeat():
    task = Playground(Clock, {"ends_at": 5}, action_repeat=3, episode_steps=9)
    _, step, _, _ = play(task, [0], steps=2, envs=1)
    assert step.reward.ravel().tolist() == [1 + 2 + 3, 4 + 5]
    assert step.terminated.ravel().tolist() == [0, 1]


@pytest.mark.exhaustive
def test_a_repeated_action_moves_a_real_cartpole_as_two_single_ones_do():
    task = Playground("CartpoleBalance", {"action_repeat": 2, "episode_length": 4})
    repeated = play(task, [1], steps=2, envs=1)[1]
    single = play(Playground("CartpoleBalance"), [1], steps=4, envs=1)[1]
    assert repeated.truncated.ravel().tolist() == [0, 1]
    np.testing.assert_allclose(repeated.reward[:, 0], single.reward.reshape(2, 2).sum(1), rtol=1e-5)
    reached = single.next_observation["observation"][1::2]
    np.testing.assert_allclose(repeated.next_observation["observation"], reached, atol=1e-5)


def test_each_world_keeps_the_friction_that_playgrounds_randomiser_drew(clock_as_go1):
    before, step, _, _ = play(Playground(GO1), [0], steps=4, envs=4)
    friction = before["observation"][0, :, 1]
    assert len(set(friction)) == 4 and ((friction >= 0.4) & (friction <= 1)).all()
    assert (before["observation"][..., 1] == friction).all()
    assert (step.next_observation["observation"][..., 1] == friction).all()

    env = Playground(GO1).make_env(None, None)
    assert (env.draw_params(0, 4)["geom_friction"][:, 0, 0] == friction).all()
    assert (env.draw_params(1, 4)["geom_friction"][:, 0, 0] != friction).all()


@pytest.mark.exhaustive
def test_a_randomised_run_resumes_with_the_same_models(clock_as_go1):
    run = fit(toy_config(Playground(GO1), steps=256, changes={"num_envs": 4}), quiet=True)
    name = "actors:state:episodes:traits:geom_friction"
    friction = read_checkpoint(run, "state")[name]
    resume(run, {"total_steps": 512}, quiet=True)
    assert len(np.unique(friction[..., 0, 0])) == 4
    np.testing.assert_array_equal(read_checkpoint(run, "state")[name], friction)


def test_a_run_from_before_these_settings_behaves_as_it_did(clock_as_go1):
    stored = {"$type": "Playground", "env": GO1, "options": {}, "episode_steps": 1000}
    task = migrated_task(stored, version=1)
    _, step, _, _ = play(task, [0], steps=6, envs=1)
    assert step.next_observation["observation"][:, 0].tolist() == [[n, 2] for n in range(1, 7)]
    assert task.make_env(None, None).draw_params(0, 3).tolist() == [0, 1, 2]
    assert from_json(to_json(Playground(GO1))) == Playground(GO1)


def on_warp():
    return SimpleNamespace(mjx_model=SimpleNamespace(impl=mjx.Impl.WARP))


@pytest.mark.parametrize(
    ("task", "problem"),
    [
        (Playground("CartpoleBalance", {"impl": "warp"}), "impl is 'warp'.*Set impl to 'jax'"),
        (Playground(on_warp), "impl is 'warp'.*Set impl to 'jax'"),
        (Playground(Clock, {"action_repeat": 0}), "action_repeat is 0"),
    ],
)
def test_what_cannot_run_is_refused(task, problem):
    with pytest.raises(InputError, match=problem):
        task.make_env(None, None)


@pytest.mark.parametrize(
    "task",
    [Playground("CartpoleBalance"), Brax("inverted_pendulum", {"backend": "spring"})],
    ids=["playground", "brax"],
)
def test_physics_multiplies_in_full_float32(task):
    env = task.make_env(None, None)

    def reset_and_step(env_params, key):
        state, _ = env.reset(env_params, key)
        return env.step(env_params, state, jnp.zeros((2, 1)), key)

    program = jax.jit(reset_and_step).lower(env.draw_params(0, 2), jax.random.key(0)).as_text()
    products = re.findall(r"stablehlo\.dot_general.*", program)
    assert products and all("precision = [HIGHEST, HIGHEST]" in line for line in products)
