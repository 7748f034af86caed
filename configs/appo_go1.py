"""The Unitree Go1 follows a joystick on flat ground, by asynchronous PPO."""

from jaxrl_loco import APPO, Config, Layout, go1, scale_recipe

STEPS = 500_000


def get_config(layout: Layout) -> Config:
    # The defaults are sized for a CPU, where small networks and frequent updates win.
    algorithm = APPO(soap=True, epochs=2, learning_rate=2.5e-3)
    recipe = Config(robot=go1(), total_steps=STEPS, algorithm=algorithm)
    return scale_recipe(recipe, layout)
