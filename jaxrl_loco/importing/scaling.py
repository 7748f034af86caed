"""The changes that fit a built-in recipe to an imported robot."""

import itertools
from fnmatch import fnmatchcase
from typing import Any

import mujoco
import numpy as np

from jaxrl_loco.config.schema import leaves
from jaxrl_loco.importing.importer import Imported
from jaxrl_loco.importing.scene_file import LINKAGE_TIMESTEP
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.scene import at_home
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.joystick.task import Joystick

_FREQUENCIES = (1.0, 3.5)  # strides a second
_SPEED_USED = 0.8  # the share of a motor's top speed that lifting a foot may take
_WHEEL_ACTIONS = 2.5  # units of action, at the top commanded speed
_GUESSED_FRICTION = (0.3, 3.0)  # factors on it
_LARGEST_GROUND = 2.0  # a factor on its steps, whose treads and tiles do not grow
_RUNNING = 0.5  # a run's speed, over that of a foot swung at its motors' top speed
_SIDESTEP_USED = 0.5  # the share of the hips' sideways range that commands may take
_LEAST_SIDEWAYS = 0.4  # a factor on the sideways and turning commands
_USUAL_LIFT = 0.082  # m, by the Go1's `lift`
_KICKS = ("task.events.kick.params.speed", "task.curricula.kick.start")
_OF_STEPPING = ("foot_lift", "gait_contacts", "low_swing")
# The Go2's recipe leaves its posture nearly free. Another robot then drifts onto its joints' stops.
_FIRM_POSTURE = {
    "task.rewards.joint_limits.weight": -25.0,
    "task.rewards.joint_limits.params.soft": 0.8,
    "task.rewards.splay.weight": -2.5,
    "task.rewards.pose_error.weight": -0.5,
}

Changes = dict[str, Any]


def scaled(imported: Imported, recipe: Config, agile: bool = False) -> Changes:
    """Similar gaits have speeds and periods that go as the root of the height."""
    robot = imported.robot.only_driven()
    model = robot_spec(robot.model).compile()
    task = recipe.task
    assert isinstance(task, Joystick)
    size = imported.height / float(LeggedScene(recipe.robot, recipe.physics).home_qpos[2])
    usual = min(task.gait_frequency / size**0.5, _FREQUENCIES[1])
    quickest = _quickest_gait(model, robot)
    frequency = min(usual, max(quickest, _FREQUENCIES[0]))
    pace = min(1, size / 0.6) ** 0.5  # The recipes leave room for a somewhat smaller robot.
    pace *= 1 if robot.wheels else frequency / usual
    speeds = np.array([pace, 0 if robot.wheels else pace, 1])  # Wheels do not roll sideways.

    changes: Changes = {
        "task.gait_frequency": _tidy(frequency),
    }
    changes |= _actions(imported, model, task, pace * task.commands.high[0], agile)
    changes |= _multiplied(recipe, _factors(imported, recipe, speeds))
    changes |= _stepping(imported, task)
    if task.terrain:
        lengths = ("task.terrain.step_height", "task.height_scan.ahead", "task.height_scan.left")
        changes |= _multiplied(recipe, dict.fromkeys(lengths, min(size, _LARGEST_GROUND)))
    if agile:
        changes |= _within_reach(imported, recipe, changes)
        changes |= _FIRM_POSTURE if len(robot.feet) > 2 else {}
    if task.gait_quickening:  # The legs must keep up at the top speed too.
        room = max(quickest - frequency, 0) / changes["task.commands.high"][0]
        changes["task.gait_quickening"] = _tidy(min(task.gait_quickening, room))
    changes |= _physics(imported, model, recipe, size)
    if not imported.has_friction:
        changes["task.randomisation.joint_friction_scale"] = _GUESSED_FRICTION
    if not robot.mirror_joints:
        changes["networks.symmetric"] = False
    return changes


def _within_reach(imported: Imported, recipe: Config, asked: Changes) -> Changes:
    """Ask for no more speed than the motors have, and no wider a sidestep than the hips allow."""
    robot = imported.robot.only_driven()
    scene = LeggedScene(imported.robot, recipe.physics)
    data = at_home(scene.model, imported.robot)
    top_speeds = robot.per_joint(robot.top_speed, np.inf)
    forward, left, yaw = asked["task.commands.high"]
    if robot.wheels:
        radius = _wheel_radius(scene.model, robot)
        fastest, sideways = _SPEED_USED * radius * top_speeds[robot.is_wheel()].min(), 1.0
    else:
        fastest = _RUNNING * imported.height * np.median(top_speeds)
        joints = [scene.model.joint(name).id for name in robot.joint_names]
        room = np.abs(scene.joint_limits.T - robot.home).min(axis=0)
        hip_rolls = (np.abs(data.xaxis[joints, 0]) > 0.7) & (
            data.xanchor[joints, 2] > data.qpos[2] - imported.height / 2
        )
        angle = min(room[hip_rolls].min(), 1) if hip_rolls.any() else 0
        sweep = 2 * imported.height * np.tan(angle)  # m, in the half stride that a foot is down
        widest = _SIDESTEP_USED * sweep * 2 * asked["task.gait_frequency"]
        lever = np.ptp(data.geom_xpos[scene.feet, 0]) / 2
        sideways = np.clip(widest / (left + lever * yaw), _LEAST_SIDEWAYS, 1)

    # It must outrun a push to recover.
    changes: Changes = {path: _tidy(min(fastest / forward, 1) * asked[path]) for path in _KICKS}
    for path in ("task.commands.low", "task.commands.high", "task.curricula.speed.start"):
        forward, *others = asked[path]
        speeds = np.clip(forward, -fastest, fastest), *sideways * np.array(others)
        changes[path] = tuple(map(_tidy, speeds))
    return changes


