"""Whether recipes do their jobs on every seed: each figure's least and greatest, over the seeds.

python -m benchmarks.reliability appo_go1 ppo_go2_getup [--seeds 5] [--set PATH=VALUE ...]

A recipe is compiled once, and its seeds are trained in turn. Each is then evaluated on MuJoCo,
under nominal conditions, and on the courses of any ground that it trained on.
"""

import argparse
import time
from collections.abc import Iterator

import jax

from benchmarks.report import print_table
from jaxrl_loco import Config, Trainer, load_config
from jaxrl_loco.evaluation.evaluator import ActorPolicy, Evaluator
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.runtime.devices import cache_compilations, compiler_options

_FIRST_SEED = 500
_SHOWN = ("falls", "speed_error", "turn_error", "crossed", "standing", "finished", "joint_error")


def trained_actors(trainer: Trainer, seeds: int) -> Iterator[Weights]:
    init = jax.jit(trainer.init, compiler_options=compiler_options())
    step = jax.jit(lambda x: trainer.step(x)[0], compiler_options=compiler_options())
    for seed in range(_FIRST_SEED, _FIRST_SEED + seeds):
        state = init(jax.random.PRNGKey(seed))
        for _ in range(trainer.config.iterations):
            state = jax.block_until_ready(step(state))
        yield state.agent.actor


def rows(config: Config, seeds: int, episodes: int) -> Iterator[list[str]]:
    trainer = Trainer(config)
    config = trainer.config
    start = time.perf_counter()
    actors = list(trained_actors(trainer, seeds))
    seconds = (time.perf_counter() - start) / seeds
    scenarios = config.task.scenarios()
    kinds = getattr(getattr(config.task, "terrain", None), "kinds", ())
    for name in ["nominal", *(x for x in scenarios if x in kinds)]:
        evaluator = Evaluator(config, ActorPolicy(config), scenarios[name])
        results = [evaluator.evaluate(actor, episodes) for actor in actors]
        columns = {tag: [x for row in results if (x := row.get(tag)) is not None] for tag in _SHOWN}
        ranges = [f"{tag} {min(x):.3g} to {max(x):.3g}" for tag, x in columns.items() if x]
        yield [f"`{config.name}`", f"{seconds:.0f}", name, "; ".join(ranges)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=16)
    parser.add_argument("--set", nargs="+", default=[], metavar="PATH=VALUE")
    given = parser.parse_args()
    cache_compilations()
    changes = dict(text.split("=", 1) for text in given.set)
    configs = (load_config(name, changes) for name in given.configs)
    print_table(
        ["config", "seconds a seed", "conditions", "results"],
        (row for config in configs for row in rows(config, given.seeds, given.episodes)),
    )


if __name__ == "__main__":
    main()
