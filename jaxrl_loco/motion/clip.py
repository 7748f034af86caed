"""A clip's settings, and turning its file into frames that the config itself can hold."""

import dataclasses
import io
import numbers
import os
import sys
from typing import Literal, Self

import numpy as np
from scipy.spatial.transform import Rotation

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.config.validation import validate
from jaxrl_loco.errors import InputError, printable, warn
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.files.reading import read_poses
from jaxrl_loco.motion.files.repairs import mended_stretch
from jaxrl_loco.motion.files.timing import Timing, resample
from jaxrl_loco.motion.routine import routine
from jaxrl_loco.paths import PathLike, expand_home
from jaxrl_loco.robots.robot import Robot


@settings
class Clip:
    file: str | None = setting(
        None,
        "CSV, NPZ, NPY, JSON or pickle, or a folder of them; None is a built-in routine.",
        positional=True,
    )
    fps: float | None = setting(
        None, "Frame rate; None is the file's, or else 30.", at_least=1, at_most=10_000
    )
    start_seconds: float = setting(0.0, "Start time in the file, s.", at_least=0)
    end_seconds: float | None = setting(None, "End time, s; None is the file's end.", above=0)
    quaternion_order: Literal["auto", "xyzw", "wxyz"] = setting(
        "auto", "auto follows the file's header, or else its format's convention."
    )
    joint_order: Literal["auto", "robot", "breadth_first"] = setting(
        "auto", "For files without joint names; breadth_first is Isaac Lab's."
    )
    upright_only: bool = setting(False, "Cut lying, kneeling and crawling from a folder's clips.")
    stored_frames: str = setting("", "Set by the run: its copy of the frames.")

    def check(self) -> None:
        if self.stored_frames and not self.stored_frames.startswith("# ("):
            raise InputError("stored_frames is for a run to fill in. Give your frames as a file.")

    def loaded(self, robot: Robot, dt: float, path: str = "task.clip") -> Self:
        """Its first line says what the frames were made from, so that a change reads them again."""
        source = self._source(dt)
        if self.stored_frames.startswith(f"# {source}\n"):
            return self
        if self.file and expand_home(self.file).is_dir():
            raise InputError(
                f"{path}: {self.file} is a folder, and this controller would carry its clips. Give "
                "one file, or train appo_g1_general, or set task.reference_times."
            )
        try:
            rows = self._read(self.file, robot, dt) if self.file else self._built_in(robot, dt)
        except InputError as error:
            raise InputError(f"{path}: {self.file or 'the built-in clip'} {error}") from None
        rows = _from_origin(rows)
        np.savetxt(text := io.StringIO(), rows.round(5) + 0.0, "%.5f", ",", header=source)
        return dataclasses.replace(self, stored_frames=text.getvalue())

    def streamed(self, robot: Robot, dt: float) -> Self:
        """Load a file. A folder is too large to store, so only its whole path is, with a slash."""
        if self.file and expand_home(self.file).is_dir():
            folder = f"{expand_home(self.file).absolute().as_posix().rstrip('/')}/"
            return dataclasses.replace(self, file=folder, stored_frames="")
        return self if self.is_folder or self.file == "" else self.loaded(robot, dt)

    @property
    def is_folder(self) -> bool:
        """Once it is `streamed`."""
        return bool(self.file and self.file.endswith("/"))

    @property
    def frames(self) -> int:
        """Once it is loaded."""
        return self.stored_frames.count("\n") - 1

    def rows(self, robot: Robot) -> np.ndarray:
        """[T, 7 + J], a control period apart: position, quaternion (w, x, y, z), joint angles."""
        try:
            rows = np.loadtxt(io.StringIO(self.stored_frames), delimiter=",", ndmin=2)
        except ValueError:
            rows = np.empty((0, 0))
        if len(rows) < 2 or rows.shape[1] != 7 + len(robot.joint_names):
            raise InputError(
                "task.clip.stored_frames do not fit this robot. Set task.clip.file instead."
            )
        return rows

    def _source(self, dt: float) -> str:
        layout = self.quaternion_order, self.joint_order
        return ascii((self.file, self.fps, self.start_seconds, self.end_seconds, *layout, dt))

    def _built_in(self, robot: Robot, dt: float) -> np.ndarray:
        rows = routine(robot, dt)
        timing = Timing.even(len(rows), 1 / dt)
        return resample(rows, timing, timing.stretch(self.start_seconds, self.end_seconds, dt))

    def _read(self, file: str, robot: Robot, dt: float) -> np.ndarray:
        kinematics = Kinematics(robot)
        poses = read_poses(
            expand_home(file), kinematics, self.fps, self.quaternion_order, self.joint_order
        )
        times = poses.timing.stretch(self.start_seconds, self.end_seconds, dt)
        notices = [*poses.notices, *poses.timing.check_gaps(times)]
        rows, repairs = mended_stretch(poses.rows, poses.timing, times, kinematics)

        start = f" from {times[0]:g} s on" if times[0] else ""
        distance = np.linalg.norm(np.diff(rows[:, :2], axis=0), axis=1).sum()
        extent = f"{times[-1] - times[0]:.2f} s{start}, {distance:.2f} m travelled"
        print(printable(f"Clip {file}: {poses.description}; {extent}."), file=sys.stderr)
        for notice in notices + repairs:
            warn(f"{file} {notice}")
        return rows


def read_clip(clip: Clip | PathLike, robot: Robot, dt: float) -> np.ndarray:
    """The rows [T, 7 + J] that training would use. What was read is said on stderr.

    A row is the base's position, its quaternion (w, x, y, z), and the angles of
    `robot.joint_names`. The first is above the origin, and faces along x.

    Args:
        clip: its settings, or just its file.
        robot: who is to follow it.
        dt: the time between rows in seconds, as `task.control_dt`.
    """
    if isinstance(clip, str | os.PathLike):
        clip = Clip(os.fspath(clip))
    if not isinstance(clip, Clip):
        raise InputError(f"read_clip needs a Clip or a file's path, not {clip!r:.100}.")
    if not isinstance(robot, Robot) or not robot.feet:
        raise InputError("read_clip needs a Robot with feet, such as g1() or config.robot.")
    if not isinstance(dt, numbers.Real) or not 1e-4 <= dt <= 1:
        raise InputError(f"dt cannot be {dt!r:.100}. Give the control period, from 0.0001 to 1 s.")
    robot = validate(robot, "robot")
    return validate(clip, "task.clip").loaded(robot, float(dt)).rows(robot)


def _from_origin(rows: np.ndarray) -> np.ndarray:
    """Moved and turned, so that it starts above the origin and faces along x."""
    turns = Rotation.from_quat(rows[:, 3:7], scalar_first=True)
    back = Rotation.from_rotvec([0, 0, -2 * np.arctan2(rows[0, 6], rows[0, 3])])
    places = back.apply(rows[:, :3] - rows[0, :3] * [1, 1, 0])
    return np.hstack(
        [places, (back * turns).as_quat(canonical=True, scalar_first=True), rows[:, 7:]]
    )
