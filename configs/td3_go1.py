"""The Unitree Go1 follows a joystick on flat ground, by TD3 on SAC's recipe."""

import dataclasses

from jaxrl_loco import TD3, Config, load_config, override


def get_config() -> Config:
    config = load_config("sac_go1")
    names = {field.name for field in dataclasses.fields(TD3)}
    shared = {name: value for name, value in vars(config.algorithm).items() if name in names}
    # With no entropy to hold it back, the actor needs more noise to keep off the critics' errors.
    noise: dict = {"exploration": (0.15, 0.45), "smoothing": 0.25, "smoothing_limit": 0.6}
    return override(config, {"algorithm": TD3(**shared | noise), "networks.tanh_limit": 1.2})
