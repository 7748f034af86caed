"""The Unitree G1 walks, runs and recovers from pushes with all 29 joints, and no scripted gait."""

from collections.abc import Callable
from typing import Any

import jax

from jaxrl_loco import (
    APPO,
    Commands,
    Config,
    Curriculum,
    Event,
    HeightScan,
    Joystick,
    Layout,
    Networks,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Randomisation,
    Reward,
    Termination,
    Terrain,
    g1,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import curricula, events, observations, rewards, terminations

STEPS = 90_000_000

# A softer waist resonates with the stride. The arms are held out, so that the hands clear the hips.
ROBOT = {
    "driven": (),
    "kp": {".*_ankle_pitch": 80, ".*_(shoulder_.*|elbow)": 50},
    "kd": {"waist_.*": 14, ".*_(shoulder_.*|elbow)": 3},
    "home": {"left_shoulder_roll": 0.35, "right_shoulder_roll": -0.35},
}
ACTION_SCALE: dict = {
    ".*": 0.4,
    "waist_.*": 0.03,
    ".*_shoulder_pitch": 0.3,
    ".*_(shoulder_roll|shoulder_yaw|elbow)": 0.1,
    ".*_wrist_.*": 0.05,
}
LEG_PITCHES = (".*_hip_pitch", ".*_knee", ".*_ankle_pitch")
LEG_ROLLS = (".*_hip_roll", ".*_ankle_roll")
ARMS = (".*_shoulder_(roll|yaw)", ".*_elbow", ".*_wrist_.*")

# The rest of the upper body moves little, so its readings would be mostly noise.
SEEN: dict = {"joints": (".*_hip_.*", ".*_knee", ".*_ankle_.*", ".*_shoulder_pitch")}
USUAL = Joystick().observations
STATE = {name: USUAL["sensors"].terms[name] for name in ("gyro", "gravity", "command", "clock")} | {
    "joint_offsets": ObservationTerm(observations.joint_offsets, "joints", SEEN),
    "joint_vel": ObservationTerm(observations.joint_vel, "joints", SEEN),
    "phase": ObservationTerm(observations.phase, "negated"),
    "swing": ObservationTerm(observations.swing, "feet"),
}
SENSORS = STATE | {
    "last_action": ObservationTerm(observations.last_action, "joints", SEEN),
    "balance": ObservationTerm(observations.balance, "balance"),
}
AVERAGED = {name: SENSORS[name] for name in ("gyro", "joint_offsets", "last_action", "command")}
AVERAGED["odometry"] = ObservationTerm(observations.leg_odometry, "vector")
ESTIMATED = {name: USUAL["privileged"].terms[name] for name in ("base_vel", "foot_contact")}
VELOCITY = {name: SENSORS[name] for name in ("gyro", "command")}
VELOCITY["base_vel"] = ESTIMATED["base_vel"]
PRIVILEGED = USUAL["privileged"].terms | {
    "foot_vel": ObservationTerm(observations.foot_vel),
    "ground_rise": ObservationTerm(observations.ground_rise, "feet"),
    "height_scan": ObservationTerm(observations.height_scan, "scan"),
}
OBSERVATIONS = {
    "sensors": ObservationGroup(SENSORS),
    "averages": ObservationGroup(AVERAGED, smoothing=0.93),
    "privileged": ObservationGroup(STATE | PRIVILEGED, privileged=True),
    "mean_velocity": ObservationGroup(VELOCITY, privileged=True, smoothing=0.96),
    "estimated": ObservationGroup(ESTIMATED, privileged=True),
}


def style(function: Callable[..., jax.Array], weight: float, **params: Any) -> Reward:
    """A reward that counts only while the robot is near its commanded speed."""
    return Reward(function, weight, params, gate="track_speed")


def level(function: Callable[..., jax.Array], weight: float, **params: Any) -> Reward:
    """A reward of style that counts in full only on level ground."""
    return Reward(function, weight, params, gate=("track_speed", "level_ground"))


def ramp(path: str, start: float | tuple[float, ...], after: float, until: float) -> Curriculum:
    return Curriculum(curricula.by_steps, path, start, {"after": after, "until": until})


REWARDS = {
    "track_speed": Reward(rewards.track_speed, 4.0, {"width": 0.55, "growth": 0.3}),
    "track_speed_closely": Reward(rewards.track_speed, 2.5, {"width": 0.2, "growth": 0.1}),
    "track_mean_speed": Reward(rewards.track_mean_speed, 4.0, {"width": 0.1, "seconds": 0.5}),
    "track_turn": Reward(rewards.track_turn, 2.0, {"width": 0.9}),
    "track_mean_turn": Reward(rewards.track_mean_turn, 3.5, {"width": 0.15, "seconds": 0.6}),
    "progress": Reward(rewards.progress, 3.0),
    "alive": Reward(rewards.alive, 3.0),
    "upright": Reward(rewards.upright, 1.5),
    "joint_limits": Reward(rewards.joint_limits, -20.0, {"soft": 0.85}),
    "self_collision": Reward(rewards.self_collision, -2.0),
    "waist_pose": Reward(rewards.pose_error, -20.0, {"joints": "waist_.*"}),
    "arm_pose": Reward(rewards.pose_error, -3.0, {"joints": ARMS}),
    "wobble": Reward(rewards.wobble, -0.03),
    "torque": Reward(rewards.torque, -2e-5),
    "stepping": Reward(rewards.gait_contacts, 0.5),
    "lifting": Reward(rewards.low_swing, -5.0, {"height": 0.08}),
    "level_ground": Reward(rewards.by_ground, 0.0, {"rough": 0.2}),
    "foot_lift": style(rewards.foot_lift, 2.5, height=0.08, width=0.06),
    "gait_contacts": style(rewards.gait_contacts, 3.0),
    "low_swing": style(rewards.low_swing, -15.0, height=0.07),
    "foot_slip": style(rewards.foot_slip, -0.3),
    "tilt": style(rewards.tilt, -25.0),
    "splay": style(rewards.pose_error, -4.0, joints=LEG_ROLLS),
    "toe_out": style(rewards.pose_error, -8.0, joints=".*_hip_yaw"),
    "arm_swing": style(rewards.arm_swing, -3.0, arms=".*_shoulder_pitch", legs=".*_hip_pitch"),
    "action_rate": style(rewards.action_rate, -0.06),
    "bounce": level(rewards.bounce, -1.0),
    "height_error": level(rewards.height_error, -30.0),
    "leg_pose": level(rewards.pose_error, -0.15, joints=LEG_PITCHES),
    "power": level(rewards.cost_of_transport, -0.028, exponent=2.0),
}

KICK: dict = {"speed": 2.8, "least_share": 0.3, "rough_scale": 0.1}
CURRICULA = {
    # With no scripted gait it would only ever stand, so at first stepping pays and stillness not.
    "stepping": ramp("task.rewards.stepping.weight", 6.0, 4e6, 9e6),
    "lifting": ramp("task.rewards.lifting.weight", -70.0, 4e6, 9e6),
    "mean_speed": ramp("task.rewards.track_mean_speed.weight", 0.5, 3e6, 6e6),
    "mean_turn": ramp("task.rewards.track_mean_turn.weight", 0.5, 3e6, 6e6),
    # It must learn to run before it is pushed hard, or it never dares to.
    "speed": ramp("task.commands.high", (1.0, 0.4, 1.0), 4e6, 13e6),
    "kick": ramp("task.events.kick.params.speed", 0.5, 13e6, 30e6),
    "power": ramp("task.rewards.power.weight", 0.0, 22e6, 50e6),
    "friction": ramp("task.randomisation.friction", (0.3, 1.1), 60e6, 70e6),
}


def get_config(layout: Layout, backend: str) -> Config:
    task = Joystick(
        action_scale=ACTION_SCALE,
        action_smoothing=0.35,
        action_limit=8.0,
        gait_frequency=1.4,
        gait_quickening=0.3,
        gait_assist=0.0,
        clock_stops=False,
        commands=Commands(
            low=(-1.2, -0.4, -1.0),
            high=(3.4, 0.4, 1.0),
            slow_share=0.55,
            standing_share=0.2,
            zero_axis_share=0.25,
            most_cornering=1.2,
            rough_speed=0.9,
        ),
        terrain=Terrain(("flat",) * 5 + ("kerbs",), levels=6, step_height=0.17),
        height_scan=HeightScan(ahead=(-0.2, 0.0, 0.2, 0.4), left=(-0.15, 0.15)),
        observations=OBSERVATIONS,
        rewards=REWARDS,
        terminations={
            "tipped": Termination(terminations.tipped, {"angle": 0.9}),
            "sunk": Termination(terminations.sunk, {"share": 0.6}),
        },
        events={"kick": Event(events.kick, KICK, every_seconds=4.5)},
        curricula=CURRICULA,
        randomisation=Randomisation(
            payload_share=(0.0, 0.12),
            action_delay=(0.0, 0.025),
            friction=(0.15, 1.1),
            gravity_bias=0.03,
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
            timestep=0.005,
            contacts="all",
            round_shapes=True,
            self_collision=True,
            friction_cone="pyramidal",
            warm_start=False,
            warp_contacts=64,
        ),
        networks=Networks(
            actor_sizes=(160, 96),
            actor_estimates="estimated",
            critic_inputs=("privileged", "mean_velocity"),
            critic_sizes=(192, 96),
            initial_std=0.38,
        ),
        algorithm=APPO(
            soap=True,
            learning_rate=2e-3,
            decay_to=0.05,
            rollout_steps=16,
            epochs=1,
            minibatches=4,
            advantage_knee=6.0,
            first_gamma=0.95,
            gamma=0.985,
            lam=0.9,
            entropy_weight=0.001,
            decay_entropy=True,
            smoothness_weight=0.057,
            bounds_weight=0.001,
            action_bound=0.5,
        ),
    )
    if backend == "mjx":  # It cannot have both kerbs and limbs that collide.
        flat = {"task.terrain": None, "task.commands.rough_speed": None}
        recipe = override(recipe, flat)
    return scale_recipe(recipe, layout)
