"""The Unitree Go2 climbs and descends a building's stairs, by a noisy, late height scan."""

from jaxrl_loco import (
    APPO,
    Commands,
    Config,
    HeightScan,
    Layout,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Reward,
    Terrain,
    load_config,
    scale_recipe,
)
from jaxrl_loco.tasks import observations, rewards

STEPS = 12_000_000

SCAN = HeightScan(
    ahead=(-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
    left=(-0.15, 0.15),
    measured=True,
    noise=0.02,
    delay=0.06,
)
GROUND = ObservationGroup({"height_scan": ObservationTerm(observations.height_scan, "scan")})


def get_config(layout: Layout) -> Config:
    algorithm = APPO(
        soap=True,
        learning_rate=2.4e-3,
        decay_to=0.1,
        entropy_weight=0.005,
        advantage_knee=6.0,
        first_gamma=0.95,
        gamma=0.98,
        lam=0.9,
        rollout_steps=16,
        epochs=1,
    )
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "num_envs": 512,
        "algorithm": algorithm,
        "networks.actor_sizes": (128, 64),
        "physics": Physics(
            contacts="all", round_shapes=True, friction_cone="pyramidal", warp_contacts=64
        ),
        "task.terrain": Terrain(("staircase",), levels=7, step_height=0.2, step_depth=0.3),
        "task.height_scan": SCAN,
        "task.observations.ground": GROUND,
        "task.observations.privileged.terms.ground_rise": ObservationTerm(observations.ground_rise),
        "task.episode_seconds": 8.0,
        "task.commands": Commands(
            low=(-0.3, -0.3, -0.7),
            high=(1.0, 0.3, 0.7),
            standing_share=0.05,
            zero_axis_share=0.3,
            hold_seconds=10.0,
        ),
        "task.action_scale": 0.4,
        "task.action_smoothing": 0.2,
        "task.gait_frequency": 2.0,
        "task.gait_assist": 1.3,
        "task.randomisation.friction": (0.6, 1.4),
        "task.randomisation.push_speed": 0.3,
        # The body must be free to pitch and rise with the stairs, and the feet to clear them.
        "task.rewards.track_speed": Reward(rewards.track_speed, 5.0, {"width": 0.5}),
        "task.rewards.foot_lift": None,
        "task.rewards.low_swing": Reward(rewards.low_swing, -8.0, {"height": 0.07}),
        "task.rewards.gait_contacts.weight": 1.0,
        "task.rewards.alive": Reward(rewards.alive, 2.0),
        "task.rewards.tilt.weight": -0.5,
        "task.rewards.bounce.weight": -0.5,
        "task.rewards.height_error.weight": -15.0,
        "task.rewards.splay": Reward(rewards.splay, -0.7),
        "task.rewards.joint_limits": Reward(rewards.joint_limits, -3.0),
        "task.terminations.sunk.params.share": 0.35,
    }
    return scale_recipe(load_config("appo_go2", changes), layout)
