import re
from pathlib import Path

import jax
import pytest

from jaxrl_loco import InputError, load_config, scale_recipe
from jaxrl_loco.config.files import bundled_configs
from jaxrl_loco.runs.config import describe_config, resolve

LAYOUTS = ("cpu", "hybrid", "gpu")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


def chosen(name, changes=None):
    config = resolve(load_config(name, changes))
    backend = re.search(r"physics.backend += +'?(\w+)", describe_config(config))[1]
    return config.layout, backend, config.num_envs


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", bundled_configs())
def test_every_recipe_has_a_sane_size_in_every_layout(name, layout, gpu):
    config = load_config(name, {"layout": layout})
    assert config.layout == layout
    assert 90 <= config.iterations <= 12_000
    assert config.algorithm.decay_steps is None
    if config.chosen_physics().backend != "mjx":
        assert config.num_envs <= 4096 and config.total_steps <= 300_000_000
    if layout != "cpu" and config.num_envs > 512:
        assert config.networks.actor_sizes == (256, 128)
        assert config.algorithm.learning_rate <= 1e-3


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("appo_go1", {}, ("gpu", "mjx", 4096)),
        ("appo_g1", {}, ("gpu", "mjx", 8192)),
        ("distillation_go1", {}, ("gpu", "mjx", 2048)),
        ("appo_go1", {"physics.backend": "warp"}, ("gpu", "warp", 4096)),
        ("appo_go2", {"physics.backend": "native"}, ("hybrid", "native", 1024)),
        ("appo_go2", {"layout": "hybrid"}, ("hybrid", "simd", 1024)),
        ("appo_go1_rough", {"layout": "cpu"}, ("cpu", "simd", 256)),
        ("appo_go1", {"num_envs": 64}, ("gpu", "simd", 64)),
        ("appo_g1_parkour", {}, ("hybrid", "simd", 2048)),
        ("appo_g1_parkour", {"physics.backend": "warp"}, ("gpu", "warp", 8192)),
        ("appo_g1_parkour", {"layout": "gpu"}, ("gpu", "mjx", 8192)),
        ("sac_go1", {}, ("hybrid", "simd", 32)),
        ("sac_g1", {}, ("hybrid", "simd", 256)),
        ("ppo_go1_quick", {}, ("hybrid", "simd", 256)),
    ],
)
def test_what_a_machine_with_a_gpu_chooses(name, changes, expected, gpu):
    assert chosen(name, changes) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("cpu", "simd", 256)),
        ({"physics.backend": "mjx"}, ("cpu", "mjx", 256)),
        ({"layout": "GPU"}, ("gpu", "simd", 4096)),
    ],
)
def test_what_a_machine_without_one_chooses(changes, expected):
    assert chosen("appo_go2", changes) == expected


def test_a_config_from_before_layouts_follows_the_recipe_that_it_builds_on(gpu):
    Path("mine.py").write_text(
        "from jaxrl_loco import *\n"
        "def get_config():\n"
        "    return load_config('appo_go1', {'total_steps': 7 if has_accelerator() else 1})\n"
    )
    assert chosen("mine.py", {"physics.backend": "native"}) == ("hybrid", "native", 1024)
    assert load_config("mine.py").total_steps == 7


def test_a_config_that_was_told_its_back_end_gets_that_one(gpu):
    Path("mine.py").write_text("from jaxrl_loco import *\nget_config = lambda backend: Config()")
    assert chosen("mine.py") == ("gpu", "mjx", 256)


def test_a_recipe_that_names_its_back_end_keeps_the_gpu_layout():
    recipe = load_config("appo_g1_parkour", {"layout": "cpu", "physics.backend": "warp"})
    assert scale_recipe(recipe, "gpu").layout == "gpu"


def test_a_recipe_is_not_scaled_twice():
    with pytest.raises(InputError, match="already sized for the gpu layout"):
        scale_recipe(load_config("appo_go1", {"layout": "gpu"}), "gpu")


@pytest.mark.parametrize("name", bundled_configs())
def test_no_recipe_defaults_to_what_mjx_refuses(name, gpu):
    config = load_config(name)
    physics = config.chosen_physics()
    has_both = physics.self_collision and getattr(config.task, "terrain", None)
    assert not (physics.backend == "mjx" and has_both)
