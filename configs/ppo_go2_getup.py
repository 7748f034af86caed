"""The Unitree Go2 gets up from any fall, gently, and stands."""

from jaxrl_loco import (
    PPO,
    Config,
    Curriculum,
    Layout,
    Metric,
    Networks,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Randomisation,
    Reset,
    Reward,
    RobotTask,
    go2,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import curricula, metrics, observations, resets, rewards

STEPS = 6_000_000

SENSORS = {
    "gyro": ObservationTerm(observations.gyro, "rotation"),
    "gravity": ObservationTerm(observations.gravity, "vector"),
    "joint_offsets": ObservationTerm(observations.joint_offsets, "joints"),
    "joint_vel": ObservationTerm(observations.joint_vel, "joints"),
    "last_action": ObservationTerm(observations.last_action, "joints"),
}
PRIVILEGED = {
    "base_vel": ObservationTerm(observations.base_vel),
    "base_height": ObservationTerm(observations.base_height),
    "foot_contact": ObservationTerm(observations.foot_contact),
    "foot_height": ObservationTerm(observations.foot_height),
}
REWARDS = {
    "righted": Reward(rewards.righted, 4.0),
    "upright": Reward(rewards.upright, 1.0, {"width": 0.5}),
    # Height and pose count only once it is the right way up.
    "risen": Reward(rewards.risen, 8.0, gate="upright"),
    "posture": Reward(rewards.posture, 3.0, {"moving": 0.4}, gate="upright"),
    # That is flat far from home, where a robot can settle with a leg folded the wrong way.
    "pose_error": Reward(rewards.pose_error, -0.15, gate="upright"),
    "standing": Reward(metrics.standing, 3.0),
    "action_rate": Reward(rewards.action_rate, -0.2),
    "torque": Reward(rewards.torque, -3e-4),
    # Without these two it throws itself over, in half a second.
    "joint_speed": Reward(rewards.joint_speed, -0.02),
    "wobble": Reward(rewards.wobble, -0.4),
    "joint_limits": Reward(rewards.joint_limits, -1.0, {"soft": 0.95}),
}
EARLY = {"until": STEPS / 2}
CURRICULA = {
    # Robots that start on their feet show what standing is worth. Without them it lies level.
    "drops": Curriculum(curricula.by_steps, "task.resets.fallen.params.share", 0.5, dict(EARLY)),
    "speed": Curriculum(curricula.by_steps, "task.rewards.joint_speed.weight", 0.0, dict(EARLY)),
    "wobble": Curriculum(curricula.by_steps, "task.rewards.wobble.weight", 0.0, dict(EARLY)),
}


def get_config(layout: Layout) -> Config:
    task = RobotTask(
        control_dt=0.02,
        episode_seconds=5.0,
        action_scale=1.5,
        # Smoothing keeps the motors gentle, and makes exploration sweep rather than shiver.
        action_smoothing=0.9,
        observations={
            "sensors": ObservationGroup(SENSORS),
            "privileged": ObservationGroup(PRIVILEGED, privileged=True),
        },
        rewards=REWARDS,
        nonnegative_reward=False,
        resets={"fallen": Reset(resets.fallen)},
        metrics={"standing": Metric(metrics.standing, is_goal=True)},
        curricula=CURRICULA,
        randomisation=Randomisation(push_speed=0.0, joint_friction_scale=(0.5, 4.0)),
    )
    recipe = Config(
        robot=override(go2(), {"kp": 25.0, "kd": 1.0}),
        task=task,
        total_steps=STEPS,
        physics=Physics(
            contacts="all", self_collision=True, friction_cone="pyramidal", warp_contacts=64
        ),
        networks=Networks(actor_sizes=(128, 64), initial_std=1.0),
        algorithm=PPO(
            soap=True,
            learning_rate=1.5e-3,
            gamma=0.99,
            lam=0.92,
            rollout_steps=24,
            epochs=2,
        ),
    )
    return scale_recipe(recipe, layout)
