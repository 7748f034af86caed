"""The battery and the motors' heat. They fail slowly, so there is time to warn and to lie down."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxrl_loco.hardware.control.interface import Reading

# Unitree's advice for the G1.
MAX_CASING_CELSIUS = 85
MAX_WINDING_CELSIUS = 120
MIN_BATTERY_PERCENT = 20
_MARGIN = 10  # degrees, or percentage points, from a warning to its limit


class Wear:
    def __init__(self, joint_names: Sequence[str]) -> None:
        self._joint_names = joint_names
        self._warned: set[str] = set()

    def exhaustion(self, reading: Reading) -> str | None:
        """Say why the robot must rest, if it must."""
        for name, part, _, most in self._hotter_than(reading, margin=0):
            return f"the motor of {name} is too hot: its {part} is over {most} C"
        if _has_less_charge(reading, MIN_BATTERY_PERCENT):
            return f"the battery is low, at {reading.battery_percent:g}%"
        return None

    def new_warnings(self, reading: Reading) -> list[str]:
        """Warn, once for each, of the limits that are near."""
        warnings = {
            name: f"the {part} of {name} is at {celsius:g} C. Over {most} C"
            for name, part, celsius, most in self._hotter_than(reading, _MARGIN)
        }
        if _has_less_charge(reading, MIN_BATTERY_PERCENT + _MARGIN):
            warnings["battery"] = (
                f"the battery is at {reading.battery_percent:g}%. Under {MIN_BATTERY_PERCENT}%"
            )
        new = [text for name, text in warnings.items() if name not in self._warned]
        self._warned.update(warnings)
        return [f"Warning: {text}, the robot will stop and lie down." for text in new]

    def _hotter_than(self, reading: Reading, margin: int) -> Iterator[tuple[str, str, float, int]]:
        """Give the joint, part, temperature and limit of each motor within a margin of a limit."""
        for part, celsius, most in (
            ("casing", reading.casing_celsius, MAX_CASING_CELSIUS),
            ("winding", reading.winding_celsius, MAX_WINDING_CELSIUS),
        ):
            if celsius is not None:
                for index in np.flatnonzero(celsius > most - margin).tolist():
                    yield self._joint_names[index], part, celsius[index], most


def _has_less_charge(reading: Reading, percent: int) -> bool:
    return reading.battery_percent is not None and reading.battery_percent < percent
