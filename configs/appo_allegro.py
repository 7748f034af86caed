"""The Allegro hand spins a ball about the vertical, by asynchronous PPO."""

from jaxrl_loco import APPO, Ball, Config, InHand, Networks, Physics, allegro, has_accelerator

STEPS = 100_000_000 if has_accelerator() else 3_000_000


def get_config() -> Config:
    return Config(
        robot=allegro(),
        # Three times a solid ball's inertia. The recipe has been tried with no other.
        task=InHand(ball=Ball(inertia=1e-4)),
        total_steps=STEPS,
        num_envs=4096 if has_accelerator() else 256,
        physics=Physics(contacts="all", friction_hardness=60.0, warp_contacts=32),
        networks=Networks(actor_sizes=(128, 64), initial_std=0.5),
        algorithm=APPO(
            learning_rate=7e-4,
            decay_steps=STEPS,
            gamma=0.97,
            lam=0.85,
            minibatches=6,
            entropy_weight=0.0,
        ),
    )
