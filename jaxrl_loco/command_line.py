"""What the commands share: parsing flags, and turning failures into exit statuses."""

import gc
import math
import os
import select
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from absl import flags

from jaxrl_loco.errors import (
    STOP_SIGNALS,
    ExportError,
    InputError,
    Interrupted,
    PeerError,
    SafetyStop,
    TrainingError,
    printable,
    suggest,
)


def define_device_flag(values: flags.FlagValues) -> None:
    flags.DEFINE_enum("device", None, ["cpu", "gpu", "tpu"], "Default: the best available.", values)


def define_run_flags(values: flags.FlagValues, meaning: str) -> None:
    """For a command that uses a trained run."""
    flags.DEFINE_string("run", None, meaning, values)
    flags.DEFINE_string("config", None, "The file with the run's custom functions.", values)
    define_device_flag(values)


def define_live_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("live", False, "Serve a live viewer, for a browser.", values)
    flags.DEFINE_string("host", "127.0.0.1", "Viewer address; default loopback.", values)
    flags.DEFINE_integer(
        "port", 8080, "Viewer port, or the next free.", 1, 65535, flag_values=values
    )


def require_live(values: flags.FlagValues) -> None:
    if not values.live and (values["host"].present or values["port"].present):
        raise InputError("--host and --port are for the live viewer. Add --live.")


def define_wire_flags(values: flags.FlagValues) -> None:
    """For a command that speaks Unitree's protocol."""
    flags.DEFINE_enum("robot", None, ["go2", "g1"], "go2 or g1.", values)
    flags.DEFINE_string("interface", None, "The network interface: lo for a rehearsal.", values)
    flags.DEFINE_integer(
        "domain", 0, "The DDS domain. A real robot's is 0, the default.", flag_values=values
    )
    flags.DEFINE_float("seconds", None, "Time limit, s.", flag_values=values)


def parse_flags(
    values: flags.FlagValues,
    arguments: Sequence[str],
    usage: str,
    most_files: int = 0,
    advice: str = "",
) -> list[str]:
    """Returns the arguments that are not flags. `advice` follows the refusal of a flag."""
    if {"-h", "--help"} & set(arguments):
        print(usage)
        for name in values:
            print(f"  --{name:<15}{values[name].help}")
        sys.exit(0)
    values.set_gnu_getopt()
    try:
        _, *files = values(["jaxrl_loco", *arguments])
    except flags.UnrecognizedFlagError as error:
        hint = suggest(error.flagname, values, prefix="--")
        raise InputError(f"There is no flag --{error.flagname}. {hint}{advice}") from None
    except flags.Error as error:
        raise InputError(f"{error}. See --help.") from None
    if len(files) > most_files:
        raise InputError(f"Unexpected argument {files[-1]!r}. Write --flag=VALUE; see --help.")
    return files


def parse_run_flags(values: flags.FlagValues, arguments: Sequence[str], usage: str) -> None:
    parse_flags(values, arguments, usage)
    if not values.run:
        raise InputError("Say which run to use, as in --run=latest.")


def parse_wire_flags(values: flags.FlagValues, arguments: Sequence[str], usage: str) -> None:
    parse_flags(values, arguments, usage)
    if not values.robot or not values.interface:
        raise InputError("Say which robot, and where, as in --robot=go2 --interface=lo.")
    require_positive(values, "seconds")


def require_positive(values: flags.FlagValues, *names: str) -> None:
    for name in names:
        value = values[name].value
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} cannot be {value:g}. Give a finite number above 0.")


def start_jax(
    device: str | None, join_hosts: Callable[[], None] = lambda: None, trains: bool = False
) -> None:
    from jaxrl_loco.runtime import devices  # Late, so that --help need not load JAX.

    if not trains:  # JAX would take three quarters of a GPU's memory from a run beside it.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    devices.fit_thread_pool()
    if device:
        devices.choose(device)
    join_hosts()
    if device:
        devices.require(device)
    devices.cache_compilations()
    devices.omit_source_lines()


def leave_at_once_on_signals() -> None:
    """With no waiting for a compiler's thread. The training loop has a handler of its own."""

    def leave(number: int, frame: object) -> NoReturn:
        if os.isatty(1):
            os.write(1, b"\x1b[?25h\n")  # A live view hides the cursor.
        os._exit(128 + number)

    for number in STOP_SIGNALS:
        signal.signal(number, leave)


def run(command: Callable[[Sequence[str]], None]) -> NoReturn:
    """Be this process's whole program."""
    # Importing and tracing make a million objects that last. Sweeping them again and again, and
    # once more at the exit, would take a second.
    gc.set_threshold(100_000)
    status = exit_status(command, sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def exit_status(command: Callable[[Sequence[str]], None], arguments: Sequence[str]) -> int:
    """0 when done, 2 for bad input, 128 + N after signal N, and otherwise 1."""
    try:
        command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        if not _reader_has_left():
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, TrainingError, ExportError, SafetyStop) as error:
        print(*map(printable, f"error: {error}".split("\n")), sep="\n", file=sys.stderr)
        if isinstance(error, PeerError):
            sys.stderr.flush()
            os._exit(1)  # A normal exit would wait minutes for the other hosts.
        return 2 if isinstance(error, InputError) else 1
    except Interrupted as stop:
        print(printable(stop), file=sys.stderr)
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _reader_has_left() -> bool:
    """As `head` does."""
    if not hasattr(select, "poll"):
        return False
    poller = select.poll()
    poller.register(1, select.POLLERR | select.POLLHUP)
    return bool(poller.poll(0))
