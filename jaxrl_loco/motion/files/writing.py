"""Writing a clip as a CSV file that names its columns."""

from pathlib import Path

import numpy as np

from jaxrl_loco.paths import replacing
from jaxrl_loco.robots.robot import Robot

_BASE = ("x", "y", "z", "qw", "qx", "qy", "qz")


def write_clip(path: Path, poses: np.ndarray, robot: Robot, dt: float) -> None:
    rows = np.column_stack([np.arange(len(poses)) * dt, poses])
    header = ",".join(("time", *_BASE, *robot.joint_names))
    with replacing(path) as draft:
        np.savetxt(draft, rows, "%.5f", ",", header=header, comments="", encoding="utf-8")
