"""The Unitree Go1 follows a joystick on flat ground, by APPO: PPO's recipe, one rollout ahead."""

from jaxrl_loco import APPO, Config, load_config, override


def get_config() -> Config:
    config = load_config("ppo_go1")
    return override(config, {"algorithm": APPO(**vars(config.algorithm), lag=1)})
