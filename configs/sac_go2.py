"""The Unitree Go2 follows a joystick on flat ground, by the Go1's SAC recipe."""

from jaxrl_loco import Config, go2, load_config


def get_config() -> Config:
    return load_config("sac_go1", {"robot": go2()})
