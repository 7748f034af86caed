"""The Unitree Go1 runs, climbs kerbs and recovers from pushes, blind, by the Go2's recipe."""

from jaxrl_loco import Config, go1, load_config


def get_config() -> Config:
    go2 = load_config("appo_go2_agile").robot
    motors = {"robot.kp": go2.kp, "robot.kd": go2.kd, "robot.home": go2.home}
    return load_config(
        "appo_go2_agile", {"robot": go1(), "task.terrain.step_height": 0.22} | motors
    )
