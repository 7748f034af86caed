"""The Unitree Go2 trots, paces or bounds, at a commanded height, step rate and foot clearance."""

from jaxrl_loco import (
    CommandPart,
    Config,
    GaitParts,
    Layout,
    ObservationGroup,
    ObservationTerm,
    Reward,
    load_config,
    scale_recipe,
)
from jaxrl_loco.tasks import commands, observations, rewards

STEPS = 3_000_000
# Each foot's place in the cycle: front right, front left, rear right, rear left.
TROT = (0.0, 0.5, 0.5, 0.0)
PACE = (0.0, 0.5, 0.0, 0.5)
BOUND = (0.0, 0.0, 0.5, 0.5)
PARTS = {
    "body_height": CommandPart(commands.as_drawn, 0.22, 0.33, hold_seconds=5.0),  # m
    "step_rate": CommandPart(commands.as_drawn, 2.2, 3.4, hold_seconds=5.0),  # strides a second
    "foot_clearance": CommandPart(commands.as_drawn, 0.04, 0.12, hold_seconds=5.0),  # m
    "gait": CommandPart(
        commands.one_of,
        0.0,
        3.0,
        hold_seconds=5.0,
        params={"rows": (*TROT, *PACE, *BOUND), "size": 4},
    ),
}
TURNING = {
    x.__name__: ObservationTerm(x) for x in (observations.heading_rate, observations.command)
}


def get_config(layout: Layout) -> Config:
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "networks.symmetric": False,
        "networks.actor_sizes": (128, 64),
        "algorithm.soap": True,
        "algorithm.learning_rate": 1.5e-3,
        "algorithm.rollout_steps": 16,
        "algorithm.epochs": 3,
        "algorithm.gamma": 0.97,
        "task.command_parts": PARTS,
        "task.gait_parts": GaitParts(frequency="step_rate", offsets="gait", lift="foot_clearance"),
        "task.gait_assist": 12.0,  # robot.lift raises a foot by about a twelfth of a metre.
        "task.observations.sensors.terms.swing": ObservationTerm(observations.swing),
        "task.rewards.height_error": None,
        "task.rewards.foot_lift": None,
        "task.rewards.track_height": Reward(rewards.track_height, 2.0, {"part": "body_height"}),
        "task.rewards.track_clearance": Reward(
            rewards.track_clearance, 3.0, {"part": "foot_clearance"}
        ),
        # With no symmetry to keep it straight, a small yaw rate would add up to a wide bend.
        "task.rewards.track_mean_turn": Reward(
            rewards.track_mean_turn, 3.0, {"width": 0.05, "seconds": 0.6, "of_heading": True}
        ),
        "task.observations.turning": ObservationGroup(TURNING, smoothing=0.97),
        "task.rewards.gait_contacts.weight": 4.0,
        # A bound pitches the body.
        "task.rewards.tilt.weight": -2.0,
        "task.rewards.wobble.weight": -0.01,
        "task.rewards.pose_error.weight": -0.03,
        "task.rewards.splay": Reward(rewards.splay, -1.0),
    }
    for name in PARTS:
        seen = ObservationTerm(observations.command_part, params={"name": name})
        changes[f"task.observations.sensors.terms.{name}"] = seen
    return scale_recipe(load_config("appo_go2", changes), layout)
