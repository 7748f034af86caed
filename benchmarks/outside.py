"""Learning curves on tasks that others wrote.

python -m benchmarks.outside [NAME ...]
"""

import dataclasses
import sys
import tempfile
from typing import Any

import numpy as np

import jaxrl_loco
from jaxrl_loco import APPO, TD3, Config, EnvPool, load_config, override

_EPISODES = 100


def experiments() -> dict[str, Config]:
    cartpole, pendulum = load_config("ppo_cartpole"), load_config("sac_pendulum")
    pooled = override(cartpole, {"task": EnvPool("CartPole-v1")})
    return {
        "cartpole_gymnasium_ppo": cartpole,
        "cartpole_gymnasium_appo": _by(APPO, cartpole),
        "cartpole_envpool_ppo": pooled,
        "cartpole_envpool_appo": _by(APPO, pooled),
        "pendulum_sac": pendulum,
        "pendulum_td3": _by(TD3, pendulum),
        "ant_ppo": load_config("ppo_ant"),
    }


def _by(algorithm: Any, config: Config) -> Config:
    names = {field.name for field in dataclasses.fields(algorithm)}
    shared = {name: value for name, value in vars(config.algorithm).items() if name in names}
    return override(config, {"algorithm": algorithm(**shared)})


def measure(config: Config) -> str:
    rows: list[Any] = []
    with tempfile.TemporaryDirectory() as folder:
        run = jaxrl_loco.fit(config, run_dir=folder, on_iteration=rows.append, quiet=True)
        final = jaxrl_loco.evaluate_run(run, episodes=_EPISODES)["nominal"]["return"]
    curve = []
    for fifth in np.array_split(np.array(rows), 5):
        ended = [row for row in fifth if row["episode/count"]]
        returns, counts = ([row[f"episode/{tag}"] for row in ended] for tag in ("return", "count"))
        curve.append(f"{np.average(returns, weights=counts):.0f}")
    return f"{config.total_steps:,} | {', '.join(curve)} | {final:.0f}"


if __name__ == "__main__":
    print("| task | steps | training return, by fifths | final return |\n|---|---|---|---|")
    for name, config in experiments().items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            print(f"| {name} | {measure(config)} |", flush=True)
