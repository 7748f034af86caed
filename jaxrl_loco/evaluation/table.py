"""An evaluation's figures as rows of text."""

from collections.abc import Mapping

from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.evaluation import Results

_OF_TRAINING = {"episode/return": "reward an episode", "episode/fall_rate": "share of episodes"}


def header(config: Config) -> list[str]:
    labels = (f"{name.replace('_', ' ')}\n{unit}" for name, unit in config.task.units().items())
    return ["conditions", *labels]


def with_unit(tag: str, units: Mapping[str, str]) -> str:
    """Label a figure, or a metric that training logs."""
    unit = units.get(tag.removeprefix("task/")) or _OF_TRAINING.get(tag)
    return f"{tag}, {unit}" if unit else tag


def cells(config: Config, conditions: str, results: Results) -> list[str]:
    """A row of the table under `header`. A whole number counts episodes."""

    def text(x: float | None) -> str:
        if isinstance(x, int):
            return f"{x}/{results['episodes']}"
        return "-" if x is None else f"{x:.3g}" if abs(x) < 100 else f"{x:.0f}"

    return [conditions, *(text(results[name]) for name in config.task.units())]
