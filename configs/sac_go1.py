"""The Unitree Go1 follows a joystick on flat ground, by SAC."""

from jaxrl_loco import SAC, Config, Networks, go1, override

STEPS = 120_000


def get_config() -> Config:
    config = Config(
        robot=go1(),
        total_steps=STEPS,
        num_envs=32,
        checkpoint_every=200,
        networks=Networks(critic_sizes=(128, 128), tanh_limit=1.4),
        algorithm=SAC(
            rollout_steps=8,
            gamma=0.95,
            learning_rate=2e-3,
            replay_size=STEPS,
            updates_per_step=0.3125,
            twins="mean",
            initial_temperature=0.002,
            target_entropy=0.0,
        ),
    )
    # With so few steps to find it in, tracking weighs more, and so is an upright, clean trot.
    changes = {
        "task.rewards.track_speed.weight": 5.0,
        "task.rewards.track_speed.params.width": 0.5,
        "task.rewards.track_turn.weight": 3.0,
        "task.rewards.foot_lift.weight": 1.5,
        "task.rewards.gait_contacts.weight": 1.0,
        "task.rewards.tilt.weight": -10.0,
        "task.rewards.foot_slip.weight": -0.9,
        "task.rewards.height_error.weight": -60.0,
        "task.rewards.pose_error.weight": -0.15,
        "task.commands.hold_seconds": 2.0,
    }
    return override(config, changes)
