import pytest

from jaxrl_loco import load_config
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.controller.policies import OnnxPolicy
from jaxrl_loco.pretrained import bundled_controllers


@pytest.mark.parametrize(("robot", "seed"), [("go1", 35), ("go2", 33), ("g1", 32)])
def test_a_bundled_controller_is_of_the_manuals_recipe_and_seed_and_todays_robot(robot, seed):
    stored = OnnxPolicy(bundled_controllers()[robot]).config
    assert (stored.name, stored.seed) == (f"appo_{robot}_agile", seed)
    assert to_json(stored.robot) == to_json(load_config(stored.name).robot)


def test_the_bundled_controllers_are_under_2_mb_together():
    assert sum(path.stat().st_size for path in bundled_controllers().values()) < 2e6
