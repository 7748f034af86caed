import functools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl_loco import (
    APPO,
    PPO,
    SAC,
    TD3,
    Clip,
    Config,
    InputError,
    Reward,
    Tracking,
    load_config,
    override,
)
from jaxrl_loco.config.overrides import split_overrides
from jaxrl_loco.config.own_code import with_code_of
from jaxrl_loco.config.schema import leaves
from jaxrl_loco.config.storage import from_json, to_json
from jaxrl_loco.config.validation import validate

bundled = functools.cache(load_config)


@pytest.mark.parametrize(
    ("path", "given", "expected"),
    [
        ("total_steps", "3e9", 3_000_000_000),
        ("total_steps", " 1_000 ", 1000),
        ("seed", np.int64(3), 3),
        ("name", "123", "123"),
        ("algorithm.learning_rate", "1", 1.0),
        ("algorithm.value_clip", "none", None),
        ("networks.symmetric", "FALSE", False),
        ("networks.actor_sizes", "[64, 32]", (64, 32)),
        ("networks.actor_sizes", "64", (64,)),
        ("networks.critic_inputs", "sensors", ("sensors",)),
        ("networks.critic_inputs", "sensors, privileged", ("sensors", "privileged")),
        ("task.rewards.track_speed.params.width", "2.0", 2.0),
        ("networks.actor_memory", "none", ()),
        ("log_to", "wandb,TensorBoard", ("wandb", "tensorboard")),
        ("task.terrain.levels", "3", 3),
        ("physics.backend", "MJX", "mjx"),
        ("robot.kp", "40", 40.0),
        ("task.rewards.tilt.weight", "-2", -2.0),
        ("task.rewards.track_speed.params.width", "0.1", 0.1),
    ],
)
def test_a_value_takes_its_fields_type(path, given, expected):
    value = dict(leaves(override(Config(), {path: given})))[path]
    assert (value, type(value)) == (expected, type(expected))


def test_terms_can_be_removed_and_added_without_touching_the_original():
    original, mine = Config(), Reward(lambda s: 1.0, 0.5)
    rewards = override(
        original, {"task.rewards.tilt": "None", "task.rewards.mine": mine}
    ).task.rewards
    assert "tilt" not in rewards and rewards["mine"] == mine
    assert original == Config()


def test_overrides_are_taken_from_a_command_line():
    line = ["--config=x", "--config.a.b=1=2", "--config.c", "-3", "--quiet"]
    assert split_overrides(line) == ({"a.b": "1=2", "c": "-3"}, ["--config=x", "--quiet"])


def test_a_table_of_plain_values_takes_new_entries():
    changes = {"task.history.observation": "4", "task.options.g": "1.6"}
    task = load_config("sac_pendulum", changes).task
    assert (task.history, task.options) == ({"observation": 4}, {"g": 1.6})


def test_a_file_under_a_new_name_adds_a_clip_and_a_misspelt_name_is_refused():
    changes = {"more_clips.wave.file": "wave.csv", "more_clips.wave.fps": "60"}
    task = override(Tracking(), changes)
    assert task.more_clips == {"wave": Clip("wave.csv", fps=60)}
    with pytest.raises(InputError, match=r"no 'wav'.*'wave'"):
        override(task, {"more_clips.wav.fps": "30"})
    with pytest.raises(InputError, match="no 'alvie'"):
        override(task, {"rewards.alvie.function": "rewards.alive"})


def test_an_algorithm_takes_only_the_settings_that_mean_the_same_in_another():
    sac = SAC.like(APPO(tau=0.5, decay_steps=7), batch_size=8)
    assert (sac.tau, sac.decay_steps, sac.batch_size) == (0.02, 7, 8)
    assert TD3.like(SAC(tau=0.5)).tau == 0.5


def through_json(config):
    """Sorted, as some tools would leave it."""
    return validate(from_json(json.loads(json.dumps(to_json(config), sort_keys=True))))


@pytest.mark.parametrize("name", ["appo_go1_rough", "appo_allegro", "ppo_g1_tracking", "td3_go1"])
@given(data=st.data())
def test_any_text_gives_a_config_that_survives_json_or_a_refusal(name, data):
    original = bundled(name)
    path = data.draw(st.sampled_from([path for path, _ in leaves(original)]))
    numbers = st.integers() | st.floats() | st.floats(0, 1)
    text = data.draw(st.text(max_size=12) | (numbers | st.lists(numbers, max_size=3)).map(str))
    try:
        config = override(original, {path: text})
    except InputError as error:
        assert path.split(".")[0] in str(error)
    else:
        assert through_json(config) == config


def test_terms_keep_their_order_when_the_json_is_sorted():
    terms = through_json(Config()).task.observations["sensors"].terms
    assert list(terms)[:3] == ["gyro", "gravity", "joint_offsets"]


def test_a_users_function_is_stored_by_name_and_asked_for_again():
    def hop(s, height=0.1, limit=np.inf, both=True):
        return height

    config = override(Config(algorithm=APPO(lag=3)), {"task.rewards.hop": Reward(hop, 1.0)})
    stored = through_json(config)
    with pytest.raises(InputError, match=r"'hop'.*--config"):
        stored.task.rewards["hop"].function(None)
    with pytest.raises(InputError, match=r"task\.rewards\.hop\.function"):
        with_code_of(stored, Config())
    with pytest.raises(InputError, match="'hop'"):
        with_code_of(stored, override(config, {"task.rewards.hop": Reward(lambda s: 0, 1.0)}))
    assert with_code_of(stored, config) == config


@pytest.mark.parametrize("source", [PPO, SAC])
@pytest.mark.parametrize("kind", [PPO, APPO, SAC, TD3])
def test_any_algorithm_made_like_another_is_valid_and_gains_no_warm_up(source, kind):
    assert validate(kind.like(source())).rate_warmup_steps is None
