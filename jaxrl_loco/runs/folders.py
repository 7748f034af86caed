"""Run folders. One is data: opening it executes nothing from it."""

import contextlib
import dataclasses
import datetime
import errno
import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import jax

from jaxrl_loco.config.own_code import lacks_code
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import Actor, Weights
from jaxrl_loco.paths import PathLike, expand_home
from jaxrl_loco.pretrained import is_pretrained, locate_export
from jaxrl_loco.runs.checkpoints import Checkpoints, Saved
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.fingerprints import Fingerprints, edited_functions, refuse_edited_inputs
from jaxrl_loco.runs.manifest import (
    Origin,
    config_in,
    read_manifest,
    stored_fingerprints,
    with_code,
    write_manifest,
)
from jaxrl_loco.runtime import hosts

METRICS = "metrics.jsonl"
DEMONSTRATIONS = "demonstrations.npz"
BEST, TEACHER = "best", "teacher"  # Folders in a run that are runs of their own, with only weights.

_RUNS = Path("runs")
_ORIGIN = "origin"
_LOCK = ".lock"
_DEEPEST_PATH = 135  # characters within a run, while Orbax writes a checkpoint


@dataclasses.dataclass(frozen=True)
class Run:
    """A run's folder, and the config that it was trained with."""

    path: Path
    config: Config

    def __fspath__(self) -> str:
        return str(self.path)


def checkpoints_of(run: Run) -> Checkpoints:
    return Checkpoints(run.path / "checkpoints")


def origin_of(run: Run) -> Checkpoints:
    """Holds the weights that a run started from, if they were another run's."""
    return Checkpoints(run.path / _ORIGIN)


def is_finished(run: Run) -> bool:
    """Whether it has a sound checkpoint of its last iteration."""
    return checkpoints_of(run).at(run.config.iterations, "state") is not None


def newest_agent(run: Run) -> Saved:
    if (saved := checkpoints_of(run).newest("agent")) is None:
        raise InputError(
            f"{run.path} has no checkpoint yet. Let it train, with --resume if it stopped."
        )
    return saved


def actor_in(agent: Saved, actor: Actor) -> Weights:
    like = jax.eval_shape(lambda: actor.init(jax.random.PRNGKey(0)))
    return agent.restore({"actor": like})["actor"]


def create_run(
    config: Config,
    path: PathLike | None,
    populate: Callable[[Run], None] = lambda run: None,
    fingerprints: Fingerprints | None = None,
    origin: Origin | None = None,
) -> Run:
    def make_folder() -> str:
        try:
            folder = _new_folder(config.name) if path is None else _empty_folder(path)
            _require_room_for_paths(folder)
            (folder / _LOCK).touch(exist_ok=False)  # Of two that found it empty, only one can.
        except OSError as error:
            raise InputError(f"Cannot write the run ({error}). Choose another --run_dir.") from None
        return str(folder)

    run = Run(Path(hosts.from_writer(make_folder)), config)
    populate(run)
    if hosts.is_writer():
        # Last, because this is what makes the folder a run.
        write_manifest(run.path, config, fingerprints or {}, origin)
    return run


@contextlib.contextmanager
def claim(run: Run) -> Iterator[None]:
    """Be the run's only trainer. The system lets go of the lock however the process ends."""
    lock = filelock.FileLock(run.path / _LOCK, timeout=0)

    def acquire() -> str:
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another process is training {run.path}. Stop it first.") from None
        except OSError as error:
            raise InputError(f"Cannot write the run ({error}). Copy it elsewhere.") from None
        return ""

    hosts.from_writer(acquire)
    try:
        yield
    finally:
        lock.release()


def discard_if_unstarted(run: Run, keep_folder: bool) -> None:
    """Remove what a new run has written, and nothing else."""
    if not hosts.is_writer() or (run.path / METRICS).exists():
        return
    with contextlib.suppress(OSError):
        for name in (_ORIGIN, TEACHER, "wandb"):
            shutil.rmtree(run.path / name, ignore_errors=True)
        for name in ("config.json", DEMONSTRATIONS, "wandb_id", _LOCK):
            (run.path / name).unlink(missing_ok=True)
        if not keep_folder:
            run.path.rmdir()


def locate_run(path: PathLike) -> Path:
    if is_pretrained(path):
        return locate_export(path).parent
    if Path(path) == Path("latest", BEST) and not os.path.exists(path):  # noqa: PTH110
        return _latest() / BEST
    return _latest() if os.fspath(path) == "latest" else expand_home(path)


def open_run(path: PathLike, config: Config | PathLike | None = None) -> Run:
    """Open a run folder, or `"latest"`. `config` only supplies the user's own code."""
    folder = locate_run(path)
    stored = read_manifest(folder)
    if stored is None:
        raise InputError(
            f"{folder} is not a run: it has no readable config.json. {_instead(folder)}"
        )
    trained_with = config_in(stored, folder / "config.json")
    if config is None and isinstance(path, Run):
        config = path.config
    run = Run(folder.absolute(), with_code(trained_with, config))
    if config is not None and not lacks_code(run.config):
        refuse_edited_inputs(edited_in(run), run.config.networks.actor_inputs)
    return run


def edited_in(run: Run) -> list[str]:
    """The paths of those of its own functions that have changed since it was trained."""
    return edited_functions(run.config, stored_fingerprints(run.path))


def _instead(folder: Path) -> str:
    with contextlib.suppress(OSError, ValueError):
        if (export := folder / "controller.onnx").exists():
            return f"Did you mean {export}?"
        for near in (*sorted(folder.glob("*/"), reverse=True), *folder.parents[:2]):
            if read_manifest(near):
                return f"Did you mean {near}?"
    return "Give a folder that training made, such as runs/<config>/<time>, or 'latest'."


def runs_under(folder: Path = _RUNS) -> Iterator[Path]:
    """To two levels down, from the one that was last started or resumed."""
    candidates = [*folder.glob("*/config.json"), *folder.glob("*/*/config.json")]
    for path in sorted(candidates, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        if read_manifest(path.parent) and not read_manifest(path.parent.parent):  # Not its best.
            yield path.parent


def _latest() -> Path:
    for run in runs_under():
        return run
    raise InputError(f"There is no run under {_RUNS.absolute()}. Train one, or give a run's path.")


def _new_folder(name: str) -> Path:
    time = datetime.datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    attempts = itertools.count(2)
    folder = _RUNS.absolute() / name / time
    folder.parent.mkdir(parents=True, exist_ok=True)
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = folder.with_name(f"{time}_{next(attempts)}")
        else:
            return folder


def _require_room_for_paths(folder: Path) -> None:
    """Windows allows 260 characters by default, which would show only at the first checkpoint."""
    probe = folder / ("x" * _DEEPEST_PATH)
    try:
        probe.touch()
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.ENOENT, errno.EINVAL):
            raise
        raise InputError(
            f"{folder} is too long a path for this system, since checkpoints need {_DEEPEST_PATH} "
            "more characters. Choose a shorter --run_dir or --out."
        ) from None
    probe.unlink(missing_ok=True)


def _empty_folder(path: PathLike) -> Path:
    folder = expand_home(path).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(
            f"{folder} is not empty. Choose another --run_dir, or continue a run with --resume."
        )
    return folder
