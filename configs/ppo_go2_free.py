"""The Unitree Go2 finds a gait of its own: there is no clock and no scripted lift."""

from jaxrl_loco import PPO, Config, Curriculum, Layout, Reward, go2, override, scale_recipe
from jaxrl_loco.tasks import curricula, rewards

STEPS = 2_000_000


def get_config(layout: Layout) -> Config:
    algorithm = PPO(soap=True, learning_rate=1.5e-3, gamma=0.97, lam=0.88, rollout_steps=16)
    changes = {
        "robot.kp": 30.0,
        "robot.kd": 0.7,
        "networks.actor_sizes": (128, 64),
        "networks.initial_std": 0.7,
        "task.gait_assist": 0.0,
        "task.observations.sensors.terms.clock": None,
        "task.observations.sensors.history": 2,
        "task.rewards.gait_contacts": None,
        "task.rewards.foot_lift": None,
        # Without these two it would shuffle, since short, low steps are the easiest to learn.
        "task.rewards.air_time": Reward(rewards.air_time, 60.0, {"least": 0.15}),
        "task.rewards.foot_clearance": Reward(rewards.foot_clearance, -4.0, {"height": 0.06}),
        "task.curricula.air_time": Curriculum(
            curricula.by_steps, "task.rewards.air_time.params.least", 0.03, {"until": STEPS / 2}
        ),
        "task.rewards.track_speed.weight": 4.0,
        "task.rewards.stand_still": Reward(rewards.stand_still, -0.5),
        "task.rewards.joint_limits": Reward(rewards.joint_limits, -5.0),
    }
    recipe = Config(robot=go2(), total_steps=STEPS, algorithm=algorithm)
    return scale_recipe(override(recipe, changes), layout)
