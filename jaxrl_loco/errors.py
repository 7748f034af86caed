"""The failures that the commands report in one message, with no traceback."""

import difflib
import importlib
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

# On Windows, one process can ask another to stop only with SIGBREAK.
STOP_SIGNALS = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, x)]


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the fix."""


class TrainingError(RuntimeError):
    """Training cannot go on. The run's checkpoints are intact."""


class PeerError(TrainingError):
    """One host of several has failed, so they cannot shut down together."""


class ExportError(RuntimeError):
    """An exported controller failed its own check."""


class WriteError(ExportError, OSError):
    """A file could not be written, and any earlier one is as it was."""


class SafetyStop(RuntimeError):
    """A robot was left damping, for the reason given."""

    def __str__(self) -> str:
        return f"Stopped, because {self.args[0]}."


class Interrupted(KeyboardInterrupt):
    """A signal stopped training, and a checkpoint has been saved; or it stopped a robot."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it can leave a worker process."""
        return type(self), (str(self), self.signal_number)


def import_extra(module: str, extra: str) -> Any:
    """A module that only this optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'That needs the {extra} extra ({error}). In your clone, run: pip install ".[{extra}]"'
        ) from None


@contextmanager
def users_code(what: str, fix: str) -> Iterator[None]:
    """Report whatever is raised inside as bad input."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what} ({first_line(error)}). {fix}") from error


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def printable(text: object) -> str:
    """A user's text, with anything that a terminal would act on spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def suggest(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the known name nearest to a misspelt one, or else all of them."""
    by_lower_case = {candidate.lower(): prefix + candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values()) or 'nothing'}."
