"""The shortest recipe that walks. It follows commands less closely than `ppo_go1` does."""

from jaxrl_loco import PPO, Config, Networks, Physics, go1, override

STEPS = 150_000


def get_config() -> Config:
    config = Config(
        robot=go1(),
        num_envs=128,
        total_steps=STEPS,
        checkpoint_every=1000,
        physics=Physics(friction_cone="pyramidal"),
        networks=Networks(critic_sizes=(64, 64), initial_std=0.55),
        algorithm=PPO(rollout_steps=8, epochs=3, gamma=0.95, lam=0.75, decay_steps=STEPS),
    )
    # Speed is the last thing to be learned, so it is paid more, and from further off.
    rewards = {
        "track_speed.weight": 5.0,
        "track_speed.params.width": 0.55,
        "gait_contacts.weight": 1.5,
        "wobble.weight": -0.02,
    }
    return override(config, {f"task.rewards.{path}": value for path, value in rewards.items()})
