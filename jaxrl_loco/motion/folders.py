"""A folder of clips: reading them all, leaving out what is flawed, and saying so once."""

import collections
import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rich.console
import rich.progress

from jaxrl_loco.errors import InputError, printable
from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.files.reading import read_poses
from jaxrl_loco.motion.files.timing import resample
from jaxrl_loco.motion.flaws import sound_stretches
from jaxrl_loco.paths import expand_home
from jaxrl_loco.robots.robot import Robot

_SUFFIXES = (".csv", ".tsv", ".npz", ".npy", ".json", ".pkl", ".pickle", ".txt")
_MOST_ROWS = 4_000_000  # 22 hours at 50 Hz, or 5 GB of a G1's tables with their mirror images
_MOST_NAMED = 5  # of each kind of flaw


class Take(NamedTuple):
    """What was kept of one file."""

    name: str  # its path within the folder
    stretches: list[np.ndarray]  # each [T, 7 + J]


@functools.lru_cache(maxsize=1)
def read_folder(clip: Clip, robot: Robot, dt: float) -> list[Take]:
    """Read every clip under `clip.file` with that clip's settings, in the order of their names."""
    assert clip.file
    folder = expand_home(clip.file)
    if not folder.is_dir():
        raise InputError(
            f"The clips' folder {clip.file} is not here. Put it back, or give other clips: "
            "--clips to evaluate, --clip to play, and --config.task.clip.file to train."
        )
    if clip.start_seconds or clip.end_seconds:
        raise InputError(
            f"{clip.file} is a folder, whose clips are used whole. Leave out "
            "task.clip.start_seconds and end_seconds, or give one file."
        )
    kinematics = Kinematics(robot)
    takes, notes, seconds = [], collections.defaultdict(list), 0.0
    for path in _with_progress(_clip_files(folder)):
        name = path.relative_to(folder).as_posix()
        try:
            poses = read_poses(path, kinematics, clip.fps, clip.quaternion_order, clip.joint_order)
        except InputError as error:
            notes["unreadable file"].append(f"{name} {error}")
            continue
        if (seconds + poses.timing.times[-1]) / dt > _MOST_ROWS:
            raise InputError(
                f"{clip.file} passes {_MOST_ROWS * dt / 3600:.0f} hours at {name}. Give fewer "
                "clips, or check that file's times."
            )
        times = np.arange(0, poses.timing.times[-1], dt)
        seconds += len(times) * dt
        for notice in poses.notices:  # Without its own distance, so that files share a line.
            notes["file that " + re.sub(r"\S+ cm\b", "far", notice.rstrip("."))].append(name)
        if len(times) < 2:
            notes["unreadable file"].append(f"{name} is shorter than two control steps.")
            continue
        rows = resample(poses.rows, poses.timing, times)
        rows[:, 7:] = rows[:, 7:].clip(*kinematics.limits.T)
        is_missing = poses.timing.in_long_gaps(times)
        stretches, flaws = sound_stretches(rows, dt, kinematics, is_missing, clip.upright_only)
        for kind, when in flaws:
            notes[kind].append(f"{name} frame {np.searchsorted(poses.timing.times, when) + 1}")
        takes += [Take(name, [x.astype(np.float32) for x in stretches])] if stretches else []

    kept = dt * sum(len(x) for take in takes for x in take.stretches)
    summary = f"Clips {clip.file}: {kept / 60:.1f} minutes kept, from {len(takes)} files; "
    summary += f"{round(seconds - kept)} s left out."
    for line in (summary, *(_note(kind, places) for kind, places in notes.items())):
        print(printable(line), file=sys.stderr)
    if not takes:
        raise InputError(
            f"{clip.file} has no clip that can be followed. Give {', '.join(_SUFFIXES)} files. "
            "Convert BVH files first, with python -m jaxrl_loco.retarget."
        )
    return takes


def _clip_files(folder: Path) -> list[Path]:
    """Hidden files are left out, such as those that macOS adds to an archive."""
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)
    shown = (x for x in paths if not any(part[0] == "." for part in x.relative_to(folder).parts))
    return sorted(path for path in shown if path.is_file())


def _with_progress(paths: list[Path]) -> Iterator[Path]:
    console = rich.console.Console(stderr=True)
    options: dict = {"console": console, "transient": True, "disable": not console.is_terminal}
    yield from rich.progress.track(paths, "Reading clips", **options)


def _note(kind: str, places: list[str]) -> str:
    more = f"; and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
    return f"  {len(places)} x {kind}: {'; '.join(places[:_MOST_NAMED])}{more}"
