"""The Unitree G1 follows a joystick on flat ground, by PPO. The policy drives its legs."""

from jaxrl_loco import Config, Physics, g1, has_accelerator, load_config

STEPS = 60_000_000 if has_accelerator() else 3_000_000


def get_config() -> Config:
    changes = {
        "robot": g1(),
        "total_steps": STEPS,
        "algorithm.decay_steps": STEPS,
        "algorithm.gamma": 0.98,
        "algorithm.lam": 0.9,
        "algorithm.rollout_steps": 16,
        # On a 10 ms step a biped learns tricks that finer physics does not allow.
        "physics": Physics(timestep=0.005, friction_cone="pyramidal", warm_start=False),
        "task.commands.low": (-0.5, -0.35, -0.5),
        "task.commands.high": (0.9, 0.35, 0.5),
        "task.gait_frequency": 1.5,
        "task.terminations.tipped.params.angle": 0.7,
        "task.terminations.sunk.params.share": 0.7,
        "task.rewards.gait_contacts.weight": 1.5,
        "task.rewards.torque.weight": -2e-5,
        "task.rewards.pose_error.weight": -0.3,
    }
    if not has_accelerator():
        changes |= {"networks.actor_sizes": (128, 64), "algorithm.learning_rate": 2e-3}
    return load_config("ppo_go1", changes)
