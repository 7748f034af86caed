"""The shortest recipe that walks. It follows commands less closely than `ppo_go1` does."""

from jaxrl_loco import PPO, Config, Networks, Physics, go1, override

STEPS = 220_000


def get_config() -> Config:
    config = Config(
        robot=go1(),
        total_steps=STEPS,
        checkpoint_every=200,
        physics=Physics(timestep=0.015),
        networks=Networks(critic_sizes=(64, 64), initial_std=0.5),
        algorithm=PPO(
            soap=True,
            rollout_steps=6,
            epochs=2,
            minibatches=3,
            gamma=0.93,
            decay_to=0.05,
        ),
    )
    changes = {
        "task.control_dt": 0.03,
        # With so few steps it fits one robot's friction too closely, unless that varies.
        "task.randomisation.friction": (0.5, 1.25),
        "task.randomisation.joint_friction_scale": (0.5, 2.0),
        # Speed is the last thing to be learned, so it is rewarded more, and from further off.
        "task.rewards.track_speed.weight": 4.0,
        "task.rewards.track_speed.params.width": 0.5,
        "task.rewards.gait_contacts.weight": 0.7,
        "task.rewards.height_error.weight": -60.0,
    }
    return override(config, changes)
