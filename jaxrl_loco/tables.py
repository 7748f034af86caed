"""Tables of numbers in text files, as people and spreadsheets save them.

An `InputError` here goes on from the file's name.
"""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxrl_loco.errors import InputError

LARGEST_FILE = 50 * 10**6  # bytes
TIME = "t|(sim|elapsed)?times?|(time)?stamps?|seconds"  # what a column of times is called

_MOST_LINES = 500_000
_LONGEST_LINE = 100_000
_COMMENT = re.compile(r"```|#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #DIV/0!
# Wider than what can be read, so that a row of `(0.5)` or `2 rad` is not taken for a title.
_NUMBER = re.compile(r"\W{0,2}(\d[\d.,]*+(e[-+]?\d+)?|nan|inf)(\W\D{0,3})?", re.IGNORECASE)


class Table(NamedTuple):
    header: list[str]  # empty if there is none
    headings: list[list[str]]  # the cells of every line above the rows, the header among them
    lines: dict[int, str]  # the rows' text, by line number
    separator: str

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each one's line number and cells."""
        return ((number, _cells(line, self.separator)) for number, line in self.lines.items())


def read_table(path: Path, least_columns: int) -> Table:
    return parse_table(read_bytes(path), least_columns)


def parse_table(content: bytes, least_columns: int) -> Table:
    """Of the headings with `least_columns` or more, the header has the most distinct names."""
    lines = _filled_lines(content)
    body = {number: line for number, line in lines.items() if not _COMMENT.match(line)}
    typical = list(body.values())[len(body) // 2] if body else ""
    separator = next((x for x in ";\t,|" if x in typical), " ")
    numeric = (number for number, line in body.items() if _is_numeric(_cells(line, separator)))
    first = next(numeric, _MOST_LINES + 1)

    # NumPy writes its header as a comment.
    above = (line.lstrip("# ") for number, line in lines.items() if number < first)
    headings = [trimmed(_cells(line, separator)) for line in above]
    wide = (cells for cells in headings if len(cells) >= least_columns and not _is_numeric(cells))
    header = max(wide, key=lambda cells: len(set(cells)), default=[])
    rows = {number: line for number, line in body.items() if number >= first}
    return Table(header, headings, rows, separator)


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    filled = [index for index, cell in enumerate(cells) if cell]
    return cells[: max(filled, default=-1) + 1]


def looks_numeric(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def to_number(cell: str, line: int) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise InputError(f"has {cell[:30]!r} on line {line}. Give a plain number there.") from None


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > LARGEST_FILE:
        raise InputError("is over 50 MB. Cut out the stretch that you want.")
    return content


def _filled_lines(content: bytes) -> dict[int, str]:
    """Those that hold anything, by number."""
    lines = content.decode(json.detect_encoding(content), "replace").splitlines()
    if len(lines) > _MOST_LINES or max(map(len, lines), default=0) > _LONGEST_LINE:
        raise InputError(
            f"has over {_MOST_LINES:,} lines, or one of over {_LONGEST_LINE:,} characters. Give a "
            "row a frame, of the stretch that you want."
        )
    numbered = enumerate(lines, start=1)
    return {number: line.strip(" ") for number, line in numbered if line.strip(',;|"\t ')}


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip().strip("'") for cell in cells]


def _is_numeric(cells: list[str]) -> bool:
    numbers = sum(map(looks_numeric, cells))
    return numbers > max(1, sum(map(bool, cells)) / 2)
