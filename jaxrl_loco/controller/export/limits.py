"""What a control loop needs to keep a robot safe: an export's limits, damping and kinematics."""

import numpy as np

from jaxrl_loco.hardware.control.safety import DAMPING_KD
from jaxrl_loco.robots.catalogue import joint_frames, joint_limits, robot_spec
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
