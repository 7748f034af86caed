"""The Unitree Go1 runs, climbs kerbs and recovers from pushes, blind, by the Go2's recipe."""

from jaxrl_loco import Config, go1, load_config


def get_config() -> Config:
    go2 = load_config("appo_go2_agile").robot
    changes = {
        "robot": go1(),
        "robot.kp": go2.kp,
        "robot.kd": go2.kd,
        "robot.home": go2.home,
        # It is smaller and lighter, and its joints' ranges are narrower.
        "task.terrain.step_height": 0.19,
        "task.terminations.sunk.params.share": 0.38,
        "task.rewards.joint_limits.weight": -16.0,
        "task.rewards.low_swing.weight": -4.5,
        "task.rewards.power.weight": -0.055,
        "algorithm.smoothness_weight": 0.075,
    }
    return load_config("appo_go2_agile", changes)
