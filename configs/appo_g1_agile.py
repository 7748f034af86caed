"""The Unitree G1 jogs, creeps, stands and takes a kick, blind. The policy drives its legs."""

from jaxrl_loco import (
    Config,
    Curriculum,
    Event,
    Layout,
    Randomisation,
    Reward,
    load_config,
    scale_recipe,
)
from jaxrl_loco.tasks import curricula, events, rewards

STEPS = 18_000_000

STYLE = ("tilt", "bounce", "height_error", "pose_error", "splay", "action_rate", "foot_slip")


def ramp(path: str, start: float | tuple[float, ...], after: float, until: float) -> Curriculum:
    return Curriculum(curricula.by_steps, path, start, {"after": after, "until": until})


def get_config(layout: Layout) -> Config:
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "algorithm.decay_steps": STEPS,
        "algorithm.smoothness_weight": 0.04,
        "algorithm.entropy_weight": 0.005,
        "algorithm.decay_entropy": True,
        "task.observations.averages": load_config("appo_go2_agile").task.observations["averages"],
        "task.action_smoothing": 0.45,
        "task.action_limit": 8.0,
        "task.gait_frequency": 1.7,
        "task.gait_quickening": 0.25,
        "task.commands.low": (-0.7, -0.4, -0.8),
        "task.commands.high": (2.4, 0.4, 0.8),
        "task.commands.slow_share": 0.45,
        "task.commands.standing_share": 0.2,
        "task.commands.zero_axis_share": 0.25,
        "task.commands.most_cornering": 1.0,
        "task.terminations.tipped.params.angle": 0.9,
        "task.terminations.sunk.params.share": 0.6,
        "task.randomisation": Randomisation(
            payload_share=(0.0, 0.2),
            action_delay=(0.0, 0.025),
            friction=(0.35, 1.1),
            gravity_bias=0.02,
            joint_pos_bias=0.02,
            push_speed=0.0,
        ),
        "task.events.kick": Event(
            events.kick, {"speed": 2.7, "least_share": 0.2}, every_seconds=3.0
        ),
        "task.rewards.track_speed.params.growth": 0.3,
        "task.rewards.track_speed_closely": Reward(
            rewards.track_speed, 2.5, {"width": 0.2, "growth": 0.1}
        ),
        "task.rewards.track_mean_turn.weight": 2.0,
        **{f"task.rewards.{name}.gate": "track_speed" for name in STYLE},
        "task.rewards.upright": Reward(rewards.upright, 1.5),
        "task.rewards.power": Reward(rewards.cost_of_transport, -0.008, gate="track_speed"),
        "task.curricula.kick": ramp("task.events.kick.params.speed", 0.7, 1.5e6, 9e6),
        "task.curricula.speed": ramp("task.commands.high", (1.0, 0.4, 0.8), 2e6, 7e6),
        "task.curricula.power": ramp("task.rewards.power.weight", 0.0, 2e6, 10e6),
    }
    return scale_recipe(load_config("appo_g1", changes), layout)
