"""How far other physics is from native MuJoCo's, one control step on from the same states.

python -m benchmarks.agreement [--config appo_go1] [--backend mjx]   # on a floor, and on slopes
python -m benchmarks.agreement [--config appo_go1] --solver          # against a full solve
"""

import argparse
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxrl_loco
from benchmarks.report import print_table
from jaxrl_loco import Terrain
from jaxrl_loco.core.episodes import Episodes, advance, begin

_WARM_UP_STEPS = 25
_GROUNDS: dict[str, dict[str, Any]] = {
    "a floor": {},
    "a slope with 1 m cells": {"task.terrain": Terrain(("slope_up",), levels=1, cell_size=1.0)},
    "a slope with 5 cm cells": {"task.terrain": Terrain(("slope_up",), levels=1, cell_size=0.05)},
}


class Agreement(NamedTuple):
    """Of each robot's largest difference in any speed, rad/s or m/s."""

    median: float
    worst: float
    unconverged: float  # the share of robots, on the other physics


def agreement(config: jaxrl_loco.Config, changes: dict[str, Any], robots: int = 128) -> Agreement:
    """The states and the actions are those of a policy that has only begun to explore."""
    # With the contacts that the other physics would choose.
    physics = jaxrl_loco.override(config, changes).chosen_physics()
    contacts = {f"physics.{x}": getattr(physics, x) for x in ("contacts", "self_collision")}
    config = jaxrl_loco.override(config, contacts | {"physics.backend": "native"})
    native = config.build_env()
    other = jaxrl_loco.override(config, changes).build_env()
    env_params = native.draw_params(0, robots)
    shape = (_WARM_UP_STEPS + 1, robots, native.action_space.size)
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    actions = config.networks.initial_std * noise
    keys = jax.random.split(jax.random.PRNGKey(0), len(actions))

    def explore(episodes: Episodes, inputs: tuple[Any, jax.Array]) -> tuple[Episodes, None]:
        return advance(native, episodes, *inputs)[0], None

    def warm_up() -> Any:
        first = begin(native, env_params, keys[0])
        return jax.lax.scan(explore, first, (actions[1:], keys[1:]))[0].state

    state = jax.jit(warm_up)()
    expected, _ = jax.jit(native.step)(env_params, state, actions[0], keys[0])
    found, outcome = jax.jit(other.step)(env_params, state, actions[0], keys[0])
    gaps = np.abs(found.physics.qvel - expected.physics.qvel).max(axis=1)
    unconverged = outcome.metrics["physics/unconverged_rate"].mean()
    return Agreement(float(np.median(gaps)), float(gaps.max()), float(unconverged))


def by_ground(name: str, backend: str) -> dict[str, Agreement]:
    return {
        ground: agreement(jaxrl_loco.load_config(name, terrain), {"physics.backend": backend})
        for ground, terrain in _GROUNDS.items()
    }


def by_iterations(name: str) -> dict[str, Agreement]:
    full = jaxrl_loco.load_config(name, {"physics.solver_iterations": 100})
    return {
        f"{count} iterations": agreement(full, {"physics.solver_iterations": count}, robots=4096)
        for count in (8, 12, 16)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="appo_go1")
    parser.add_argument("--backend", default="mjx")
    parser.add_argument("--solver", action="store_true")
    arguments = parser.parse_args()
    if arguments.solver:
        cases = by_iterations(arguments.config)
    else:
        cases = by_ground(arguments.config, arguments.backend)
    rows = ([case, *(f"{x:.2g}" for x in found)] for case, found in cases.items())
    print_table(["case", *Agreement._fields], rows)


if __name__ == "__main__":
    main()
