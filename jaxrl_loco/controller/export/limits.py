"""What a control loop needs to keep a robot safe: an export's limits, damping and kinematics."""

from collections.abc import Sequence

import mujoco
import numpy as np

from jaxrl_loco.hardware.control.safety import DAMPING_KD
from jaxrl_loco.robots.catalogue import joint_limits, robot_spec
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.commands import as_drawn

_LEG_TORQUE = 20.0  # N m. A robot whose motors are all weaker gets less damping in proportion.


def safety_facts(config: Config) -> dict[str, object]:
    robot = config.robot
    model = robot_spec(robot.model).compile()
    joints = [model.joint(name).id for name in robot.joint_names]
    torques = np.where(model.jnt_actfrclimited[joints], model.jnt_actfrcrange[joints, 1], np.inf)
    damping = DAMPING_KD * min(1, torques.max() / _LEG_TORQUE)
    return {
        "joint_limits": joint_limits(robot.model, robot.joint_names).tolist(),
        "command_range": config.robot_task().command_range(),
        "most_cornering": config.robot_task().most_cornering(),
        "signal_ranges": {
            name: (part.low, part.high)
            for name, part in config.robot_task().command_parts.items()
            if part.function is as_drawn
        },
        "damping_kd": np.maximum(robot.per_joint(robot.kd), damping).tolist(),
        "joint_frames": joint_frames(model, robot.joint_names),
    }


def joint_frames(model: mujoco.MjModel, names: Sequence[str]) -> dict[str, dict[str, object]]:
    """Return each joint's parent joint, axis and position, in the base's frame at zero angles."""
    data = mujoco.MjData(model)
    for name in names:
        data.joint(name).qpos = 0
    mujoco.mj_kinematics(model, data)
    base = data.body(1)
    to_base = base.xmat.reshape(3, 3).T

    def parent(name: str) -> str | None:
        dof = model.dof_parentid[model.joint(name).dofadr[0]]
        if dof < 0 or model.dof_bodyid[dof] == base.id:
            return None
        return model.joint(model.dof_jntid[dof]).name

    return {
        name: {
            "parent": parent(name),
            "axis": (to_base @ data.joint(name).xaxis).round(4).tolist(),
            "position": (to_base @ (data.joint(name).xanchor - base.xpos)).round(4).tolist(),
        }
        for name in names
    }
