"""What a peer hands back. It is handed `make_env(config, privileged=True)`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.networks.normaliser import Normaliser

# Called once it has started and at the end, with the steps taken and the actor.
Note = Callable[[int, Weights], None]


def as_weights(layers: Sequence[tuple[Any, Any]], mean: Any, std: Any) -> Weights:
    """A peer's actor as ours, from each layer's kernel [in, out] and bias, and its normaliser."""
    *hidden, output = ({"kernel": np.array(k), "bias": np.array(b)} for k, b in layers)
    params: Any = {f"hidden_{index}": layer for index, layer in enumerate(hidden)}
    params |= {"output": output, "log_std": np.zeros_like(output["bias"])}
    moments: list[Any] = [np.array(mean).ravel(), np.square(std).ravel(), np.float32(1)]
    return Weights(params, Normaliser(*moments))
