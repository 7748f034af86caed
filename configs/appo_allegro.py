"""The Allegro hand spins a ball about the vertical, either way, by asynchronous PPO."""

from jaxrl_loco import (
    APPO,
    Ball,
    Config,
    InHand,
    Layout,
    Networks,
    Physics,
    allegro,
    override,
    scale_recipe,
)

STEPS = 5_000_000


def get_config(layout: Layout) -> Config:
    recipe = Config(
        robot=allegro(),
        # Three times a solid ball's inertia. The recipe has been tried with no other.
        task=InHand(ball=Ball(inertia=1e-4), axes=((0.0, 0.0, 1.0), (0.0, 0.0, -1.0))),
        total_steps=STEPS,
        physics=Physics(contacts="all", friction_hardness=60.0, warp_contacts=32),
        networks=Networks(actor_sizes=(128, 128), initial_std=0.5),
        algorithm=APPO(
            soap=True,
            learning_rate=1e-3,
            decay_to=0.05,
            first_gamma=0.95,
            gamma=0.985,
            gamma_steps=2_000_000,
            lam=0.87,
            rollout_steps=16,
            epochs=3,
            entropy_weight=0.001,
        ),
    )
    changes = {
        "task.randomisation.friction": (1.0, 2.2),
        "task.randomisation.twist_friction": (0.015, 0.055),
        "task.randomisation.action_delay": (0.0, 0.03),
    }
    return scale_recipe(override(recipe, changes), layout)
