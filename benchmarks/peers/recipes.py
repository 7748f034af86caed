"""Settings with which each peer learns the quick recipe's task on two cores.

The peers' own published settings are sized for a GPU, and finish too few iterations here. These
start from the quick recipe's. Neither peer has SOAP, or an actor that is averaged with its mirror
image, so they take more epochs and more steps.
"""

from typing import Any

CONFIG = "ppo_go1_quick"


def _recipe(steps: int, **algorithm: Any) -> dict[str, Any]:
    algorithm |= {"soap": False}
    changes = {f"algorithm.{name}": value for name, value in algorithm.items()}
    return changes | {"total_steps": steps, "networks.symmetric": False}


RECIPES = {
    "rsl_rl": _recipe(270_000, epochs=4, minibatches=4, rollout_steps=6, learning_rate=3e-3),
    # Brax has no decay of its learning rate, so it starts lower.
    "brax": _recipe(600_000, epochs=4, minibatches=4, rollout_steps=8, learning_rate=1e-3),
}
