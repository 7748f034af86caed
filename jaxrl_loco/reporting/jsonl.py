"""metrics.jsonl: one JSON object for each iteration."""

import json
from pathlib import Path

from jaxrl_loco.reporting.reporter import Row


class MetricsFile:
    def __init__(self, path: Path, after_iteration: int) -> None:
        """Go on after an iteration. Later rows will be computed again, so they are cut."""
        self.earlier_seconds = 0.0
        self._file = path.open("a+b")
        self._file.seek(0)
        kept_bytes = 0
        for line in self._file:
            try:
                row = json.loads(line)
            except ValueError:  # Half a row, from a run that was killed.
                break
            if row["iteration"] > after_iteration:
                break
            self.earlier_seconds = row["seconds"]
            kept_bytes += len(line)
        self._file.seek(kept_bytes)
        self._file.truncate()

    def report(self, row: Row) -> None:
        self._file.write(json.dumps(row).encode() + b"\n")
        self._file.flush()

    def close(self) -> None:
        self._file.close()
