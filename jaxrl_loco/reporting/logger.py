"""What the training loop tells its loggers."""

from typing import Protocol

# One iteration: `iteration`, `steps`, `seconds`, and a number for each tag that has one.
Row = dict[str, float]


class Logger(Protocol):
    def report(self, row: Row) -> None:
        """Called after each iteration."""

    def close(self) -> None:
        """Called once, however training ends."""
