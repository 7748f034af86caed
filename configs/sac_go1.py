"""The Unitree Go1 follows a joystick on flat ground, by SAC."""

from jaxrl_loco import SAC, Config, Networks, go1

STEPS = 100_000


def get_config() -> Config:
    return Config(
        robot=go1(),
        total_steps=STEPS,
        num_envs=32,
        checkpoint_every=100,
        networks=Networks(critic_sizes=(128, 128), tanh_limit=2.0),
        algorithm=SAC(rollout_steps=8, learning_rate=2e-3, decay_steps=STEPS, replay_size=STEPS),
    )
