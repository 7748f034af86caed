"""Reading a user's height map. An `InputError` here goes on from the file's name."""

import io
import itertools
import re
from pathlib import Path

import numpy as np

from jaxrl_loco.errors import InputError, first_line, warn
from jaxrl_loco.tables import Table, looks_numeric, parse_table, read_bytes, to_number, trimmed

MOST_POINTS = 512  # along a side
_LARGEST_TEXT = 32 * (MOST_POINTS + 1) ** 2  # bytes: the largest grid, with every digit written
_FAR_FROM_ZERO = 1.0  # m
_TINT = 8  # grey levels between a pixel's channels
_GAP = re.compile(r"|na|n/a|null|none|-+|\?|#.*", re.IGNORECASE)


def read_height_map(path: Path, white: float) -> np.ndarray:
    """Returns heights in m, with the rows from the top of the page."""
    content = read_bytes(path)
    try:
        if content.startswith(b"\x89PNG"):
            return white * _grey_levels(content)
        is_array = content.startswith(b"\x93NUMPY")
        numbers, names = (_from_array(content), []) if is_array else _from_text(content)
    except InputError:
        raise
    except (OSError, ValueError, TypeError, SyntaxError, MemoryError) as error:
        raise InputError(f"is damaged ({first_line(error)}). Save it again.") from None

    heights = _from_points(numbers, names)
    if heights is None:
        heights = _without_axes(numbers, path)
    _check_shape(heights.shape)
    if not np.isfinite(heights).all():
        raise InputError("has a height that is not finite. Fill every gap.")
    if max(heights.min(), -heights.max()) > _FAR_FROM_ZERO:
        warn(f"{path}: its heights are taken from its lowest point, at {heights.min():g} m.")
        return heights - heights.min()
    return heights


def _grey_levels(content: bytes) -> np.ndarray:
    from PIL import PngImagePlugin

    image = PngImagePlugin.PngImageFile(io.BytesIO(content))
    _check_shape(image.size)
    if image.mode.startswith("I"):
        return np.asarray(image) / 65535
    pixels = np.asarray(image.convert("RGBA"))
    if np.ptp(pixels[..., :3], axis=-1).max() > _TINT:
        raise InputError(
            "is in colour, and brightness does not give the heights of a colour map. Save it in "
            "greyscale, with black lowest, or give the heights as a CSV or NPY grid."
        )
    if not pixels[..., 3].all():
        raise InputError("has transparent pixels, which have no height. Fill them with a grey.")
    return pixels[..., :3].mean(axis=-1) / 255


def _from_array(content: bytes) -> np.ndarray:
    array = np.load(io.BytesIO(content), allow_pickle=False)
    _check_table_shape(array.shape)
    return array.astype(float)


def _from_text(content: bytes) -> tuple[np.ndarray, list[str]]:
    """Returns the numbers, and any names of their columns. An axis's corner cell is NaN."""
    if len(content) > _LARGEST_TEXT:
        raise InputError(
            f"is {len(content) / 1e6:.0f} MB of text, which is too much for a grid of "
            f"{MOST_POINTS} points a side. Give a coarser one."
        )
    table = parse_table(content, least_columns=2)
    _refuse_lost_rows(table)
    width = max((len(trimmed(cells)) for _, cells in itertools.islice(table.rows(), 2)), default=0)
    if not width:
        raise InputError("is no grid of numbers. Give rows of one length, or a PNG or NPY file.")
    _check_table_shape((len(table.lines), width))

    numbers = np.full((len(table.lines), width), np.nan)
    for index, (line, cells) in enumerate(table.rows()):
        if len(cells := trimmed(cells)) != width:
            raise InputError(
                f"is no grid of numbers: line {line} has {len(cells)}, and another has {width}. "
                "Give rows of one length."
            )
        skip = index == 0 and not looks_numeric(cells[0])
        numbers[index, skip:] = [to_number(cell, line) for cell in cells[skip:]]
    if not (_is_monotonic(numbers[0, 1:]) and _is_monotonic(numbers[1:, 0])):
        line, cells = next(table.rows())
        numbers[0, 0] = to_number(cells[0], line)
    return numbers, table.header


