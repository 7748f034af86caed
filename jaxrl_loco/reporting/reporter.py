"""What the training loop tells its reporters."""

from typing import Protocol

# One iteration: `iteration`, `steps`, `seconds`, and a number for each tag that has one.
Row = dict[str, float]


class Reporter(Protocol):
    def report(self, row: Row) -> None: ...

    def close(self) -> None: ...
