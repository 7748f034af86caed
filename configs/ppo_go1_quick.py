"""The shortest recipe that walks. It tracks commands less closely than `ppo_go1`."""

from jaxrl_loco import PPO, Config, Physics, go1


def get_config() -> Config:
    steps = 100_000
    return Config(
        robot=go1(),
        num_envs=128,
        total_steps=steps,
        physics=Physics(friction_cone="pyramidal"),
        algorithm=PPO(rollout_steps=8, gamma=0.94, lam=0.7, decay_steps=steps),
    )
