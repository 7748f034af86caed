"""One Unitree G1 controller follows any motion. Name a folder: --config.task.clip.file=FOLDER."""

from jaxrl_loco import (
    APPO,
    Clip,
    Config,
    Layout,
    ObservationGroup,
    ObservationTerm,
    Reward,
    Termination,
    load_config,
    scale_recipe,
)
from jaxrl_loco.tasks import observations, rewards, terminations

STEPS = 64_000_000
REFERENCE_TIMES = (-0.04, 0.0, 0.04, 0.16, 0.4)  # s
LEGS = (".*_hip_.*", ".*_knee", ".*_ankle_.*")


def get_config(layout: Layout) -> Config:
    clip = {
        "frames": ObservationTerm(observations.reference_frames, params={"joints": LEGS}),
        "joints": ObservationTerm(observations.joint_offsets),
        "balance": ObservationTerm(observations.balance),
        "turn": ObservationTerm(observations.turn_error),
    }
    algorithm = APPO(
        soap=True,
        learning_rate=1.2e-3,
        decay_to=0.05,
        entropy_weight=0.0015,
        decay_entropy=True,
        advantage_knee=8.0,
        first_gamma=0.95,
        gamma=0.98,
        lam=0.92,
        rollout_steps=16,
        epochs=2,
    )
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "algorithm": algorithm,
        "networks.actor_sizes": (256, 128),
        "networks.critic_sizes": (256, 64),
        "networks.initial_std": 0.33,
        "task.clip": Clip(""),
        "task.reference_times": REFERENCE_TIMES,
        "task.hold_seconds": 0.0,
        "task.observations.sensors.history": 1,
        "task.observations.clip": ObservationGroup(clip),
        # It has no position or heading of its own, so it answers only for its speeds.
        "task.observations.privileged.terms.drift": None,
        "task.terminations.drifted_from_clip": None,
        # A robot that may skip a step that is too hard for it learns to stay up.
        "task.terminations.limb_from_clip": None,
        "task.terminations.height_from_clip": Termination(terminations.height_from_clip),
        "task.terminations.tipped_from_clip.params.angle": 0.7,
        "task.rewards.match_base_pos": None,
        "task.rewards.match_heading": None,
        "task.rewards.match_base_vel.weight": 4.0,
        "task.rewards.match_body_pos.weight": 2.0,
        "task.rewards.match_foot_lift.weight": 5.0,
        "task.rewards.match_turn": Reward(rewards.match_turn, 4.0, {"width": 0.35}),
        "task.rewards.match_tilt": Reward(rewards.match_tilt, 2.0),
        "task.randomisation.payload_share": (0.0, 0.1),
        "task.randomisation.friction": (0.5, 1.1),
        "task.randomisation.push_speed": 0.4,
        "task.randomisation.push_seconds": 3.0,
        "task.randomisation.gravity_bias": 0.02,
        "task.randomisation.joint_pos_bias": 0.02,
        "task.retry_share": 0.15,
    }
    return scale_recipe(load_config("ppo_g1_tracking", changes), layout)
