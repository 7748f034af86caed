"""A mean over seeds, and how far it can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    """Over seeds. The interval is Student's, at 95%, and NaN for one seed."""

    mean: float
    half_width: float
    seeds: int

    def __str__(self) -> str:
        spread = f" ± {self.half_width:.2g}" if self.seeds > 1 else ""
        return f"{self.mean:.3g}{spread}" if abs(self.mean) < 1000 else f"{self.mean:,.0f}{spread}"


def estimate(values: Sequence[float]) -> Estimate:
    count = len(values)
    half_width = stats.t.ppf(0.975, count - 1) * stats.sem(values) if count > 1 else np.nan
    return Estimate(float(np.mean(values)), float(half_width), count)


def difference(first: Estimate, second: Estimate) -> tuple[Estimate, float]:
    """Return the first less the second, with Welch's interval, and its two-sided p-value."""
    gap, seeds = first.mean - second.mean, min(first.seeds, second.seeds)
    if seeds < 2:
        return Estimate(gap, np.nan, seeds), np.nan
    freedoms = np.array([first.seeds, second.seeds]) - 1
    variances = np.square([first.half_width, second.half_width] / stats.t.ppf(0.975, freedoms))
    if not (error := np.sqrt(variances.sum())):
        return Estimate(gap, 0.0, seeds), float(gap == 0)
    law = stats.t(error**4 / (np.square(variances) / freedoms).sum())
    return Estimate(gap, float(law.ppf(0.975) * error), seeds), float(2 * law.sf(abs(gap) / error))
