"""When each frame is, and the frames at other times."""

import math
import re
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.frames import Clock

_USUAL_RATE = 30.0
_MOST_STEPS = 30_000
_LONGEST_GAP = 0.25  # s: about a foot's swing, which interpolation would lose

_VALUE = r"(\d{1,9}(?:[.,]\d+)?)"
_RATES = (
    rf"(?<![\d.,]){_VALUE}[ _-]?(?:hz|fps)(?![a-z])",
    rf"(?<![a-z])(?:fps|(?:frame|sample|sampling)[ _]?rate)(?: ?\(\w+\))?[ :=_-]*{_VALUE}",
)
_PERIOD = rf"(?<![a-z])(?:dt|frame[ _]?time)[ :=]+{_VALUE}"


class Timing(NamedTuple):
    times: np.ndarray  # [T] s, from 0
    rate: float
    source: str = ""  # of the rate

    @classmethod
    def even(cls, count: int, rate: float) -> Self:
        return cls(np.arange(count) / rate, rate)

    def stretch(self, start: float, end: float | None, dt: float) -> np.ndarray:
        """The times of its control steps."""
        last = self.times[-1]
        end = last if end is None else end
        if end > last + 1.5 / self.rate or start + dt > min(end, last):
            raise InputError(
                f"lasts {last:.2f} s at {self.rate:.4g} frames a second, and has no stretch from "
                f"{start} to {end:.2f} s. Change task.clip.start_seconds, end_seconds or fps."
            )
        if (count := 1 + int((end - start) / dt + 1e-2)) > _MOST_STEPS:
            raise InputError(
                f"would take {count:,} control steps, and the limit is {_MOST_STEPS:,}. "
                "Choose a stretch with task.clip.start_seconds and end_seconds."
            )
        return np.minimum(start + dt * np.arange(count), last)

    def in_long_gaps(self, times: np.ndarray) -> np.ndarray:
        """Whether each time is in a gap that is too long to interpolate."""
        is_long = np.diff(self.times) > max(_LONGEST_GAP, 1.6 / self.rate)
        return is_long[np.searchsorted(self.times[1:-1], times)]

    def check_gaps(self, stretch: np.ndarray) -> list[str]:
        """Refuses a long one within the stretch, and returns a notice of any short ones."""
        steps = np.diff(self.times)
        is_within = (self.times[1:] > stretch[0] + 1e-3) & (self.times[:-1] < stretch[-1] - 1e-3)
        gaps = np.where(is_within & (steps > 1.6 / self.rate), steps, 0)
        if not gaps.any():
            return []
        worst = gaps.argmax()
        where = f"from {self.times[worst]:.3f} to {self.times[worst + 1]:.3f} s"
        if gaps[worst] > _LONGEST_GAP:
            raise InputError(
                f"has a gap {where}, where {round(gaps[worst] * self.rate) - 1} frames are "
                "missing. Fill it, or keep to one side with task.clip.start_seconds or end_seconds."
            )
        return [
            f"has missing frames, which are interpolated. Of its {np.count_nonzero(gaps)} gap(s), "
            f"the longest is {where}."
        ]


def rate_of(period: float) -> float:
    return 1 / float(period) if period else math.inf


def rate_in(text: str) -> float | None:
    """As a title or a file's name gives it: `fps: 60`, `take_60hz`, `dt=0.02`."""

    def values(pattern: str) -> list[float]:
        return [float(x.replace(",", ".")) for x in re.findall(pattern, text, re.IGNORECASE)]

    rates = [rate for pattern in _RATES for rate in values(pattern)]
    rates += map(rate_of, values(_PERIOD))
    # In `take_2_fps_60`, both numbers are beside the word.
    return min(rates, key=lambda rate: not 10 <= rate <= 1000, default=None)


def find_timing(clock: Clock, count: int, file_name: str, fps: float | None) -> Timing:
    """`fps` overrides the file's rate, but keeps its gaps."""
    places = np.arange(count, dtype=float)
    rate_of_times = None
    if clock.times is not None:
        places, step = _in_steps(clock.times, "time")
        rate_of_times = rate_of(step)
    elif clock.frame_numbers is not None:
        places, _ = _in_steps(clock.frame_numbers, "frame number")

    if not fps and clock.rate and rate_of_times and abs(rate_of_times / clock.rate - 1) > 0.05:
        raise InputError(
            f"says it has {clock.rate:.4g} frames a second, and its times have "
            f"{rate_of_times:.4g}. Set task.clip.fps."
        )
    rates = {
        "task.clip.fps": fps,
        "from its times": rate_of_times,
        "from the file": clock.rate,
        "from its name": rate_in(file_name),
        "assumed": _USUAL_RATE,
    }
    source, rate = next((source, x) for source, x in rates.items() if x is not None)
    if not 1 <= rate <= 10_000:
        raise InputError(f"says it has {rate:.3g} frames a second ({source}). Set task.clip.fps.")
    return Timing(places / rate, rate, source)


def resample(rows: np.ndarray, timing: Timing, times: np.ndarray) -> np.ndarray:
    resampled = np.stack([np.interp(times, timing.times, column) for column in rows.T], axis=1)
    turns = Slerp(timing.times, Rotation.from_quat(rows[:, 3:7], scalar_first=True))(times)
    resampled[:, 3:7] = turns.as_quat(scalar_first=True)
    return resampled


def _in_steps(stamps: np.ndarray, what: str) -> tuple[np.ndarray, float]:
    """Their distances from the first, in units of the usual step between two; and that step."""
    if not (sound := np.isfinite(stamps)).all():
        raise InputError(f"has a {what} of NaN or infinity in frame {sound.argmin() + 1}. Fix it.")
    elapsed = stamps - stamps[0]
    steps = np.diff(elapsed)
    if not (rises := (steps > 1e-9) & (steps < 1e12)).all():
        raise InputError(
            f"has a {what} that does not rise, at frame {rises.argmin() + 2}. Sort the frames, "
            "and drop any that repeat."
        )
    even = np.arange(len(stamps), dtype=float)
    mean = float(steps.mean())
    if np.abs(elapsed - even * mean).max() <= min(_precision(stamps), 0.35 * mean):
        return even, mean
    median = np.quantile(steps, 0.5, method="lower")
    usual = float(steps[np.abs(steps / median - 1) < 0.5].mean())
    return elapsed / usual, usual


def _precision(stamps: np.ndarray) -> float:
    """Times that were rounded for printing are less even than their frames."""
    places = (digits for digits in range(7) if np.abs(stamps - stamps.round(digits)).max() < 1e-9)
    return 10.0 ** -next(places, 7)
