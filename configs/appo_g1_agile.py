"""The Unitree G1 jogs, creeps, stands and recovers from pushes, blind, with its legs alone."""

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

# Stiffer ankles to stand on, and arms held out so that the thighs clear the hands in a long step.
ROBOT = {
    "kp": {".*_ankle_pitch": 80},
    "home": {"left_shoulder_roll": 0.45, "right_shoulder_roll": -0.45},
}

USUAL = Joystick().observations
SENSORS = USUAL["sensors"].terms | {"phase": ObservationTerm(observations.phase, "negated")}
AVERAGED = {name: SENSORS[name] for name in ("gyro", "joint_offsets", "last_action", "command")}
AVERAGED["stance_joint_vel"] = ObservationTerm(observations.stance_joint_vel, "joints")
OBSERVATIONS = {
    "sensors": ObservationGroup(SENSORS, history=2),
    "privileged": USUAL["privileged"],
    "averages": ObservationGroup(AVERAGED, smoothing=0.93),
}


def style(function: Callable[..., jax.Array], weight: float) -> Reward:
    """A reward that counts only while the robot is near its commanded speed."""
    return Reward(function, weight, gate="track_speed")


REWARDS = {
    "track_speed": Reward(rewards.track_speed, 4.0, {"width": 0.55, "growth": 0.3}),
    "track_speed_closely": Reward(rewards.track_speed, 2.5, {"width": 0.2, "growth": 0.1}),
    "track_mean_speed": Reward(rewards.track_mean_speed, 2.5, {"width": 0.08}),
    "track_turn": Reward(rewards.track_turn, 2.0, {"width": 0.8}),
    "track_mean_turn": Reward(rewards.track_mean_turn, 1.5, {"width": 0.15}),
    "alive": Reward(rewards.alive, 3.0),
    "upright": Reward(rewards.upright, 1.5),
    "joint_limits": Reward(rewards.joint_limits, -20.0, {"soft": 0.87}),
    "self_collision": Reward(rewards.self_collision, -1.0),
    "wobble": Reward(rewards.wobble, -0.03),
    "torque": Reward(rewards.torque, -2e-5),
    "foot_lift": style(rewards.foot_lift, 2.5),
    "gait_contacts": style(rewards.gait_contacts, 3.0),
    "low_swing": style(rewards.low_swing, -10.0),
    "foot_slip": style(rewards.foot_slip, -0.3),
    "tilt": style(rewards.tilt, -5.0),
    "bounce": style(rewards.bounce, -1.0),
    "height_error": style(rewards.height_error, -30.0),
    "pose_error": style(rewards.pose_error, -0.3),
    "splay": style(rewards.splay, -4.0),
    "action_rate": style(rewards.action_rate, -0.08),
    "power": style(rewards.cost_of_transport, -0.01),
}

# It must learn to run before it is pushed hard, or it never dares to.
EARLY = {"after": 1.5e6, "until": 5e6}
LATE = {"after": 5e6, "until": 12e6}
CURRICULA = {
    "speed": Curriculum(curricula.by_steps, "task.commands.high", (1.0, 0.4, 0.8), dict(EARLY)),
    "kick": Curriculum(curricula.by_steps, "task.events.kick.params.speed", 0.7, dict(LATE)),
    "power": Curriculum(curricula.by_steps, "task.rewards.power.weight", 0.0, dict(LATE)),
}


def get_config(layout: Layout) -> Config:
    task = Joystick(
        action_scale=0.4,
        action_smoothing=0.35,
        action_limit=8.0,
        gait_frequency=1.45,
        gait_quickening=0.3,
        clock_stops=False,
        commands=Commands(
            low=(-0.7, -0.4, -0.8),
            high=(2.4, 0.4, 0.8),
            slow_share=0.45,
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
        events={"kick": Event(events.kick, {"speed": 2.5, "least_share": 0.2}, every_seconds=4.0)},
        curricula=CURRICULA,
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
        total_steps=20_000_000,
        num_envs=512,
        # Without self-collision it learns to recover by passing one leg through the other.
        physics=Physics(
            timestep=0.005, friction_cone="pyramidal", warm_start=False, self_collision=True
        ),
        networks=Networks(actor_sizes=(128, 64)),
        algorithm=APPO(
            soap=True,
            learning_rate=1.5e-3,
            decay_to=0.05,
            rollout_steps=16,
            epochs=3,
            minibatches=4,
            advantage_knee=6.0,
            first_gamma=0.95,
            gamma=0.985,
            lam=0.9,
            entropy_weight=0.0035,
            decay_entropy=True,
            smoothness_weight=0.06,
        ),
    )
    return scale_recipe(recipe, layout)