def _refuse_lost_rows(table: Table) -> None:
    """With enough of its cells empty, a first row would pass for a title."""
    for cells in table.headings:
        is_data = all(looks_numeric(cell) or _GAP.fullmatch(cell) for cell in cells)
        if is_data and any(map(looks_numeric, cells)):
            raise InputError("is no grid of numbers: its first row has gaps. Fill every gap.")


def _from_points(numbers: np.ndarray, names: list[str]) -> np.ndarray | None:
    """Returns the grid that rows of x, y and z fill, or None if the rows are not points."""
    letters = [re.sub(r"[\W_].*", "", name).lower() for name in names]
    is_named = {"x", "y"} <= set(letters) and len(letters) >= numbers.shape[1]
    letters = letters[: numbers.shape[1]]
    if not is_named and not (3 <= numbers.shape[1] <= 7 and len(numbers) > numbers.shape[1]):
        return None
    columns = [0, 1, 2]
    if is_named:
        others = [index for index, x in enumerate(letters) if x not in ("x", "y")]
        if not others:
            raise InputError("has columns of x and y, and none of heights. Add one named z.")
        height = letters.index("z") if "z" in letters else others[-1]
        columns = [letters.index("x"), letters.index("y"), height]
    x, y, z = numbers[:, columns].T
    (xs, across), (ys, down) = (np.unique(along, return_inverse=True) for along in (x, y))
    is_filled = len(xs) * len(ys) == len(z) == len(np.unique(down * len(xs) + across))
    if is_filled and min(len(xs), len(ys)) > 1:
        grid = np.empty((len(ys), len(xs)))
        grid[down, across] = z
        return _evenly(_evenly(grid.T, xs).T, ys)[::-1]
    # In a narrow strip of heights, neighbouring columns are alike.
    if is_named or (len(z) > 3 * numbers.shape[1] and np.abs(x - y).mean() > 0.2):
        raise InputError(
            "is a list of x, y, z points that do not fill a grid. Give one point for every pair of "
            "x and y, or a grid of heights alone."
        )
    return None


def _without_axes(numbers: np.ndarray, path: Path) -> np.ndarray:
    """A first column of y and a first row of x place the heights, and are none themselves."""
    has_corner = bool(np.isnan(numbers[0, 0]))
    has_y, has_x = _begins_with_axis(numbers.T, has_corner), _begins_with_axis(numbers, has_corner)
    grid = numbers[has_x:, has_y:]
    if has_y:
        warn(f"{path}: its first column places the rows, so is not read as heights.")
        ys = numbers[has_x:, 0]
        # A spreadsheet numbers its rows down the page, and y runs up it.
        grid = grid if _counts(ys) else _evenly(grid, ys)[::-1]
    if has_x:
        warn(f"{path}: its first row places the columns, so is not read as heights.")
        grid = _evenly(grid.T, numbers[0, has_y:]).T
    return grid


def _begins_with_axis(numbers: np.ndarray, has_corner: bool) -> bool:
    """A ramp's first row rises too, but it is no further from the second than the third is."""
    rows = numbers[:3, 1:]
    if _counts(numbers[0]) or _counts(rows[0]):
        return True
    if len(rows) < 3 or not _is_monotonic(rows[0]):
        return False
    first_step, second_step = np.abs(np.diff(rows, axis=0)).max(axis=1)
    return has_corner or bool(first_step > 3 * second_step + 0.1)


def _evenly(grid: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Resample rows that lie at these places, evenly from the least place to the greatest."""
    order = np.argsort(places)
    even = np.linspace(places.min(), places.max(), len(places))
    return np.array([np.interp(even, places[order], column) for column in grid[order].T]).T


def _is_monotonic(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return len(steps) > 1 and bool((steps > 0).all() or (steps < 0).all())


def _counts(numbers: np.ndarray) -> bool:
    return _is_monotonic(numbers) and bool((np.diff(numbers) == 1).all())


def _check_table_shape(shape: tuple[int, ...]) -> None:
    """A table may also have axes, or be a list of points."""
    if len(shape) != 2 or min(shape) < 2 or np.prod(shape) > 4 * (MOST_POINTS + 1) ** 2:
        _check_shape(shape)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not 2 <= min(shape) <= max(shape) <= MOST_POINTS:
        raise InputError(f"has shape {shape}. Give a grid of 2 to {MOST_POINTS} points a side.")
