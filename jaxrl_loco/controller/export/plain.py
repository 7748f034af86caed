"""A controller as the plain network that rl_sar and Unitree's deploy code run, with their configs.

Those build the observation themselves and keep no state but the last action and a history, so only
a controller made of the terms that they know can be written so.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.controller.export.lowering import lower
from jaxrl_loco.controller.export.to_onnx import to_onnx
from jaxrl_loco.controller.policies import JaxPolicy
from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.unitree.models import MODELS
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks import observations
from jaxrl_loco.tasks.joystick.task import Joystick

# Each term's name in rl_sar, and in unitree_rl_lab.
_NAMES: dict[Any, tuple[str, str]] = {
    observations.gyro: ("ang_vel", "base_ang_vel"),
    observations.gravity: ("gravity_vec", "projected_gravity"),
    observations.command: ("commands", "velocity_commands"),
    observations.joint_offsets: ("dof_pos", "joint_pos_rel"),
    observations.joint_vel: ("dof_vel", "joint_vel_rel"),
    observations.last_action: ("actions", "last_action"),
}
_PER_JOINT = (observations.joint_offsets, observations.joint_vel, observations.last_action)


def require_plain(config: Config) -> None:
    if reason := next(_obstacles(config), None):
        raise InputError(
            f"rl_sar and Unitree's deploy code cannot run this controller, since {reason}. Train "
            "as ppo_go2_free does, or leave out --plain and use run_robot or the C controller."
        )


def plain_files(config: Config, policy: JaxPolicy, facts: Mapping[str, Any]) -> dict[str, bytes]:
    """Return the network and the two configs, by name. JSON is YAML too."""
    task = config.robot_task()
    (group,) = config.networks.actor_inputs
    terms = [term.function for term in task.observations[group].terms.values()]
    history, joints = task.observations[group].history, len(config.robot.joint_names)
    sizes = [joints if term in _PER_JOINT else 3 for term in terms]
    scale = task.action_scales(config.robot)
    low, high = (np.transpose(facts["joint_limits"]) - facts["home"]) / scale

    # Both can give each term's frames together, oldest first. Ours are frames, newest first.
    starts = history * (np.cumsum(sizes) - sizes)
    frames = [
        x + np.arange(history * n).reshape(history, n) for x, n in zip(starts, sizes, strict=True)
    ]
    order = np.hstack(frames)[::-1].ravel()

    def network(inputs: dict[str, jax.Array]) -> dict[str, jax.Array]:
        action = policy.act_on({group: inputs["obs"][order]})
        return {"actions": jnp.clip(action, -task.action_limit, task.action_limit)}

    motors = motor_order(facts["joint_names"])
    mapping = [motors.index(x) for x in facts["joint_names"]]
    env = config.build_env()
    assert isinstance(env, RobotEnv)
    torques = np.abs(env.scene.torque_range).min(axis=1)
    reach = np.clip([low, high], -task.action_limit, task.action_limit)
    rl_sar = {
        "model_name": "policy.onnx",
        "num_observations": sum(sizes),
        "observations": [_NAMES[term][0] for term in terms],
        "observations_history": list(range(history))[::-1] if history > 1 else [],
        "observations_history_priority": "term",
        "clip_obs": 100.0,
        "clip_actions_lower": reach[0].tolist(),
        "clip_actions_upper": reach[1].tolist(),
        **dict.fromkeys(("rl_kp", "fixed_kp"), facts["kp"]),
        **dict.fromkeys(("rl_kd", "fixed_kd"), facts["kd"]),
        "num_of_dofs": joints,
        "action_scale": scale.tolist(),
        "wheel_indices": [],
        **{f"{x}_scale": 1.0 for x in ("lin_vel", "ang_vel", "dof_pos", "dof_vel")},
        "commands_scale": [1.0] * 3,
        "torque_limits": np.nan_to_num(torques, posinf=1e3).tolist(),  # JSON has no infinity.
        "default_dof_pos": facts["home"],
        "joint_mapping": mapping,
    }
    gains = np.zeros((2, len(motors)))
    gains[:, mapping] = facts["kp"], facts["kd"]
    ranges = np.transpose(facts["command_range"]).tolist()
    axes = dict(zip(("lin_vel_x", "lin_vel_y", "ang_vel_z"), ranges, strict=True))
    action = {
        "scale": scale.tolist(),
        "offset": facts["home"],
        "clip": facts["joint_limits"],
        "joint_ids": None,  # Null is every joint. Some versions fail if the key is missing.
    }
    unitree = {
        "joint_ids_map": mapping,
        "step_dt": task.control_dt,
        "stiffness": gains[0].tolist(),
        "damping": gains[1].tolist(),
        "default_joint_pos": facts["home"],
        "commands": {"base_velocity": {"ranges": axes}},
        "actions": {"JointPositionAction": action},
        "observations": {
            _NAMES[term][1]: {
                "params": {},
                "clip": None,
                "scale": [1.0] * size,
                "history_length": history,
            }
            for term, size in zip(terms, sizes, strict=True)
        },
    }
    key = f"{config.robot.model if config.robot.model in MODELS else 'robot'}/jaxrl_loco"
    return {
        "policy.onnx": to_onnx(lower(network, {"obs": order.size}), {"obs": (order.size,)}, {}),
        "config.yaml": json.dumps({key: rl_sar}, indent=2).encode(),
        "deploy.yaml": json.dumps(unitree, indent=2).encode(),
    }


def motor_order(joint_names: Sequence[str]) -> list[str]:
    """Return Unitree's order of motors if the joints have Unitree's names, and else their own."""
    orders = (list(model.joint_limits) for model in MODELS.values())
    return next((order for order in orders if set(joint_names) <= set(order)), list(joint_names))


def _obstacles(config: Config) -> Iterator[str]:
    task, robot, networks = config.task, config.robot, config.networks
    if not isinstance(task, Joystick):
        yield "it does not follow a joystick"
        return
    if len(networks.actor_inputs) != 1 or networks.actor_memory:
        yield "its actor has a memory, or reads several observation groups"
    group = task.observations[networks.actor_inputs[0]]
    functions = [term.function for term in group.terms.values()]
    for name, term in group.terms.items():
        if term.function not in _NAMES or functions.count(term.function) > 1:
            yield f"they have no observation like its {name}"
    if task.gait_assist or task.clock or task.actions:
        yield "its targets are more than a scaled action (task.gait_assist, clock or actions)"
    if task.action_smoothing or group.smoothing:
        yield "it smooths its actions or its observations"
    if any(x.takes_torque for x in task.actuators.values()) or robot.wheels or robot.imu_quat:
        yield "it has torque actions, wheels or a turned IMU"
    if len(robot.driven_indices()) < len(robot.joint_names):
        yield "it drives only some of the joints"
    if not math.isclose(task.control_dt, 0.02):
        yield "rl_sar's robots run at 50 Hz"
