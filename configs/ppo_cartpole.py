"""Gymnasium's CartPole, by PPO. It needs the gymnasium extra."""

from jaxrl_loco import PPO, Config, Gymnasium

STEPS = 150_000


def get_config() -> Config:
    return Config(
        task=Gymnasium("CartPole-v1"),
        total_steps=STEPS,
        num_envs=32,
        algorithm=PPO(rollout_steps=32, gamma=0.98, lam=0.9, learning_rate=2e-3),
    )
