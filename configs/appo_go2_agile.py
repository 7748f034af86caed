"""The Unitree Go2 runs, climbs kerbs and recovers from pushes, blind. See docs/recipes.md."""

from collections.abc import Callable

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
    go2,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import curricula, events, observations, rewards, terminations

STEPS = 52_000_000
HOME = (-0.1, 0.8, -1.55, 0.1, 0.8, -1.55, -0.1, 0.87, -1.55, 0.1, 0.87, -1.55)

USUAL = Joystick().observations
SENSORS = USUAL["sensors"].terms | {"phase": ObservationTerm(observations.phase, "negated")}
AVERAGED = {name: SENSORS[name] for name in ("gyro", "joint_offsets", "last_action", "command")}
AVERAGED["stance_joint_vel"] = ObservationTerm(observations.stance_joint_vel, "joints")
AVERAGED["odometry"] = ObservationTerm(observations.leg_odometry, "vector")
TRENDS = {name: AVERAGED[name] for name in ("odometry", "gyro", "command")}
TRENDS["gravity"] = SENSORS["gravity"]
VELOCITY = {
    "base_vel": ObservationTerm(observations.base_vel),
    "gyro": ObservationTerm(observations.gyro),
    "command": ObservationTerm(observations.command),
}
RISE = {"ground_rise": ObservationTerm(observations.ground_rise, "feet")}
PRIVILEGED = USUAL["privileged"].terms | RISE
ESTIMATED = {x: PRIVILEGED[x] for x in ("base_vel", "base_height", "foot_contact", "ground_rise")}
SCAN = {"height_scan": ObservationTerm(observations.height_scan, "scan")}
OBSERVATIONS = {
    "sensors": ObservationGroup(SENSORS, history=2),
    "averages": ObservationGroup(AVERAGED, smoothing=0.93),
    # A slow average of the speed's error makes up for a crooked IMU, as an integral term would.
    "trends": ObservationGroup(TRENDS, smoothing=0.98),
    "privileged": ObservationGroup(SENSORS | PRIVILEGED | SCAN, privileged=True),
    "mean_velocity": ObservationGroup(VELOCITY, privileged=True, smoothing=0.93),
    "estimated": ObservationGroup(ESTIMATED, privileged=True),
}

# Half of the robots have an open floor, to run and be kicked on.
TERRAIN = Terrain(
    ("flat",) * 5 + ("kerbs",) * 3 + ("staircase", "ramps"), levels=8, step_height=0.26, slope=0.4
)


def style(function: Callable[..., jax.Array], weight: float, **params: float) -> Reward:
    """A reward that counts only near the commanded speed, and in full only on level ground."""
    return Reward(function, weight, dict(params), gate=("track_speed", "level_ground"))


def ramp(path: str, start: float | tuple[float, ...], after: float, until: float) -> Curriculum:
    return Curriculum(curricula.by_steps, path, start, {"after": after, "until": until})


REWARDS = {
    "track_speed": Reward(rewards.track_speed, 3.7, {"width": 0.6, "growth": 0.18}),
    "track_speed_closely": Reward(rewards.track_speed, 2.0, {"width": 0.2, "growth": 0.08}),
    "track_mean_speed": Reward(rewards.track_mean_speed, 6.5, {"width": 0.1}),
    "track_turn": Reward(rewards.track_turn, 1.2, {"width": 0.6}),
    "track_mean_turn": Reward(rewards.track_mean_turn, 3.5, {"width": 0.1}),
    "progress": Reward(rewards.progress, 5.0, {"overshoot": 1.8}),
    "upright": Reward(rewards.upright, 2.0, {"width": 1.0}),
    "alive": Reward(rewards.alive, 1.0),
    "joint_limits": Reward(rewards.joint_limits, -10.0, {"soft": 0.9}),
    "self_collision": Reward(rewards.self_collision, -1.0),
    # It asks for clearance over any step beside a foot, which teaches a reflex to a stubbed toe.
    "low_swing": Reward(rewards.low_swing, -6.0, {"height": 0.05}),
    "level_ground": Reward(rewards.by_ground, 0.0, {"rough": 0.1}),
    "foot_lift": style(rewards.foot_lift, 2.5, height=0.06, width=0.05),
    "gait_contacts": style(rewards.gait_contacts, 1.0),
    "foot_slip": style(rewards.foot_slip, -0.03),
    "tilt": style(rewards.tilt, -35.0),
    "bounce": style(rewards.bounce, -1.0),
    "wobble": style(rewards.wobble, -0.015),
    "height_error": style(rewards.height_error, -80.0),
    "splay": style(rewards.splay, -0.5),
    "pose_error": style(rewards.pose_error, -0.1),
    "action_rate": style(rewards.action_rate, -0.05),
    "power": style(rewards.cost_of_transport, -0.05, exponent=3.0),
    "torque": style(rewards.torque, -1e-4),
}

