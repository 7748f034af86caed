"""The Unitree Go2 follows a joystick on flat ground, in the Go1's SAC task, by the G1's learner."""

from jaxrl_loco import Config, go2, load_config

STEPS = 1_200_000


def get_config() -> Config:
    walker = load_config("sac_go1")
    changes = {
        "robot": go2(),
        "task": walker.task,
        "physics": walker.physics,
        "total_steps": STEPS,
        "networks.tanh_limit": 1.4,
        "algorithm.gamma": 0.96,
        "algorithm.n_steps": 3,
    }
    return load_config("sac_g1", changes)
