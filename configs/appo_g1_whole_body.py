"""The Unitree G1 walks, runs and recovers from pushes with all 29 joints, and no scripted gait."""

from collections.abc import Callable

import jax

from jaxrl_loco import (
    APPO,
    Commands,
    Config,
    Curriculum,
    Event,
    Joystick,
    Layout,
    Networks,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Randomisation,
    Reward,
    Termination,
    g1,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import curricula, events, observations, rewards, terminations

STEPS = 30_000_000

ROBOT = {
    "driven": (),
    "kp": {".*_ankle_pitch": 80, "waist_.*": 200, ".*_(shoulder_.*|elbow)": 40},
    "kd": {"waist_.*": 5, ".*_(shoulder_.*|elbow)": 2},
    "home": {"left_shoulder_roll": 0.3, "right_shoulder_roll": -0.3},
}
ACTION_SCALE = {".*": 0.4, "waist_.*": 0.15, ".*_(shoulder_yaw|elbow)": 0.2, ".*_wrist_.*": 0.05}
LEG_PITCHES = (".*_hip_pitch", ".*_knee", ".*_ankle_pitch")
LEG_SPLAYS = (".*_hip_roll", ".*_hip_yaw", ".*_ankle_roll")
UPPER_BODY = ("waist_.*", ".*_shoulder_(roll|yaw)", ".*_elbow", ".*_wrist_.*")

USUAL = Joystick().observations
SENSORS = USUAL["sensors"].terms | {"phase": ObservationTerm(observations.phase, "negated")}
AVERAGED = {name: SENSORS[name] for name in ("gyro", "joint_offsets", "last_action", "command")}
AVERAGED["odometry"] = ObservationTerm(observations.leg_odometry, "vector")
ESTIMATED = {name: USUAL["privileged"].terms[name] for name in ("base_vel", "foot_contact")}
OBSERVATIONS = {
    "sensors": ObservationGroup(SENSORS | {"odometry": AVERAGED["odometry"]}),
    "averages": ObservationGroup(AVERAGED, smoothing=0.9),
    "privileged": USUAL["privileged"],
    "estimated": ObservationGroup(ESTIMATED, privileged=True),
}


def style(function: Callable[..., jax.Array], weight: float, **params: object) -> Reward:
    """A reward that counts only while the robot is near its commanded speed."""
    return Reward(function, weight, dict(params), gate="track_speed")


def ramp(path: str, start: float | tuple[float, ...], after: float, until: float) -> Curriculum:
    return Curriculum(curricula.by_steps, path, start, {"after": after, "until": until})


REWARDS = {
    "track_speed": Reward(rewards.track_speed, 4.0, {"width": 0.55, "growth": 0.3}),
    "track_speed_closely": Reward(rewards.track_speed, 2.5, {"width": 0.2, "growth": 0.1}),
    "track_mean_speed": Reward(rewards.track_mean_speed, 2.5, {"width": 0.08}),
    "track_turn": Reward(rewards.track_turn, 2.0, {"width": 0.8}),
    "track_mean_turn": Reward(rewards.track_mean_turn, 1.5, {"width": 0.15}),
    "alive": Reward(rewards.alive, 3.0),
    "upright": Reward(rewards.upright, 1.5),
    "joint_limits": Reward(rewards.joint_limits, -20.0, {"soft": 0.9}),
    "self_collision": Reward(rewards.self_collision, -1.0),
    "wobble": Reward(rewards.wobble, -0.03),
    "torque": Reward(rewards.torque, -2e-5),
    "foot_lift": style(rewards.foot_lift, 2.5, height=0.1, width=0.05),
    "gait_contacts": style(rewards.gait_contacts, 3.0),
    "low_swing": style(rewards.low_swing, -15.0, height=0.1),
    "foot_slip": style(rewards.foot_slip, -0.3),
    "tilt": style(rewards.tilt, -5.0),
    "bounce": style(rewards.bounce, -1.0),
    "height_error": style(rewards.height_error, -30.0),
    "leg_pose": style(rewards.pose_error, -0.15, joints=LEG_PITCHES),
    "splay": style(rewards.pose_error, -4.0, joints=LEG_SPLAYS),
    "upper_pose": style(rewards.pose_error, -3.0, joints=UPPER_BODY),
    "arm_swing": style(rewards.arm_swing, -3.0, arms=".*_shoulder_pitch", legs=".*_hip_pitch"),
    "action_rate": style(rewards.action_rate, -0.05),
    "power": style(rewards.cost_of_transport, -0.01),
}


def get_config(layout: Layout) -> Config:
    task = Joystick(
        action_scale=ACTION_SCALE,
        action_smoothing=0.35,
        action_limit=8.0,
        gait_frequency=1.2,
        gait_quickening=0.3,
        gait_assist=0.0,
        clock_stops=False,
        commands=Commands(
            low=(-0.7, -0.4, -0.8),
            high=(3.3, 0.4, 0.8),
            slow_share=0.55,
            standing_share=0.15,
            zero_axis_share=0.25,
            most_cornering=1.0,
        ),
        observations=OBSERVATIONS,
        rewards=REWARDS,
        terminations={
            "tipped": Termination(terminations.tipped, {"angle": 0.9}),
            "sunk": Termination(terminations.sunk, {"share": 0.6}),
        },
        events={"kick": Event(events.kick, {"speed": 2.7, "least_share": 0.2}, every_seconds=4.0)},
        # It must learn to run before it is pushed hard, or it never dares to.
        curricula={
            "speed": ramp("task.commands.high", (1.0, 0.4, 0.8), 3e6, 9e6),
            "kick": ramp("task.events.kick.params.speed", 0.7, 7e6, 16e6),
            "power": ramp("task.rewards.power.weight", 0.0, 7e6, 16e6),
        },
        randomisation=Randomisation(
            payload_share=(0.0, 0.2),
            action_delay=(0.0, 0.025),
            friction=(0.35, 1.1),
            gravity_bias=0.02,
            joint_pos_bias=0.02,
            push_speed=0.0,
        ),
    )
    recipe = Config(
        robot=override(g1(), ROBOT),
        task=task,
        total_steps=STEPS,
        num_envs=512,
        physics=Physics(
            timestep=0.005, friction_cone="pyramidal", warm_start=False, self_collision=True
        ),
        networks=Networks(
            actor_sizes=(128, 64),
            actor_estimates="estimated",
            critic_inputs=("sensors", "privileged"),
        ),
        algorithm=APPO(
            soap=True,
            learning_rate=2.4e-3,
            decay_to=0.05,
            rollout_steps=16,
            epochs=1,
            minibatches=8,
            advantage_knee=6.0,
            first_gamma=0.95,
            gamma=0.985,
            lam=0.9,
            entropy_weight=0.003,
            decay_entropy=True,
            smoothness_weight=0.05,
        ),
    )
    return scale_recipe(recipe, layout)
