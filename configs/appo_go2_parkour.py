"""The Unitree Go2 crosses stairs, platforms and gaps by a depth camera. See docs/perception.md."""

from jaxrl_loco import (
    Config,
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
from jaxrl_loco.tasks import observations, rewards, terminations

STEPS = 36_000_000
HOME = (-0.1, 0.9, -1.8, 0.1, 0.9, -1.8, -0.1, 1.0, -1.8, 0.1, 1.0, -1.8)

# On the front of the head. Its few columns are enough for the map's two strips.
CAMERA = DepthCamera(
    pos=(0.33, 0.0, 0.06),
    pitch=0.75,
    shape=(24, 6),
    fov=(1.0, 0.96),
    far=3.0,
    dead_share=0.15,
    dead_seconds=2.0,
)
TERRAIN = Terrain(
    ("flat",) * 2 + ("staircase", "platforms", "gaps") * 2 + ("hurdles", "stones"),
    levels=10,
    step_height=0.27,
    platform_height=0.42,
    gap_width=0.56,
    tile_size=7.6,
)
SCAN = HeightScan(ahead=tuple(x / 10 for x in range(-3, 9)), left=(-0.14, 0.14))
# Without these it saves energy on a floor by crouching, and by dragging its hind feet.
ON_A_FLOOR = {
    "task.rewards.floor": Reward(rewards.by_ground, 0.0),
    "task.rewards.crouching": Reward(rewards.height_error, -250.0, gate="floor"),
    "task.rewards.dragging": Reward(rewards.low_swing, -50.0, {"height": 0.03}, gate="floor"),
}


def get_config(layout: Layout) -> Config:
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "robot.home": HOME,
        "networks.actor_sizes": (128, 128),
        "algorithm.entropy_weight": 0.005,
        "algorithm.lam": 0.87,
        "task.camera": CAMERA,
        "task.terrain": TERRAIN,
        "task.height_scan": SCAN,
        "task.observations.sensors.history": 1,
        "task.observations.trends": None,
        "task.action_smoothing": 0.3,
        "algorithm.smoothness_weight": 0.023,
        "task.observations.ground": ObservationGroup(
            {"map": ObservationTerm(observations.elevation_map, "pairs")}
        ),
        "task.commands.high": (1.5, 0.8, 1.5),
        "task.commands.low": (-1.0, -0.8, -1.5),
        "task.commands.rough_speed": 1.2,
        "task.commands.approach_angle": 0.35,
        "task.commands.slow_share": 0.3,
        "task.commands.stopping_share": 0.05,
        "task.events.kick.params.speed": 2.0,
        "task.events.kick.every_seconds": 5.0,
        "task.events.drag.params": {"force": 12.0, "torque": 0.0},
        "task.curricula.speed": None,
        "task.curricula.kick": None,
        "task.terminations.in_pit": Termination(terminations.in_pit),
        # Within run_robot's limit on tilt. With more freedom, it rears and flails at each step.
        "task.terminations.tipped.params.angle": 0.78,
        "task.terminations.sunk.params.share": 0.42,
        "task.terminations.crashed": None,
        "task.rewards.track_speed.params.growth": 0.22,
        "task.rewards.level_ground.params.rough": 0.3,
        "task.rewards.track_mean_speed.weight": 2.0,
        "task.rewards.track_mean_turn.weight": 2.2,
        "task.rewards.progress.params.overshoot": 1.7,
        "task.rewards.upright.weight": 1.0,
        "task.rewards.tilt.weight": -10.0,
        "task.rewards.height_error.weight": -20.0,
        "task.rewards.power.weight": -0.012,
        "task.rewards.power.params.exponent": 2.0,
        "task.randomisation.payload_share": (0.0, 0.1),
        "task.randomisation.gravity_bias": 0.035,  # The map tilts with it.
        "task.randomisation.joint_pos_bias": 0.025,
    }
    return scale_recipe(load_config("appo_go2_agile", changes | ON_A_FLOOR), layout)
