"""The Unitree Go1 runs, climbs kerbs and recovers from pushes, blind, by the Go2's recipe."""

from jaxrl_loco import Config, Reward, go1, load_config
from jaxrl_loco.tasks import rewards


def get_config() -> Config:
    recipe = load_config("appo_go2_agile")
    changes = {
        "robot": go1(),
        "robot.kp": recipe.robot.kp,
        "robot.kd": recipe.robot.kd,
        "robot.home": recipe.robot.home,
        # It is smaller and lighter, and its joints' ranges are narrower.
        "task.terrain.step_height": 0.19,
        "task.terminations.sunk.params.share": 0.38,
        "task.rewards.joint_limits.weight": -25.0,
        "task.rewards.power.weight": -0.055,
        "algorithm.smoothness_weight": 0.08,
        # Its soft feet sink into the floor, and without these it saves energy by dragging them.
        "task.rewards.foot_slip.weight": -0.2,
        "task.rewards.dragging": Reward(
            rewards.low_swing, -30.0, {"height": 0.02}, gate=("track_speed", "level_ground")
        ),
    }
    if "self_collision" in recipe.robot_task().rewards:
        changes["task.rewards.self_collision.weight"] = -2.5
    return load_config("appo_go2_agile", changes)
