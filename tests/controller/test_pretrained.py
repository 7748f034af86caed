import pytest

from jaxrl_loco import load_config
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.controller.policies import OnnxPolicy
from jaxrl_loco.pretrained import bundled_controllers
from jaxrl_loco.runs.config import resolve

FILLED_IN_BY_A_RUN = ("actor_inputs", "critic_inputs", "distribution", "varying_std")


@pytest.mark.parametrize(("robot", "seed"), [("go1", 35), ("go2", 33), ("g1", 32)])
def test_a_bundled_controller_is_of_todays_recipe_and_the_manuals_seed(robot, seed):
    stored = OnnxPolicy(bundled_controllers()[robot]).config
    filled = {f"networks.{name}": getattr(stored.networks, name) for name in FILLED_IN_BY_A_RUN}
    recipe = resolve(load_config(f"appo_{robot}_agile", {"seed": seed} | filled))
    assert to_json(stored) == to_json(recipe)


def test_the_bundled_controllers_are_under_2_mb_together():
    assert sum(path.stat().st_size for path in bundled_controllers().values()) < 2e6
