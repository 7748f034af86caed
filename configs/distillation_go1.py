"""A student with only the Go1's sensors, and a memory, imitates a run of `ppo_go1_teacher`.

Name that run with --config.algorithm.teacher=RUN.
"""

from jaxrl_loco import Config, Distillation, Layout, load_config, scale_recipe

STEPS = 200_000


def get_config(layout: Layout) -> Config:
    changes = {
        "layout": "cpu",
        "total_steps": STEPS,
        "num_envs": 128,
        "algorithm": Distillation(epochs=2),
        "networks.actor_inputs": ("sensors",),
        "networks.actor_memory": (32,),
    }
    return scale_recipe(load_config("ppo_go1_teacher", changes), layout)
