"""The Unitree Go1 follows a joystick on flat ground, by PPO."""

from jaxrl_loco import PPO, Config, Networks, go1, has_accelerator


def get_config() -> Config:
    if has_accelerator():
        return Config(
            robot=go1(),
            num_envs=4096,
            total_steps=20_000_000,
            networks=Networks(actor_sizes=(512, 256, 128), critic_sizes=(512, 256, 128)),
            algorithm=PPO(learning_rate=5e-4, decay_steps=20_000_000),
        )
    # The defaults are sized for a CPU, where small networks and frequent updates win.
    return Config(robot=go1(), total_steps=500_000, algorithm=PPO(decay_steps=500_000))
