"""The Unitree G1 follows a joystick on flat ground, by asynchronous PPO."""

from jaxrl_loco import APPO, Config, load_config, override


def get_config() -> Config:
    config = load_config("ppo_g1")
    return override(config, {"algorithm": APPO.like(config.algorithm)})
