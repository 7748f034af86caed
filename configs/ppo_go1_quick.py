"""The shortest recipe that walks. It follows commands less closely than `ppo_go1` does."""

from jaxrl_loco import PPO, Config, Networks, Physics, go1, override

STEPS = 200_000


def get_config() -> Config:
    config = Config(
        robot=go1(),
        total_steps=STEPS,
        checkpoint_every=100,
        physics=Physics(friction_cone="pyramidal"),
        networks=Networks(critic_sizes=(64, 64), initial_std=0.5),
        algorithm=PPO(rollout_steps=8, gamma=0.95, decay_steps=STEPS, decay_to=0.05),
    )
    # Speed is the last thing to be learned, so it is paid more, and from further off.
    rewards = {
        "track_speed.weight": 4.0,
        "track_speed.params.width": 0.5,
        "gait_contacts.weight": 0.7,
    }
    return override(config, {f"task.rewards.{path}": value for path, value in rewards.items()})
