"""metrics.jsonl: one JSON object for each iteration."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from jaxrl_loco.errors import warn
from jaxrl_loco.paths import writing
from jaxrl_loco.reporting.logger import Row


class MetricsFile:
    def __init__(self, path: Path, after_iteration: int) -> None:
        """Go on after an iteration. Later rows will be computed again, so they are cut."""
        self.earlier_seconds = 0.0
        kept_bytes = 0
        for row, end in _whole_rows(path):
            if row["iteration"] > after_iteration:
                break
            self.earlier_seconds = row["seconds"]
            kept_bytes = end
        with writing(path):
            if not after_iteration and read_rows(path):
                names = (path.with_suffix(f".{number}.jsonl") for number in itertools.count(1))
                kept = path.rename(next(name for name in names if not name.exists()))
                warn(f"The run has no checkpoint, so it starts again. Its metrics are in {kept}.")
            self._path = path
            self._file = path.open("a+b")
            self._file.truncate(kept_bytes)
            self._file.seek(max(kept_bytes - 1, 0))
            if self._file.read() not in (b"", b"\n"):
                self._file.write(b"\n")

    def report(self, row: Row) -> None:
        with writing(self._path):
            self._file.write(json.dumps(row).encode() + b"\n")
            self._file.flush()

    def close(self) -> None:
        with writing(self._path):
            self._file.close()


def read_rows(path: Path) -> list[Row]:
    return [row for row, _ in _whole_rows(path)]


def _whole_rows(path: Path) -> Iterator[tuple[Row, int]]:
    """Each row, and the offset of its end. A half row or a stray line is passed over."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                row = json.loads(line)
            except ValueError:
                continue
            if isinstance(row, dict) and {"iteration", "seconds"} <= set(row):
                yield row, file.tell()