def _wheel_radius(model: mujoco.MjModel, robot: Robot) -> float:
    return model.geom(robot.feet[robot.joint_feet[robot.is_wheel().argmax()]]).size[0]


def _quickest_gait(model: mujoco.MjModel, robot: Robot) -> float:
    """The strides a second at which `lift` is as fast as a motor goes, or its damping allows."""
    damping = np.maximum(robot.per_joint(robot.joint_damping, 0), 1e-6)
    top_speed = np.minimum(
        robot.per_joint(robot.top_speed, np.inf), _efforts(model, robot) / damping
    )
    return float(_SPEED_USED / (2 * np.pi * np.abs(robot.lift) / top_speed).max(initial=1e-6))


def _actions(
    imported: Imported, model: mujoco.MjModel, task: Joystick, top_speed: float, agile: bool
) -> Changes:
    robot = imported.robot
    scale = float(np.median(np.array(task.action_scale)))
    if imported.has_servos or agile:  # A unit of action should not ask for over a motor's torque.
        legs = robot.only_driven()
        give = _efforts(model, legs) / np.maximum(legs.per_joint(legs.kp), 1e-6)
        scale = float(np.clip(np.median(give), scale / 3, scale))
    if not robot.wheels:
        return {"task.action_scale": _tidy(scale)}
    wheel_speed = top_speed / _wheel_radius(model, robot)
    scales = np.where(robot.is_wheel(), wheel_speed / _WHEEL_ACTIONS, scale)
    return {"task.action_scale": tuple(map(_tidy, scales)), "task.gait_assist": 0.0}


def _factors(imported: Imported, recipe: Config, speeds: np.ndarray) -> Changes:
    """By patterns of settings' paths. Not every recipe has every one."""
    robot = imported.robot.only_driven()
    stiffness = np.median(robot.per_joint(robot.kp)[~robot.is_wheel()])
    stiffness /= np.median(recipe.robot.only_driven().kp)
    mass = imported.mass / LeggedScene(recipe.robot, recipe.physics).mass
    pace = speeds[0]
    return {
        "task.commands.low": speeds,
        "task.commands.high": speeds,
        "task.commands.rough_speed": pace,
        "task.curricula.speed.start": speeds,
        "task.randomisation.push_speed": pace,
        **dict.fromkeys(_KICKS, pace),
        "task.events.drag.params.force": mass,
        "task.events.drag.params.torque": mass,
        "task.rewards.track_*speed*.params.width": pace,
        "task.rewards.power.params.least_speed": pace,
        "task.rewards.power.weight": 1 / mass,
        "task.rewards.torque.weight": 1 / stiffness**2,
    }


def _multiplied(recipe: Config, factors: Changes) -> Changes:
    changes: Changes = {}
    for (path, value), pattern in itertools.product(leaves(recipe), factors):
        if fnmatchcase(path, pattern) and value:
            product = factors[pattern] * np.array(value)
            changes[path] = tuple(map(_tidy, product)) if product.ndim else _tidy(product)
    return changes


def _stepping(imported: Imported, task: Joystick) -> Changes:
    if imported.robot.wheels:
        return {f"task.rewards.{name}": None for name in _OF_STEPPING if name in task.rewards}
    changes = {"task.rewards.foot_lift.params.width": _tidy(0.5 * imported.lift_height)}
    for name, most in (("foot_lift", 0.85), ("low_swing", 0.75)):
        if name in task.rewards:  # A recipe that asks for low steps asks it of any robot.
            params: dict = task.rewards[name].params
            share = min(params["height"] / _USUAL_LIFT, most)
            changes[f"task.rewards.{name}.params.height"] = _tidy(share * imported.lift_height)
    return changes


def _physics(imported: Imported, model: mujoco.MjModel, recipe: Config, size: float) -> Changes:
    timestep = recipe.physics.timestep / (2 if size < 0.5 else 1)
    if model.njnt > 1 + len(imported.robot.joint_names):
        timestep = min(timestep, LINKAGE_TIMESTEP)
    changes: Changes = {"physics.timestep": timestep} if timestep != recipe.physics.timestep else {}
    if imported.legs_meet:  # Then it is worth its cost on MJX too.
        changes["physics.self_collision"] = True
    return changes


def _efforts(model: mujoco.MjModel, robot: Robot) -> np.ndarray:
    return model.jnt_actfrcrange[[model.joint(name).id for name in robot.joint_names], 1]


def _tidy(value: float) -> float:
    return float(f"{value:.2g}") + 0.0
