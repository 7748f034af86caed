"""The failures that the commands report in one message, with no traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the fix."""


class TrainingError(RuntimeError):
    """Training cannot go on. The run's checkpoints are intact."""


class PeerError(TrainingError):
    """One host of several has failed, so they cannot shut down together."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped training, and a checkpoint has been saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or else all of them."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values()) or 'nothing'}."
