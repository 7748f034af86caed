"""The built-in clip: a squat, a wave if the robot has the G1's arms, and a march in place."""

import mujoco
import numpy as np

from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot

_SECONDS = 9.0
_SQUAT, _WAVE, _MARCH = (0.5, 3.0), (3.0, 5.7), (5.7, 8.7)  # from and to, s
_STRIDES = 4
# From home, rad: to raise the arm, and then to and fro.
_ARM = {
    "right_shoulder_pitch_joint": (-1.5, 0.0),
    "right_shoulder_roll_joint": (-0.5, 0.0),
    "right_shoulder_yaw_joint": (0.0, 0.45),
    "right_elbow_joint": (-0.9, 0.0),
}


def routine(robot: Robot, dt: float) -> np.ndarray:
    """Rows of position, quaternion (w, x, y, z) and joint angles."""
    time = np.arange(round(_SECONDS / dt) + 1) * dt
    squat, wave, march = (np.clip((time - a) / (b - a), 0, 1) for a, b in (_SQUAT, _WAVE, _MARCH))

    cycles = _STRIDES * march[:, None] + np.array(robot.gait_offsets)
    swing = np.maximum(np.sin(2 * np.pi * cycles), 0) ** 1.5 * ((march > 0) & (march < 1))[:, None]
    bend = 1.6 * np.sin(np.pi * squat[:, None]) ** 2 + 1.2 * swing[:, robot.joint_feet]
    angles = np.array(robot.home) + bend * np.array(robot.lift)

    raised = np.sin(np.pi / 2 * np.clip(4 * np.minimum(wave, 1 - wave), 0, 1)) ** 2
    for name, (lift, sweep) in _ARM.items():
        if name in robot.joint_names:
            angles[:, robot.joint_names.index(name)] += raised * (
                lift + sweep * np.sin(8 * np.pi * wave)
            )

    level = np.tile([1.0, 0, 0, 0], (len(time), 1))
    return np.hstack([_base_places(robot, angles), level, angles])


def _base_places(robot: Robot, angles: np.ndarray) -> np.ndarray:
    """That keep the lowest foot on the floor, and the feet's middle where it was."""
    scene = LeggedScene(robot, Physics(weld_below=0))
    data = mujoco.MjData(scene.model)
    places = []
    for pose in angles:
        for name, angle in zip(robot.joint_names, pose, strict=True):
            data.joint(name).qpos = angle
        mujoco.mj_kinematics(scene.model, data)
        feet = data.geom_xpos[scene.feet] - data.qpos[:3]
        soles = feet[:, 2] - scene.model.geom_size[scene.feet, 0]
        places.append([*-feet[:, :2].mean(axis=0), -soles.min()])
    return np.array(places)
