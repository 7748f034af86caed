"""The Unitree G1 follows a joystick on flat ground, by SAC, in much the same task as `ppo_g1`."""

from jaxrl_loco import Config, load_config

STEPS = 700_000


def get_config() -> Config:
    walker = load_config("ppo_g1")
    changes = {
        "robot": walker.robot,
        "task": walker.task,
        "physics": walker.physics,
        "total_steps": STEPS,
        "num_envs": 64,
        "networks.actor_sizes": (128, 64),
        # With so few steps, it is pushed less, and rewarded more for turning, which it learns last.
        "task.randomisation.push_speed": 0.3,
        "task.rewards.track_turn.weight": 4.0,
        "task.rewards.track_turn.params.width": 0.6,
        "task.rewards.low_swing": None,
        "algorithm.replay_size": STEPS,
        "algorithm.learning_rate": 1.5e-3,
        "algorithm.gamma": 0.975,
        "algorithm.n_steps": 5,
        "algorithm.updates_per_step": 0.125,
        "algorithm.reward_scale": 0.5,
    }
    return load_config("sac_go1", changes)
