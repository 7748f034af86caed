"""Self-play at PettingZoo's tic-tac-toe. It needs the pettingzoo extra, and pygame-ce."""

from jaxrl_loco import PPO, Config, Networks, PettingZoo

STEPS = 600_000


def get_config() -> Config:
    return Config(
        task=PettingZoo("classic/tictactoe-v3"),
        total_steps=STEPS,
        num_envs=128,
        # The board is too small to convolve.
        networks=Networks(actor_convolutions=(), critic_convolutions=(), actor_sizes=(128, 64)),
        # A noisy policy keeps meeting the positions that a poor opponent would make.
        algorithm=PPO(rollout_steps=16, gamma=0.99, lam=0.8, entropy_weight=0.25, soap=True),
    )
