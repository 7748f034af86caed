"""Gymnasium's Pendulum, by SAC. It needs the gymnasium extra."""

from jaxrl_loco import SAC, Config, Gymnasium, Networks

STEPS = 30_000


def get_config() -> Config:
    return Config(
        task=Gymnasium("Pendulum-v1"),
        total_steps=STEPS,
        num_envs=16,
        networks=Networks(critic_sizes=(64, 64), initial_std=0.8),
        algorithm=SAC(
            rollout_steps=16,
            gamma=0.98,
            reward_scale=0.02,
            learning_rate=3e-3,
            updates_per_step=0.25,
            batch_size=128,
        ),
    )
