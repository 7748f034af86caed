"""The Unitree G1 follows a joystick on flat ground, by PPO. The policy drives its legs."""

from jaxrl_loco import (
    PPO,
    Commands,
    Config,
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
from jaxrl_loco.tasks import observations, rewards, terminations

USUAL = Joystick().observations
# A symmetric policy needs a running clock, to choose a foot to step with when it is pushed.
SENSORS = USUAL["sensors"].terms | {"phase": ObservationTerm(observations.phase, "negated")}

REWARDS = {
    "track_speed": Reward(rewards.track_speed, 4.0, {"width": 0.55}),
    "track_speed_closely": Reward(rewards.track_speed, 1.5, {"width": 0.25}),
    "track_turn": Reward(rewards.track_turn, 2.0, {"width": 0.8}),
    "track_mean_turn": Reward(rewards.track_mean_turn, 1.5, {"width": 0.15}),
    "alive": Reward(rewards.alive, 3.0),
    # Standing is safer than stepping, so a biped must be rewarded well to step. The gate leaves it
    # free to step out of turn after a push.
    "foot_lift": Reward(rewards.foot_lift, 2.5, gate="track_speed"),
    "gait_contacts": Reward(rewards.gait_contacts, 3.0, gate="track_speed"),
    "low_swing": Reward(rewards.low_swing, -20.0, gate="track_speed"),
    "foot_slip": Reward(rewards.foot_slip, -0.3),
    "tilt": Reward(rewards.tilt, -5.0),
    "bounce": Reward(rewards.bounce, -1.0),
    "wobble": Reward(rewards.wobble, -0.03),
    "height_error": Reward(rewards.height_error, -30.0),
    "pose_error": Reward(rewards.pose_error, -0.3),
    "splay": Reward(rewards.splay, -4.0),
    "joint_limits": Reward(rewards.joint_limits, -20.0, {"soft": 0.8}),
    "action_rate": Reward(rewards.action_rate, -0.08),
    "torque": Reward(rewards.torque, -2e-5),
}


def get_config(layout: Layout) -> Config:
    task = Joystick(
        action_scale=0.4,
        action_smoothing=0.35,
        gait_frequency=1.8,
        clock_stops=False,
        commands=Commands(low=(-0.5, -0.35, -0.5), high=(0.9, 0.35, 0.5), standing_share=0.3),
        # Pushes are what topple it, so it gets plenty, and a second frame to notice them by.
        observations=USUAL | {"sensors": ObservationGroup(SENSORS, history=2)},
        randomisation=Randomisation(push_speed=0.7, push_seconds=2.5),
        rewards=REWARDS,
        terminations={
            "tipped": Termination(terminations.tipped, {"angle": 0.7}),
            "sunk": Termination(terminations.sunk, {"share": 0.7}),
        },
    )
    recipe = Config(
        # It balances by its ankles when it stands, so they are stiffer.
        robot=override(g1(), {"kp": {".*_ankle_pitch": 80}}),
        task=task,
        total_steps=10_000_000,
        num_envs=512,
        # On a 10 ms step a biped learns tricks that finer physics does not allow.
        physics=Physics(timestep=0.005, friction_cone="pyramidal", warm_start=False),
        networks=Networks(actor_sizes=(128, 64)),
        algorithm=PPO(
            soap=True,
            learning_rate=3e-3,
            decay_to=0.05,
            rollout_steps=16,
            epochs=1,
            minibatches=8,
            advantage_knee=6.0,
            first_gamma=0.95,
            gamma=0.985,
            lam=0.9,
            entropy_weight=0.004,
        ),
    )
    return scale_recipe(recipe, layout)
