"""An export's README.txt."""

from collections.abc import Mapping
from string import Template
from typing import Any

import numpy as np

from jaxrl_loco import __version__
from jaxrl_loco.controller.export.to_c import template
from jaxrl_loco.errors import printable
from jaxrl_loco.runs.folders import Run
from jaxrl_loco.tasks.task import Task

_MEANINGS = {
    "gyro": "rad/s",
    "gravity": "the unit vector; 0, 0, -1 when the IMU is level",
    "joint_pos": "rad",
    "joint_vel": "rad/s",
    "command": "see below",
    "height_scan": "m: the base's height over each point of the config's task.height_scan",
    "depth": "m along the optical axis, from the top left, row by row; 0 is no reading",
    "reference": "see below; row by row",
    "lidar": "m along each ray of the config's task.lidar; 0 is no reading",
    "state": "zeros at first, then the last step's next_state",
    "joint_targets": "output, rad",
    "action": "output: the floats, in the environment's units, then each choice's index from 0",
    "next_state": "output: the next step's state",
}
_MEMORY = " The state's last {} numbers are the network's memory."
_FRAME = "The base's frame has x forward, y left and z up.\n"
_LEGGED_START = "the robot hung clear of the floor"
_HAND_START = "the hand empty and your fingers clear of it"
_TURNED_IMU = """\
The IMU is turned in it by the quaternion {} (w, x, y, z).
Give gyro and gravity in the IMU's own frame, as it measures them.
"""
_WHEELS = """
The wheels are {}.
Their targets are speeds, in rad/s, and their motors apply

    torque = kd * (target - speed)
"""
_TORQUES = """
The targets of {}
are torques, in N m, for their motors to apply as they are.
"""
_LOOPS = """\
robot_loop.py and robot_loop.c are each a complete control loop, to join to your robot's SDK.
Neither moves the robot until start is pressed. robot_runtime holds the Python one's states and
safety rules.
"""
_WALKING = "Both keep its speed within 1 m/s until you raise that.\n"
_UNITREE = (
    "For a Unitree Go2 or G1 there is nothing to write: use python -m jaxrl_loco.run_robot.\n"
)


def describe(
    run: Run,
    iteration: int,
    facts: Mapping[str, Any],
    vectors: dict[str, np.ndarray],
    differences: dict[str, float | None],
) -> str:
    task = run.config.task
    other = "see below" if "joint_targets" in vectors else "one frame, flattened"
    return Template(template("README.txt")).substitute(
        name=printable(run.config.name),
        iteration=iteration,
        version=__version__,
        steps=len(vectors["state"]),
        memory=_MEMORY.format(facts["memory_size"]) if facts["memory_size"] else "",
        vectors="\n".join(
            f"  {name:<15}{x.shape[1]:<6}{_MEANINGS.get(name, other)}"
            for name, x in vectors.items()
        ),
        robot=_of_robot(task, facts, bool(run.config.robot.feet))
        if "joint_targets" in vectors
        else "",
        differences="\n".join(
            f"  {k.upper():<6}{'not checked: there was no compiler' if x is None else f'{x:.1e}'}"
            for k, x in differences.items()
        ),
    )


def _of_robot(task: Task, facts: Mapping[str, Any], has_feet: bool) -> str:
    columns = ("joint_names", "kp", "kd", "damping_kd", "home", "start_pose", "joint_limits")
    is_steered = facts["command_range"] is not None
    rows = zip(*(facts[column] for column in columns), strict=True)
    return Template(template("README_robot.txt")).substitute(
        dt=facts["control_dt"],
        task=task.instructions(),
        frame=_FRAME if has_feet else "",
        start=_LEGGED_START if has_feet else _HAND_START,
        imu=_TURNED_IMU.format(facts["imu_quat"]) if abs(facts["imu_quat"][0]) < 1 else "",
        wheels="".join(
            text.format(printable(", ".join(facts[name])))
            for name, text in (("wheels", _WHEELS), ("torque_joints", _TORQUES))
            if facts[name]
        ),
        loops=""
        if facts["torque_joints"]
        else _LOOPS + _WALKING * is_steered + _UNITREE * has_feet + "\n",
        joints="\n".join(
            f"  {printable(name):<28} kp {kp:<7.5g} kd {kd:<7.5g} damping {damping:<7.3g} "
            f"home {home:<8.4f} start {start:<8.4f} limits {low:.4g} to {high:.4g}"
            for name, kp, kd, damping, home, start, (low, high) in rows
        ),
    )