RANDOMISATION = Randomisation(
    mass_scale=(0.8, 1.1),
    payload_share=(0.0, 0.14),
    centre_of_mass_shift=0.03,
    armature_scale=(0.7, 2.0),
    joint_friction_scale=(0.5, 4.0),
    friction=(0.5, 1.3),
    action_delay=(0.0, 0.02),
    gyro_noise=0.15,
    gravity_noise=0.04,
    joint_vel_noise=0.8,
    gravity_bias=0.06,  # More than a real IMU has, so that it judges its speed by its legs.
    joint_pos_bias=0.03,
    push_speed=0.0,
)


def get_config(layout: Layout, backend: str) -> Config:
    task = Joystick(
        episode_seconds=12.0,
        action_scale=0.45,
        action_smoothing=0.4,
        action_limit=8.0,
        gait_frequency=2.2,
        gait_assist=1.1,
        gait_quickening=0.5,
        clock_stops=False,
        commands=Commands(
            low=(-1.5, -0.8, -1.5),
            high=(4.0, 0.8, 1.5),
            slow_share=0.55,
            standing_share=0.15,
            zero_axis_share=0.25,
            most_cornering=2.0,
            rough_speed=1.0,
        ),
        terrain=TERRAIN,
        height_scan=HeightScan(ahead=(-0.3, -0.1, 0.1, 0.25, 0.4, 0.55), left=(-0.15, 0.15)),
        observations=OBSERVATIONS,
        rewards=REWARDS,
        terminations={
            "tipped": Termination(terminations.tipped, {"angle": 1.2}),
            "sunk": Termination(terminations.sunk, {"share": 0.28}),
            # Without this it crosses a kerb by falling onto it, head first.
            "crashed": Termination(terminations.touching, {"above": 20.0}),
        },
        events={
            "kick": Event(
                events.kick,
                {"speed": 5.4, "least_share": 0.4, "rough_scale": 0.1},
                every_seconds=4.0,
            ),
            "drag": Event(events.drag, {"force": 8.0, "torque": 1.5}),
        },
        curricula={
            "kick": ramp("task.events.kick.params.speed", 1.0, 0.5e6, 4.5e6),
            "speed": ramp("task.commands.high", (1.2, 0.8, 1.5), 0.3e6, 2e6),
            "power": ramp("task.rewards.power.weight", 0.0, 5e6, 14e6),
        },
        randomisation=RANDOMISATION,
    )
    recipe = Config(
        robot=override(go2(), {"kp": 25.0, "kd": 0.7, "home": HOME}),
        task=task,
        total_steps=STEPS,
        num_envs=512,
        physics=Physics(
            contacts="all",
            round_shapes=True,
            friction_cone="pyramidal",
            warm_start=False,
            warp_contacts=64,
        ),
        networks=Networks(
            actor_sizes=(128, 64),
            actor_estimates="estimated",
            critic_inputs=("privileged", "mean_velocity"),
            initial_std=0.4,
        ),
        algorithm=APPO(
            advantage_knee=6.0,
            rollout_steps=16,
            learning_rate=2.6e-3,
            soap=True,
            decay_to=0.05,
            entropy_weight=0.0035,
            smoothness_weight=0.06,
            decay_entropy=True,
            first_gamma=0.93,
            gamma=0.985,
            gamma_steps=1_500_000,
            lam=0.9,
            epochs=1,
        ),
    )
    if backend in ("mjx", "warp"):  # Limbs do not collide there.
        recipe = override(recipe, {"task.rewards.self_collision": None})
    return scale_recipe(recipe, layout)
