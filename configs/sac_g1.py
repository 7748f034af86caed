"""The Unitree G1 follows a joystick on flat ground, in `ppo_g1`'s task, by FlashSAC's recipe."""

from jaxrl_loco import SAC, Config, Networks, load_config, override

STEPS = 3_000_000


def get_config() -> Config:
    walker = load_config("ppo_g1", {"layout": "cpu"})
    config = Config(
        robot=walker.robot,
        task=walker.task,
        physics=walker.physics,
        total_steps=STEPS,
        num_envs=256,
        checkpoint_every=500,
        networks=Networks(actor_sizes=(128, 64), critic_sizes=(128, 128), tanh_limit=2.0),
        algorithm=SAC(
            rollout_steps=8,
            soap=True,
            learning_rate=1.5e-3,
            gamma=0.975,
            n_steps=4,
            reward_scale=0.5,
            replay_size=500_000,
            warmup_steps=20_000,
            batch_size=512,
            updates_per_step=1 / 128,
            tau=0.05,
            twins="mean",
            noise_steps=2,
            initial_temperature=0.005,
            target_entropy=0.0,
        ),
    )
    # Standing is a wide optimum for a critic of actions, so stepping pays at any speed.
    changes = {f"task.rewards.{name}.gate": None for name in ("gait_contacts", "low_swing")}
    return override(config, changes)
