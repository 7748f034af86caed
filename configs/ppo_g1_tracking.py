"""The Unitree G1 follows a clip, by PPO. Name your own with --config.task.clip.file=FILE."""

from typing import Any

import numpy as np

from jaxrl_loco import (
    PPO,
    Config,
    Layout,
    Networks,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Reward,
    Tracking,
    g1,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import observations, rewards

STEPS = 8_000_000  # for the built-in clip
STEPS_A_SECOND = 1_600_000  # of a clip from a file
FEWEST_STEPS = 3_500_000
MOST_STEPS = 18_000_000

# The legs and the waist keep the balance. The arms need only play the clip.
STEERED = g1().joint_names[:15]
# A recovery step needs wide swings of the hips and knees.
# The waist is so stiff that exploring at their scale would shake the robot over.
LEG_SCALES = (0.9, 0.7, 0.5, 1.1, 0.5, 0.4)
ACTION_SCALES = 2 * LEG_SCALES + 3 * (0.15,) + 14 * (0.4,)
USUAL = Tracking().observations
SENSORS = USUAL["sensors"].terms
AVERAGED = {name: SENSORS[name] for name in ("gyro", "gravity", "last_action")}
CLIP = {name: SENSORS[name] for name in ("clip_now", "clip_upcoming")}
ERRORS = {
    "joint_errors": ObservationTerm(observations.joint_errors, params={"joints": STEERED}),
    "joint_vel_errors": ObservationTerm(observations.joint_vel_errors, params={"joints": STEERED}),
}
ESTIMATES = {
    "balance": ObservationTerm(observations.balance),
    "heading": ObservationTerm(observations.heading_drift),
    "place": ObservationTerm(observations.odometry_drift),
}
OBSERVATIONS = {
    "sensors": ObservationGroup(AVERAGED | ERRORS, history=2),
    "averages": ObservationGroup(AVERAGED, smoothing=0.97),
    "clip": ObservationGroup(CLIP | ESTIMATES),
    "privileged": USUAL["privileged"],
}
STRESSES = {
    "task.randomisation.payload_share": (0.0, 0.2),
    "task.randomisation.friction": (0.3, 1.1),
    "task.randomisation.action_delay": (0.0, 0.03),
    "task.randomisation.push_speed": 0.6,
    "task.randomisation.push_seconds": 1.2,
    # A shove forces it off the clip. It must then be free to step, and keen to stay up.
    "task.rewards.match_foot_height.gate": "match_base_vel",
    "task.rewards.match_joint_pos.gate": "match_base_vel",
    "task.rewards.alive": Reward(rewards.alive, 5.0),
    # Keeping both feet down is safest, so each of the clip's steps must be worth its risk.
    "task.rewards.match_foot_lift": Reward(rewards.match_foot_lift, 13.0, gate="match_base_vel"),
    "task.rewards.match_joint_pos.weight": 1.8,
    "task.rewards.match_joint_vel.weight": 0.2,
    "task.rewards.match_body_pos.weight": 0.8,
    "task.rewards.match_body_quat.weight": 0.5,
    "task.rewards.match_body_vel.weight": 0.2,
    # Odometry misses a foot that slides, so it must also stop quickly, or it drifts away.
    "task.rewards.match_base_vel.weight": 2.5,
    "task.rewards.match_base_vel.params.width": 0.35,
    "task.rewards.match_base_pos": Reward(rewards.match_base_pos, 3.0, params={"width": 0.45}),
    "task.rewards.match_heading": Reward(rewards.match_heading, 1.0),
    "task.retry_share": 0.3,
    "task.action_smoothing": 0.5,
}


def get_config(layout: Layout, overrides: dict[str, Any]) -> Config:
    # Stiffer ankles than a walker's nearly hold the robot up by themselves.
    ankles = {"kp": {".*_ankle_pitch": 100}, "kd": {".*_ankle_pitch": 4}}
    robot = override(g1(), {"driven": ()} | ankles)
    task = Tracking(
        steered=STEERED,
        action_scale=ACTION_SCALES,
        hold_seconds=1.5,
        observations=OBSERVATIONS,
    )
    recipe = Config(
        robot=robot,
        task=task,
        num_envs=512,
        physics=Physics(timestep=0.02 / 3, friction_cone="pyramidal", warm_start=False),
        networks=Networks(actor_sizes=(128, 64), initial_std=0.5),
        algorithm=PPO(
            soap=True,
            learning_rate=1.8e-3,
            decay_to=0.1,
            entropy_weight=0.007,  # With less, some joints stop exploring, and learning stalls.
            decay_entropy=True,
            advantage_knee=10.0,
            first_gamma=0.95,
            gamma=0.985,
            lam=0.94,
            rollout_steps=24,
            epochs=2,
            minibatches=4,
        ),
    )
    recipe = override(recipe, STRESSES)
    chosen = {path: x for path, x in overrides.items() if path.startswith(("robot", "task"))}
    return scale_recipe(override(recipe, _sized_to_clips(override(recipe, chosen))), layout)


def _sized_to_clips(asked: Config) -> dict[str, Any]:
    task = asked.task.resolved(asked.robot)
    assert isinstance(task, Tracking)
    if not (task.clip.file or task.more_clips):
        return {"total_steps": STEPS}
    wanted = round(STEPS_A_SECOND * sum(task.clip_seconds()), -5)
    steps = int(np.clip(wanted, FEWEST_STEPS, MOST_STEPS))
    # The clips go back too, so that each file is read only once.
    clips = {"task.clip": task.clip, "task.more_clips": task.more_clips}
    return {"total_steps": steps} | clips
