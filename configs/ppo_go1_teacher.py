"""A Go1 policy that knows what only a simulator can. It is for `distillation_go1` to imitate."""

from jaxrl_loco import Config, load_config


def get_config() -> Config:
    return load_config("ppo_go1", {"networks.actor_inputs": ("sensors", "privileged")})
