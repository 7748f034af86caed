"""Whole training runs as one compiled program: several seeds under `vmap`, beside one alone.

python -m benchmarks.seeds [--config ppo_go1_quick] [--seeds 8]
"""

import argparse
import operator
import time

import jax

from benchmarks.commands import judge_actor
from benchmarks.report import print_table
from jaxrl_loco import Trainer, TrainState, load_config


def train_seeds(trainer: Trainer, seeds: range) -> tuple[list[TrainState], float]:
    """Return each seed's last state, and the seconds taken after compiling."""

    def train(seed: jax.Array) -> TrainState:
        first = trainer.init(jax.random.PRNGKey(seed))
        return jax.lax.fori_loop(
            0, trainer.config.iterations, lambda _, x: trainer.step(x)[0], first
        )

    program = jax.jit(jax.vmap(train)).lower(jax.numpy.array(seeds)).compile()
    start = time.perf_counter()
    states = jax.device_get(program(jax.numpy.array(seeds)))
    seconds = time.perf_counter() - start
    return [jax.tree.map(operator.itemgetter(x), states) for x in range(len(seeds))], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="ppo_go1_quick")
    parser.add_argument("--seeds", type=int, default=8)
    arguments = parser.parse_args()
    trainer = Trainer(load_config(arguments.config))
    seeds = range(300, 300 + arguments.seeds)
    _, alone = train_seeds(trainer, seeds[:1])
    states, together = train_seeds(trainer, seeds)
    print(f"{len(seeds)} seeds take {together:.1f} s, {together / alone:.1f} times as long as one.")
    verdicts = (judge_actor(trainer.config, state.agent.actor) for state in states)
    print_table(["seed", "result"], map(list, zip(seeds, verdicts, strict=True)))


if __name__ == "__main__":
    main()
