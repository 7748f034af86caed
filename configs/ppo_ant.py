"""Brax's ant, by PPO. It needs the brax extra."""

from jaxrl_loco import PPO, Brax, Config

STEPS = 1_500_000


def get_config() -> Config:
    return Config(
        task=Brax("ant", {"backend": "spring"}),
        total_steps=STEPS,
        algorithm=PPO(gamma=0.97, lam=0.9, learning_rate=1.5e-3),
    )
