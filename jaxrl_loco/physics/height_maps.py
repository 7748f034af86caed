"""Reading a user's height map. An `InputError` here goes on from the file's name."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError, first_line, warn
from jaxrl_loco.tables import looks_numeric, parse_table, read_bytes, to_number, trimmed

_MOST_POINTS = 512  # along a side
_TALLEST = 100.0  # m


def read_height_map(path: Path, white: float) -> np.ndarray:
    """Heights in m, with the rows from the top of the page."""
    content = read_bytes(path)
    try:
        if content.startswith(b"\x89PNG"):
            heights = white * _grey_levels(content)
        elif content.startswith(b"\x93NUMPY"):
            heights = np.load(io.BytesIO(content), allow_pickle=False).astype(float)
        else:
            heights = _from_text(content, path)
    except InputError:
        raise
    except (OSError, ValueError, TypeError, SyntaxError, MemoryError) as error:
        raise InputError(f"is damaged ({first_line(error)}). Save it again.") from None
    _check_shape(heights.shape)
    if not (np.abs(heights) <= _TALLEST).all():
        raise InputError(f"has a height that is not finite, or over {_TALLEST:g}. Give metres.")
    return heights


def _grey_levels(content: bytes) -> np.ndarray:
    from PIL import PngImagePlugin

    image = PngImagePlugin.PngImageFile(io.BytesIO(content))
    _check_shape(image.size)
    if image.mode.startswith("I"):
        return np.asarray(image) / 65535
    return np.asarray(image.convert("L")) / 255


def _from_text(content: bytes, path: Path) -> np.ndarray:
    table = parse_table(content, least_columns=2)
    rows = [(line, trimmed(cells)) for line, cells in table.rows()]
    widths = {len(cells) for _, cells in rows}
    # With one of its two cells empty, a first row would pass for a title.
    lost_row = widths == {2} and any(looks_numeric("".join(x)) for x in table.headings)
    if len(widths) != 1 or lost_row:
        raise InputError("is no grid of numbers. Give rows of one length, or a PNG or NPY file.")
    # A spreadsheet's numbered rows and columns leave their corner empty.
    has_corner = not rows[0][1][0] and _counts([to_number(x[0], line) for line, x in rows[1:]])
    grid = np.array([[to_number(x, line) for x in cells] for line, cells in rows[has_corner:]])
    if _counts(grid[:, 0]):
        warn(f"{path}: its first column counts the rows, so is left out.")
        grid = grid[:, 1:]
    if _counts(grid[0]):
        warn(f"{path}: its first row counts the columns, so is left out.")
        grid = grid[1:]
    return grid


def _counts(numbers: ArrayLike) -> bool:
    steps = np.diff(numbers)
    return len(steps) > 1 and bool((steps == 1).all())


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not 2 <= min(shape) <= max(shape) <= _MOST_POINTS:
        raise InputError(f"has shape {shape}. Give a grid of 2 to {_MOST_POINTS} points a side.")
