"""The Unitree G1 crosses stairs, platforms and gaps by a depth camera. See docs/perception.md."""

from jaxrl_loco import (
    Config,
    Curriculum,
    DepthCamera,
    HeightScan,
    Layout,
    ObservationGroup,
    ObservationTerm,
    Reward,
    Termination,
    Terrain,
    load_config,
    scale_recipe,
)
from jaxrl_loco.tasks import curricula, observations, rewards, terminations

STEPS = 46_000_000

# On the face, and pitched as the G1's RealSense is.
CAMERA = DepthCamera(
    pos=(0.085, 0.0, 0.47), pitch=0.83, shape=(36, 4), fov=(0.45, 0.96), far=4.0, dead_share=0.05
)
TERRAIN = Terrain(
    ("flat", "gaps") * 2 + ("staircase",) * 3 + ("platforms",),
    levels=10,
    step_height=0.21,
    platform_height=0.28,
    gap_width=0.42,
    tile_size=6.4,
)
SCAN = HeightScan(ahead=tuple(x / 10 for x in range(-2, 9)), left=(-0.12, 0.12))
ON_THE_LEVEL = ("foot_lift", "bounce", "height_error", "pose_error", "power")
# Hopping on both feet is found sooner than walking, so at first alternate steps pay most.
STEPPING = Curriculum(
    curricula.by_steps, "task.rewards.gait_contacts.weight", 12.0, {"after": 2e6, "until": 5e6}
)


def get_config(layout: Layout) -> Config:
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "networks.actor_sizes": (128, 128),
        "algorithm.epochs": 2,
        "algorithm.learning_rate": 2e-3,
        "algorithm.smoothness_weight": 0.02,
        "algorithm.entropy_weight": 0.0015,
        "networks.initial_std": 0.42,
        "task.camera": CAMERA,
        "task.terrain": TERRAIN,
        "task.height_scan": SCAN,
        "task.gait_frequency": 1.35,
        "task.gait_quickening": 0.0,
        "task.observations.sensors.history": 1,
        "task.observations.averages.terms.odometry": ObservationTerm(
            observations.leg_odometry, "vector"
        ),
        "task.observations.ground": ObservationGroup(
            {"map": ObservationTerm(observations.elevation_map, "pairs")}
        ),
        "task.observations.privileged.terms.scan": ObservationTerm(observations.height_scan),
        "task.observations.privileged.terms.rise": ObservationTerm(observations.ground_rise),
        "task.commands.high": (1.0, 0.4, 0.8),
        "task.commands.rough_speed": 0.85,
        "task.commands.approach_angle": 0.3,
        "task.commands.slow_share": 0.25,
        "task.events.kick.params.speed": 1.0,
        "task.events.kick.params.rough_scale": 0.2,
        "task.curricula": {"stepping": STEPPING},
        "task.terminations.in_pit": Termination(terminations.in_pit),
        "task.terminations.sunk.params.share": 0.5,
        "task.rewards.progress": Reward(rewards.progress, 4.0),
        "task.rewards.gait_contacts": Reward(rewards.gait_contacts, 5.0),
        # Its steps must fit the treads, so off the level it may choose its own speed.
        "task.rewards.track_speed_closely.gate": "level_ground",
        "task.rewards.track_mean_speed.gate": "level_ground",
        "task.rewards.track_mean_speed.weight": 1.5,
        "task.rewards.foot_overhang": Reward(rewards.foot_overhang, -3.0),
        "task.rewards.low_swing.weight": -15.0,
        "task.rewards.power.weight": -0.005,
        "task.rewards.level_ground": Reward(rewards.by_ground, 0.0, {"rough": 0.15}),
        "task.randomisation.payload_share": (0.0, 0.1),
        "task.randomisation.friction": (0.5, 1.1),
        "task.randomisation.action_delay": (0.0, 0.02),
    }
    changes |= {f"task.rewards.{x}.gate": ("track_speed", "level_ground") for x in ON_THE_LEVEL}
    return scale_recipe(load_config("appo_g1_agile", changes), layout)
