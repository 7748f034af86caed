"""A trained agile Go2 learns to step onto kerbs, blind. Start it with --checkpoint=RUN."""

from jaxrl_loco import APPO, Config, Layout, Terrain, load_config, scale_recipe

STEPS = 4_000_000


def get_config(layout: Layout) -> Config:
    changes = {
        "layout": "cpu",
        "fine_tunes": True,
        "total_steps": STEPS,
        # It has been through its curricula, and starts where they ended.
        "task.curricula": {},
        "algorithm.first_gamma": None,
        "algorithm.gamma_steps": APPO().gamma_steps,
        "algorithm.learning_rate": 8e-4,
        "physics.contacts": "all",
        "physics.round_shapes": True,
        "physics.warp_contacts": 64,
        # Half of the robots stay on a flat floor, so that running and recovery are not forgotten.
        "task.terrain": Terrain(("kerbs", "flat"), levels=5, step_height=0.18),
        "task.commands.rough_speed": 1.0,
        "task.events.kick.params.rough_scale": 0.1,
        "task.rewards.foot_lift.params.height": 0.1,
        "task.rewards.low_swing.params.height": 0.09,
    }
    return scale_recipe(load_config("appo_go2_agile", changes), layout)
