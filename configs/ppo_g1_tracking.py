"""The Unitree G1 follows a clip, by PPO. Name your own with --config.task.clip.file=FILE."""

from jaxrl_loco import PPO, Config, Networks, Physics, Tracking, g1, has_accelerator, override

STEPS = 100_000_000 if has_accelerator() else 3_000_000


def get_config() -> Config:
    robot = override(g1(), {"driven": ()})
    return Config(
        robot=robot,
        # The legs and the waist keep the balance. The arms need only play the clip.
        task=Tracking(steered=robot.joint_names[:15]),
        total_steps=STEPS,
        num_envs=4096 if has_accelerator() else 256,
        physics=Physics(timestep=0.02 / 3, friction_cone="pyramidal", warm_start=False),
        networks=Networks(actor_sizes=(128, 64), initial_std=0.35),
        algorithm=PPO(learning_rate=9e-4, decay_steps=STEPS, gamma=0.975, lam=0.85, minibatches=6),
    )
