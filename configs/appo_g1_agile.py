"""The Unitree G1 jogs, creeps, stands and takes a kick, blind. The policy drives its legs."""

import numpy as np

from jaxrl_loco import (
    Config,
    Event,
    Layout,
    Randomisation,
    Reward,
    g1,
    load_config,
    scale_recipe,
)
from jaxrl_loco.tasks import events, rewards

STEPS = 20_000_000

STYLE = ("tilt", "bounce", "height_error", "pose_error", "splay", "action_rate", "foot_slip")


def get_config(layout: Layout) -> Config:
    quadruped = load_config("appo_go2_agile").robot_task()
    # Its arms are held out a little, so that its thighs clear its hands in a long step.
    robot = g1()
    is_shoulder = np.char.endswith(robot.joint_names, "shoulder_roll_joint")
    changes = {
        "layout": "cpu",
        "robot.home": np.where(is_shoulder, 0.45 * np.sign(robot.home), robot.home).tolist(),
        # Or it learns to recover by passing one leg through the other.
        "physics.self_collision": True,
        "total_steps": STEPS,
        "algorithm.decay_steps": STEPS,
        "algorithm.epochs": 3,
        "algorithm.minibatches": 4,
        "algorithm.learning_rate": 1.5e-3,
        "algorithm.smoothness_weight": 0.06,
        "algorithm.entropy_weight": 0.0035,
        "algorithm.decay_entropy": True,
        "task.observations.averages": quadruped.observations["averages"],
        "task.observations.averages.terms.odometry": None,
        "task.action_limit": 8.0,
        "task.gait_frequency": 1.45,
        "task.gait_quickening": 0.3,
        "task.commands.low": (-0.7, -0.4, -0.8),
        "task.commands.high": (2.4, 0.4, 0.8),
        "task.commands.slow_share": 0.45,
        "task.commands.standing_share": 0.15,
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
            events.kick, {"speed": 2.5, "least_share": 0.2}, every_seconds=4.0
        ),
        "task.rewards.track_speed.params.growth": 0.3,
        "task.rewards.track_speed_closely": Reward(
            rewards.track_speed, 2.5, {"width": 0.2, "growth": 0.1}
        ),
        "task.rewards.track_mean_speed": Reward(rewards.track_mean_speed, 2.5, {"width": 0.08}),
        "task.rewards.low_swing": Reward(rewards.low_swing, -10.0, gate="track_speed"),
        "task.rewards.joint_limits.params.soft": 0.87,
        **{f"task.rewards.{name}.gate": "track_speed" for name in STYLE},
        "task.rewards.self_collision": Reward(rewards.self_collision, -1.0),
        "task.rewards.upright": Reward(rewards.upright, 1.5),
        "task.rewards.power": Reward(rewards.cost_of_transport, -0.01, gate="track_speed"),
        # It must learn to run before it is kicked hard, or it never dares to.
        "task.curricula": quadruped.curricula,
        "task.curricula.kick.start": 0.7,
        "task.curricula.kick.params": {"after": 5e6, "until": 12e6},
        "task.curricula.speed.start": (1.0, 0.4, 0.8),
        "task.curricula.speed.params": {"after": 1.5e6, "until": 5e6},
        "task.curricula.power.params": {"after": 5e6, "until": 12e6},
    }
    return scale_recipe(load_config("appo_g1", changes), layout)
