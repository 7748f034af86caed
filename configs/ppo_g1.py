"""The Unitree G1 follows a joystick on flat ground, by PPO. The policy drives its legs."""

import numpy as np

from jaxrl_loco import (
    Config,
    Layout,
    ObservationTerm,
    Physics,
    Reward,
    g1,
    load_config,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import observations, rewards

STEPS = 10_000_000


def get_config(layout: Layout) -> Config:
    robot = g1()
    # It balances by its ankles when it stands, so they are stiffer.
    is_ankle = np.char.endswith(robot.joint_names, "ankle_pitch_joint")
    changes = {
        "layout": "cpu",
        "robot": override(robot, {"kp": np.where(is_ankle, 80, robot.kp).tolist()}),
        "task.action_scale": 0.4,
        "task.action_smoothing": 0.35,
        "total_steps": STEPS,
        "num_envs": 512,
        "networks.actor_sizes": (128, 64),
        "algorithm.learning_rate": 3e-3,
        "algorithm.rollout_steps": 16,
        "algorithm.epochs": 1,
        "algorithm.minibatches": 8,
        "algorithm.advantage_knee": 6.0,
        "algorithm.first_gamma": 0.95,
        "algorithm.decay_steps": STEPS,
        "algorithm.decay_to": 0.05,
        "algorithm.gamma": 0.985,
        "algorithm.lam": 0.9,
        "algorithm.entropy_weight": 0.004,
        # On a 10 ms step a biped learns tricks that finer physics does not allow.
        "physics": Physics(timestep=0.005, friction_cone="pyramidal", warm_start=False),
        "task.commands.low": (-0.5, -0.35, -0.5),
        "task.commands.high": (0.9, 0.35, 0.5),
        # A symmetric policy needs a running clock, to choose a foot to step with when shoved.
        "task.clock_stops": False,
        "task.observations.sensors.terms.phase": ObservationTerm(observations.phase, "negated"),
        "task.commands.standing_share": 0.3,
        "task.limit_targets": True,
        "task.gait_frequency": 1.8,
        # Pushes are what topple it, so it gets plenty, and a second frame to notice them by.
        "task.randomisation.push_speed": 0.7,
        "task.randomisation.push_seconds": 2.5,
        "task.observations.sensors.history": 2,
        "task.terminations.tipped.params.angle": 0.7,
        "task.terminations.sunk.params.share": 0.7,
        # Standing is safer than stepping, so a biped must be rewarded well to step.
        "task.rewards.gait_contacts.weight": 3.0,
        "task.rewards.foot_lift.weight": 2.5,
        "task.rewards.low_swing": Reward(rewards.low_swing, -20.0, gate="track_speed"),
        # Gated, they leave it free to step out of turn after a shove.
        "task.rewards.gait_contacts.gate": "track_speed",
        "task.rewards.foot_lift.gate": "track_speed",
        "task.rewards.alive": Reward(rewards.alive, 3.0),
        "task.rewards.track_turn.params.width": 0.8,
        "task.rewards.track_mean_turn": Reward(rewards.track_mean_turn, 1.5, {"width": 0.15}),
        "task.rewards.track_speed": Reward(rewards.track_speed, 4.0, {"width": 0.55}),
        "task.rewards.track_speed_closely": Reward(rewards.track_speed, 1.5, {"width": 0.25}),
        "task.rewards.action_rate.weight": -0.08,
        "task.rewards.torque.weight": -2e-5,
        "task.rewards.pose_error.weight": -0.3,
        "task.rewards.splay": Reward(rewards.splay, -4.0),
        "task.rewards.joint_limits": Reward(rewards.joint_limits, -20.0, {"soft": 0.8}),
    }
    return scale_recipe(load_config("ppo_go1", changes), layout)
