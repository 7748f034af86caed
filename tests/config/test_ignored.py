import pytest

from jaxrl_loco import Sensor, fit, load_config
from jaxrl_loco.config.files import bundled_configs
from jaxrl_loco.config.ignored import changed_in_vain
from tests.toys import Reach, toy_config


def in_vain(name, changes=None):
    config = load_config(name, changes)
    return [path for paths in changed_in_vain(config, config.ignored()).values() for path in paths]


@pytest.mark.parametrize("layout", ["cpu", "gpu"])
def test_no_bundled_recipe_sets_anything_in_vain(layout):
    found = {name: in_vain(name, {"layout": layout}) for name in bundled_configs()}
    assert not {name: paths for name, paths in found.items() if paths}


@pytest.mark.parametrize(
    ("name", "path", "value", "matters_in"),
    [
        ("ppo_g1", "physics.friction_hardness", 5, "ppo_go1"),
        ("ppo_g1", "task.randomisation.twist_friction", (0.1, 0.2), "ppo_go1"),
        ("ppo_go1", "task.randomisation.action_delay", (0, 0.004), "ppo_g1"),
        ("appo_allegro", "task.randomisation.gyro_noise", 1, "ppo_go1"),
        ("ppo_go1", "task.height_scan.ahead", (0, 1), "appo_go1_rough"),
        ("ppo_go1", "networks.cell", "lstm", "ppo_go1_recurrent"),
        ("td3_go1", "networks.initial_std", 1, "sac_go1"),
        ("ppo_cartpole", "physics.timestep", 0.005, "ppo_go1"),
        ("ppo_cartpole", "robot.kp", 20, "ppo_go1"),
    ],
)
def test_a_setting_is_named_only_where_it_does_nothing(name, path, value, matters_in):
    assert in_vain(name, {path: value}) == [path]
    assert in_vain(matters_in, {path: value}) == []


@pytest.mark.parametrize(("name", "is_ignored"), [("ppo_go1", True), ("appo_allegro", False)])
def test_a_balls_settings_matter_only_in_a_scene_that_has_one(name, is_ignored):
    assert ("task.randomisation.ball_*" in load_config(name).build_env().ignored()) == is_ignored


@pytest.mark.parametrize("privileged", [False, True])
def test_a_privileged_sensor_has_no_noise(privileged):
    sensor = Sensor(lambda s: s.base_height, noise=0.1, privileged=privileged)
    found = in_vain("ppo_go1", {"task.sensors.height": sensor})
    assert found == ["task.sensors.height.noise"] * privileged


def test_training_warns_in_one_line(capsys):
    changes = {
        "algorithm.schedule": "constant",
        "algorithm.decay_steps": 9,
        "algorithm.decay_to": 0,
    }
    fit(toy_config(Reach, steps=1, changes=changes), quiet=True)
    assert capsys.readouterr().err == (
        "warning: algorithm.decay_steps, algorithm.decay_to will do nothing, because "
        "algorithm.schedule is constant.\n"
    )
