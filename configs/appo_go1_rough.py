"""The Unitree Go1 on stairs, slopes and bumps. Only its critic sees the ground."""

from jaxrl_loco import Config, Layout, ObservationTerm, Physics, Terrain, load_config, scale_recipe
from jaxrl_loco.tasks.observations import height_scan

STEPS = 3_000_000


def get_config(layout: Layout) -> Config:
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "networks.actor_sizes": (128, 64),
        "algorithm.learning_rate": 2e-3,
        "algorithm.gamma": 0.98,
        "algorithm.lam": 0.9,
        "physics": Physics(
            contacts="all", round_shapes=True, friction_cone="pyramidal", warp_contacts=64
        ),
        # Climbing stairs is the hardest, so it gets twice the robots.
        "task.terrain": Terrain(("stairs_up", *Terrain().kinds)),
        "task.observations.privileged.terms.height_scan": ObservationTerm(height_scan, "scan"),
        "task.commands.hold_seconds": 8.0,
        "task.randomisation.friction": (0.6, 1.6),
        "task.randomisation.joint_friction_scale": (1.0, 3.0),
        # Higher, slower steps, and a body that may pitch and rise with the ground.
        "task.gait_frequency": 2.2,
        "task.gait_assist": 1.4,
        "task.rewards.foot_lift.params.height": 0.11,
        "task.rewards.foot_lift.params.width": 0.06,
        "task.rewards.track_speed.weight": 4.0,
        "task.rewards.tilt.weight": -1.0,
        "task.rewards.bounce.weight": -0.5,
        "task.rewards.height_error.weight": -15.0,
    }
    return scale_recipe(load_config("appo_go1", changes), layout)
