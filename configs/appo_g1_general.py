"""One Unitree G1 controller follows any motion. Name a folder: --config.task.clip.file=FOLDER."""

from jaxrl_loco import (
    APPO,
    Clip,
    Config,
    Layout,
    Networks,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Randomisation,
    Reward,
    Termination,
    Tracking,
    g1,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import observations, rewards, terminations

STEPS = 44_000_000

# Soft legs give way where a retargeted pose does not fit the floor.
ROBOT = {
    "driven": (),
    "kp": {".*_ankle_.*": 30, ".*_hip_(pitch|yaw)": 60, ".*_knee": 100, "waist_.*": 200},
    "kd": {".*_ankle_.*": 1.8, "waist_.*": 7},
}
# The legs and the waist keep the balance. The arms need only play the reference.
STEERED = g1().joint_names[:15]
ACTION_SCALE = 2 * (0.9, 0.7, 0.5, 1.1, 0.5, 0.4) + 3 * (0.2,) + 14 * (0.4,)
BODIES = (".*_knee", ".*_ankle_roll", "torso", ".*_shoulder_roll", ".*_wrist_yaw")

AVERAGED = {
    "gyro": ObservationTerm(observations.gyro, "rotation"),
    "gravity": ObservationTerm(observations.gravity, "vector"),
    "last_action": ObservationTerm(observations.last_action, "actions"),
}
SENSORS = AVERAGED | {
    "joint_offsets": ObservationTerm(observations.joint_offsets, "joints"),
    "errors": ObservationTerm(observations.joint_errors, "joints", {"joints": STEERED}),
    "vel_errors": ObservationTerm(observations.joint_vel_errors, "joints", {"joints": STEERED}),
    "balance": ObservationTerm(observations.balance, "balance"),
    "turn": ObservationTerm(observations.turn_error, "negated"),
}
REFERENCE = {
    "frames": ObservationTerm(observations.reference_frames, "frames"),
    "joints": ObservationTerm(observations.reference_joints, "joints", {"joints": STEERED}),
}
PRIVILEGED = {
    "base_vel": ObservationTerm(observations.base_vel),
    "base_height": ObservationTerm(observations.base_height),
    "body_errors": ObservationTerm(observations.body_errors),
    "foot_contact": ObservationTerm(observations.foot_contact),
    "foot_height": ObservationTerm(observations.foot_height),
    "foot_vel": ObservationTerm(observations.foot_vel),
    "friction": ObservationTerm(observations.friction),
}
OBSERVATIONS = {
    "sensors": ObservationGroup(SENSORS),
    "averages": ObservationGroup(AVERAGED, smoothing=0.97),
    "reference": ObservationGroup(REFERENCE),
    # The critic reads the sensors without their noise, which would go into every advantage.
    "privileged": ObservationGroup(SENSORS | PRIVILEGED, privileged=True),
}

# It has no position or heading of its own, so it answers only for its speeds.
REWARDS = {
    "alive": Reward(rewards.alive, 5.0),
    "match_base_vel": Reward(rewards.match_base_vel, 3.0, {"width": 0.35}),
    "match_turn": Reward(rewards.match_turn, 4.5, {"width": 0.35}),
    "match_tilt": Reward(rewards.match_tilt, 2.0),
    "match_gyro": Reward(rewards.match_gyro, 0.5),
    "match_body_pos": Reward(rewards.match_body_pos, 6.0),
    "match_body_quat": Reward(rewards.match_body_quat, 1.0),
    # A robot that is off balance must be free to step.
    "match_joint_pos": Reward(rewards.match_joint_pos, 2.5, gate="match_base_vel"),
    "match_foot_height": Reward(rewards.match_foot_height, 1.5, gate="match_base_vel"),
    "match_foot_lift": Reward(rewards.match_foot_lift, 5.0, gate="match_base_vel"),
    "foot_slip": Reward(rewards.foot_slip, -0.2),
    "action_rate": Reward(rewards.action_rate, -0.02),
}


def get_config(layout: Layout) -> Config:
    task = Tracking(
        clip=Clip("", upright_only=True),
        reference_times=(-0.04, 0.0, 0.04, 0.16, 0.4),
        steered=STEERED,
        bodies=BODIES,
        action_scale=ACTION_SCALE,
        action_smoothing=0.2,
        retry_share=0.15,
        observations=OBSERVATIONS,
        rewards=REWARDS,
        # No limb ends an episode, so a robot that skips a step that is too hard learns to stay up.
        terminations={
            "height_from_clip": Termination(terminations.height_from_clip),
            "tipped_from_clip": Termination(terminations.tipped_from_clip, {"angle": 0.7}),
        },
        randomisation=Randomisation(
            payload_share=(0.0, 0.1),
            centre_of_mass_shift=0.01,
            joint_friction_scale=(0.0, 0.0),
            friction=(0.5, 1.1),
            gain_scale=(0.9, 1.1),
            gravity_bias=0.02,
            joint_pos_bias=0.02,
            push_speed=0.3,
            push_seconds=3.0,
        ),
    )
    recipe = Config(
        robot=override(g1(), ROBOT),
        task=task,
        total_steps=STEPS,
        num_envs=1024,
        physics=Physics(
            timestep=0.02 / 3,
            contacts="all",
            round_shapes=True,
            self_collision=True,
            friction_cone="pyramidal",
            warm_start=False,
        ),
        networks=Networks(
            actor_sizes=(256, 128),
            critic_sizes=(256, 128),
            critic_inputs=("reference", "privileged"),
            initial_std=0.33,
        ),
        algorithm=APPO(
            soap=True,
            learning_rate=1.4e-3,
            decay_to=0.05,
            entropy_weight=0.0015,
            decay_entropy=True,
            advantage_knee=8.0,
            first_gamma=0.97,
            gamma=0.98,
            gamma_steps=15_000_000,
            lam=0.7,  # Returns vary so much between motions that the critic is the better guide.
            rollout_steps=16,
            epochs=1,
        ),
    )
    return scale_recipe(recipe, layout)
