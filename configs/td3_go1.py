"""The Unitree Go1 follows a joystick on flat ground, by TD3 on SAC's recipe."""

from jaxrl_loco import TD3, Config, load_config, override


def get_config() -> Config:
    config = load_config("sac_go1")
    # With no entropy to hold it back, the actor needs more noise to keep off the critics' errors.
    td3 = TD3.like(config.algorithm, exploration=(0.15, 0.45), smoothing=0.25, smoothing_limit=0.6)
    return override(config, {"algorithm": td3, "networks.tanh_limit": 1.2})
