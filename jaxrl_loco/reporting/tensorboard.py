"""TensorBoard events, against environment steps."""

from pathlib import Path

from jaxrl_loco.reporting.reporter import Row


class TensorBoard:
    def __init__(self, folder: Path, after_steps: int) -> None:
        """Events that a stopped run wrote after `after_steps` are hidden, to be written again."""
        from tensorboardX import SummaryWriter  # Slow to import, and only training needs it.

        self._writer = SummaryWriter(str(folder), purge_step=after_steps + 1, flush_secs=5)

    def report(self, row: Row) -> None:
        for tag, value in row.items():
            if "/" in tag:
                self._writer.add_scalar(tag, value, row["steps"])

    def close(self) -> None:
        self._writer.close()
