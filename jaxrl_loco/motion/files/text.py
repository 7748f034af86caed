"""A clip as a text table, with a row a frame."""

import contextlib
import itertools
import re
from collections.abc import Sequence

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.columns import find_columns, unit_of
from jaxrl_loco.motion.files.frames import Clock, Frames
from jaxrl_loco.motion.files.timing import rate_in, rate_of
from jaxrl_loco.tables import Table, looks_numeric, parse_table, to_number, trimmed

_SAMPLED_ROWS = 5


def from_text(content: bytes, joint_names: Sequence[str]) -> Frames:
    table = _without_column_numbers(parse_table(content, least_columns=7))
    if len(table.lines) < 2:
        raise InputError("has fewer than two frames. Give a CSV or NPZ file with a row a frame.")
    samples = _samples(table)
    header = _header(table, samples)
    columns = find_columns(header, samples, joint_names)

    wanted = [*columns.pose, *columns.clocks.values()]
    numbers = _read_numbers(table, len(header), wanted) * _units(table, header)[wanted]
    rows, others = np.split(numbers, [len(columns.pose)], axis=1)
    return Frames(
        layout="CSV",
        rows=rows,
        quaternion_order=columns.quaternion_order,
        clock=_clock(table, dict(zip(columns.clocks, others.T, strict=True))),
        is_named=columns.is_named,
        foreign_names=columns.foreign_names,
        notices=columns.notices,
    )


def _without_column_numbers(table: Table) -> Table:
    """pandas heads unnamed columns 0, 1, 2 and so on."""
    for line, cells in itertools.islice(table.rows(), 1):
        filled = [cell for cell in cells if cell.isdigit()]
        counts = ([str(start + i) for i in range(len(filled))] for start in (0, 1))
        if len(filled) >= 7 and filled in counts:
            names = ["" if cell.isdigit() else cell for cell in trimmed(cells)]
            rows = {number: text for number, text in table.lines.items() if number != line}
            return table._replace(header=table.header or names, lines=rows)
    return table


def _samples(table: Table) -> dict[int, np.ndarray]:
    """The first values of each column of numbers. Any that is malformed is left out."""
    rows = [cells for _, cells in itertools.islice(table.rows(), _SAMPLED_ROWS)]
    columns = enumerate(itertools.zip_longest(*rows, fillvalue=""))
    return {
        index: np.array([to_number(cell, 0) for cell in cells if _is_plain(cell)])
        for index, cells in columns
        if any(map(looks_numeric, cells))
    }


def _is_plain(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d+([.,]\d*)?(e[-+]?\d+)?", cell, re.IGNORECASE))


def _header(table: Table, samples: dict[int, np.ndarray]) -> list[str]:
    """A name for each column, which is empty where the file gives none."""
    line, first = next(table.rows())
    width = max(len(trimmed(first)), max(samples, default=0) + 1)
    if len(table.header) < width / 2:  # It is a title.
        return [""] * width
    counts_rows = 0 in samples and len(samples[0]) > 1 and (np.diff(samples[0]) == 1).all()
    if len(table.header) == width - 1 and counts_rows:  # R gives its index no cell in the header.
        return ["", *table.header]
    if len(table.header) < width:
        raise _ragged(width, line, len(table.header))
    return table.header


def _units(table: Table, header: list[str]) -> np.ndarray:
    """From the names, and from any row of units below them."""
    units = np.array([unit_of(name) for name in header])
    last = table.headings[-1] if table.headings else []
    if table.header in table.headings[:-1] and len(last) <= len(header):
        below = np.array([unit_of(cell) for cell in last])
        units[: len(last)] = np.where(below == 1, units[: len(last)], below)
    return units


def _read_numbers(table: Table, width: int, columns: list[int]) -> np.ndarray:
    with contextlib.suppress(ValueError):  # Plain numbers are read ten times as quickly.
        separator = table.separator.strip(" ") or None
        plain = np.loadtxt(table.lines.values(), delimiter=separator, comments=None, ndmin=2)
        if plain.shape[1] == width:
            return plain[:, columns]
    numbers = np.empty((len(table.lines), len(columns)))
    for row, (line, cells) in zip(numbers, table.rows(), strict=True):
        if not len(trimmed(cells)) <= width <= len(cells):
            raise _ragged(len(trimmed(cells)), line, width)
        row[:] = [to_number(cells[column], line) for column in columns]
    return numbers


def _ragged(found: int, line: int, width: int) -> InputError:
    return InputError(
        f"has {found} columns on line {line}, where {width} are expected. Give every row, and any "
        "header, the same columns."
    )


def _clock(table: Table, columns: dict[str, np.ndarray]) -> Clock:
    titles = " ; ".join(" ".join(cells) for cells in table.headings if cells != table.header)
    rate = rate_in(titles)
    if "period" in columns:
        rate = rate_of(np.median(columns["period"]))
    if "rate" in columns:
        rate = float(columns["rate"][0])
    return Clock(rate, columns.get("time"), columns.get("frame"))
