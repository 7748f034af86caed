"""The values within which a signal may be fixed, from what its controller was trained on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.control.controller import Signals
from jaxrl_loco.hardware.control.onnx_file import OnnxFile

_HIGHEST_BASE = 1.5  # m over the ground
_SI = "in SI units, such as metres, radians and seconds"


def require_trained_values(file: OnnxFile, fixed: Signals) -> None:
    """Each value must already have its signal's size."""
    parts = file.stored_config["task"].get("command_parts", {})
    for name, value in fixed.items():
        part = parts.get(name, {})
        rows = _choices(part, len(value))
        if rows is not None:
            if not np.isclose(rows, value, atol=1e-3).all(axis=1).any():
                choices = " or ".join(map(_text, rows))
                raise InputError(f"Give {name} as {choices}, as it was trained.")
            continue
        recorded = file.facts.get("signal_ranges", {}).get(name)
        low, high, unit = (*recorded, _SI) if recorded else _range(name, part)
        if np.any((value < np.float32(low)) | (value > np.float32(high))):
            raise InputError(f"Give {name} from {_text(low)} to {_text(high)}, {unit}.")


def _function(part: Mapping[str, Any]) -> str:
    return part.get("function", {}).get("$function", "")


def _choices(part: Mapping[str, Any], size: int) -> np.ndarray | None:
    """Give the values [N, size] of a command part that takes only a few."""
    if _function(part) == "commands.one_hot":
        rows = np.eye(size)
    elif _function(part) == "commands.one_of":
        rows = np.reshape(part["params"]["rows"], (-1, size))
    else:
        return None
    first = min(int(np.ravel(part["low"])[0]), len(rows) - 1)
    return rows[first : max(math.ceil(np.ravel(part["high"])[0]), first + 1)]


def _range(name: str, part: Mapping[str, Any]) -> tuple[Any, Any, str]:
    """What a user's own function makes of a draw is not known, so the draw's size bounds it."""
    if name == "height_scan":
        return 0.0, _HIGHEST_BASE, "in metres"
    if _function(part) == "commands.as_drawn":
        return part["low"], part["high"], _SI
    if _function(part) == "commands.heading_error":
        return -math.pi, math.pi, "in radians"
    drawn = np.abs([part.get("low", 0), part.get("high", 0)]).max()
    return -max(drawn, 1), max(drawn, 1), _SI


def _text(numbers: Any) -> str:
    return ",".join(f"{x:g}" for x in np.ravel(numbers))
