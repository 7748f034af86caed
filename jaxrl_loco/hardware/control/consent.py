"""Asking a person, at the terminal, before a robot is taken from its own controller."""

import sys

from jaxrl_loco.errors import InputError


def ask_to_release(warning: str) -> None:
    """Return only if the answer is yes."""
    if sys.stdin is None or not sys.stdin.isatty():
        raise InputError(
            f"There is no terminal to ask at, so the robot was left as it is. {warning} To agree "
            "to that beforehand, give --release."
        )
    print(f"{warning}\nRelease it? Type yes or no: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("The answer was not yes, so the robot was left as it is.")
