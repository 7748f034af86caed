"""Loading a config file's recipe, and sizing it for a layout of physics and learner."""

import contextvars
import dataclasses
import typing
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jaxrl_loco.config.files import find_config, run_config_file
from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.schema import Steps, nodes
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.mdp.terms import Term
from jaxrl_loco.paths import PathLike
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runtime.layout import Layout, choose_backend, choose_layout


class _Scale(NamedTuple):
    """Factors on a CPU's recipe."""

    robots: int
    rollout: float
    minibatches: int
    steps: int


# Clipping limits how far one iteration can move a policy, so a larger batch saves few iterations.
# On a GPU, shorter rollouts keep their number up at no cost in time.
_SCALES = {
    "hybrid": _Scale(robots=4, rollout=1, minibatches=2, steps=3),
    "gpu": _Scale(robots=16, rollout=0.5, minibatches=2, steps=6),
}
_WIDE_LAYERS = (256, 128)
_WIDE_RATE = 1e-3  # the most that such layers bear

# What the outermost call was asked for, which holds for the recipes that its file builds on.
_asked: contextvars.ContextVar[Mapping[str, Any]] = contextvars.ContextVar("asked")


def load_config(name_or_path: PathLike, overrides: Mapping[str, Any] | None = None) -> Config:
    """Run a config file, given by path or by bundled name, and apply dotted-path overrides.

    The file defines `get_config()`. If that has a parameter named `layout` or `backend`, it is
    told which the overrides and the hardware choose. One named `overrides` is given those, so
    that a recipe can size itself to them.
    """
    overrides = overrides or {}
    path = find_config(name_or_path)
    asked = {key: overrides[key] for key in ("layout", "physics.backend") if key in overrides}
    asked = {**_asked.get({}), **asked}
    request = override(Config(), asked)
    chosen: dict[str, Any] = {}

    def layout() -> Layout:
        return choose_layout(request.layout, request.physics.backend)

    def backend() -> str:
        told = choose_backend(request.physics.backend, layout())
        if told != "simd":  # Left as `auto`, that can still fall back to MuJoCo.
            chosen["physics.backend"] = told
        return told

    offered = {"layout": layout, "backend": backend, "overrides": lambda: dict(overrides)}
    token = _asked.set(asked)
    try:
        config = run_config_file(path, offered)
    finally:
        _asked.reset(token)
    if not isinstance(config, Config):
        raise InputError(f"{path}: get_config() must return a Config, not {type(config).__name__}.")

    if config.physics.backend != "auto":
        chosen.clear()
    folder = path.absolute().parent.name
    chosen["name"] = folder if path.stem == "config" and folder else path.stem
    if config.layout == "auto":
        chosen["layout"] = request.layout
    return override(config, {**chosen, **overrides})


def scale_recipe(recipe: Config, layout: Layout) -> Config:
    """A recipe that was sized for a CPU, with the batch, networks, rate and steps for a layout.

    Args:
        recipe: built by hand, or loaded with `{"layout": "cpu"}`.
        layout: as `get_config(layout)` is given it.
    """
    if recipe.layout in _SCALES:
        raise InputError(
            f"That recipe is already sized for the {recipe.layout} layout. Load it with "
            '{"layout": "cpu"}, and then scale it.'
        )
    if layout == "cpu":
        return dataclasses.replace(recipe, layout=layout)
    if layout not in _SCALES:
        raise InputError(f"There is no layout {layout!r}. {suggest(layout, ['cpu', *_SCALES])}")

    is_beyond_mjx = recipe.physics.self_collision and getattr(recipe.task, "terrain", None)
    if is_beyond_mjx and {recipe.physics.backend, *_asked.get({}).values()} == {"auto"}:
        layout = "hybrid"
    scale = _SCALES[layout]
    changes = {
        "layout": layout,
        "num_envs": scale.robots * recipe.num_envs,
        "total_steps": scale.steps * recipe.total_steps,
        "networks.actor_sizes": _widened(recipe.networks.actor_sizes),
        "algorithm": recipe.algorithm.resized(scale.rollout, scale.minibatches),
        "algorithm.learning_rate": min(recipe.algorithm.learning_rate, _WIDE_RATE),
    }
    changes |= {path: scale.steps * steps for path, steps in _schedules(recipe)}
    if "networks.critic_*" not in recipe.ignored():
        changes["networks.critic_sizes"] = _widened(recipe.networks.critic_sizes)
    if layout == "gpu" and recipe.physics.contacts == "all":
        changes["physics.round_boxes"] = True
    return override(recipe, changes)


def _schedules(recipe: Config) -> Iterator[tuple[str, int]]:
    """Find the settings and the terms' parameters that are declared as `Steps`, and are in use."""
    ignored = recipe.ignored()
    for path, node in nodes(recipe):
        hints = typing.get_type_hints(type(node), include_extras=True)
        values = vars(node)
        if isinstance(node, Term):
            path, hints, values = f"{path}.params", node.annotations(), node.params
        for name, hint in hints.items():
            if (
                hint in (Steps, Steps | None)
                and values.get(name)
                and f"{path}.{name}" not in ignored
            ):
                yield f"{path}.{name}", values[name]


def _widened(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return sizes if sum(sizes) > sum(_WIDE_LAYERS) else _WIDE_LAYERS
