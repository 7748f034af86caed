"""The Unitree Go1 follows a joystick on flat ground, by TD3."""

from jaxrl_loco import TD3, Config, load_config

STEPS = 100_000


def get_config() -> Config:
    algorithm = TD3(rollout_steps=8, learning_rate=2e-3, decay_steps=STEPS, replay_size=STEPS)
    return load_config("sac_go1", {"algorithm": algorithm})
