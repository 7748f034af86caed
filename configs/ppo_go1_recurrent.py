"""The Unitree Go1 follows a joystick, with a GRU's memory."""

from jaxrl_loco import Config, load_config


def get_config() -> Config:
    return load_config("ppo_go1", {"networks.actor_memory": (32,), "networks.cell": "gru"})
