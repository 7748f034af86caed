"""TensorBoard events, against environment steps."""

from pathlib import Path

from jaxrl_loco.reporting.logger import Row


class TensorBoard:
    def __init__(self, folder: Path, after_steps: int) -> None:
        """Events that a stopped run wrote after `after_steps` are hidden, to be written again."""
        from tensorboardX import FileWriter  # Slow to import, and only training needs it.
        from tensorboardX.proto.event_pb2 import Event, SessionLog

        self._writer = FileWriter(str(folder), flush_secs=5)
        self._writer.add_event(Event(session_log={"status": SessionLog.START}), after_steps + 1)

    def report(self, row: Row) -> None:
        from tensorboardX.proto.summary_pb2 import Summary

        values = [{"tag": tag, "simple_value": value} for tag, value in row.items() if "/" in tag]
        self._writer.add_summary(Summary(value=values), row["steps"])  # One event for them all.

    def close(self) -> None:
        self._writer.close()
