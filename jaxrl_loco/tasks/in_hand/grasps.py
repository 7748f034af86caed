"""Start states in which a hand has been seen to hold its own ball still."""

from typing import Any

import numpy as np
from mujoco.batch import Batch

from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.randomisation import Randomisation
from jaxrl_loco.physics.engines import native
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState
from jaxrl_loco.runtime.machine import usable_cores

GRASPS = 4  # for each hand

_ROUNDS = 40
_SETTLE_SECONDS = 0.6
_SCATTER, _NEAR = 0.008, 0.02  # m from the ball's place: where it is let go, and where it must stay
_STILL = 0.02  # m/s


def find_grasps(scene: Scene, config: Randomisation, inertials: Inertials, seed: int) -> np.ndarray:
    """Close each hand from random poses, at its least friction. Returns qpos [B, GRASPS, nq]."""
    robot = scene.robot.only_driven()
    count = len(inertials["body_mass"])
    model = scene.model
    rng = np.random.default_rng([seed, 1])
    batch = Batch(model, count, usable_cores())
    home = robot.per_joint(robot.home)
    friction: Any = np.array([[config.friction[0], config.twist_friction[0]]])
    gains: Any = robot.per_joint(robot.kp), robot.per_joint(robot.kd)
    targets = np.tile(home, (count, round(_SETTLE_SECONDS / model.opt.timestep), 1))
    grasps = np.zeros((count, GRASPS, model.nq), np.float32)
    found = np.zeros(count, int)

    for _ in range(_ROUNDS):
        if not (wanting := found < GRASPS).any():
            break
        qpos: Any = np.tile(scene.home_qpos, (count, 1))
        qpos[:, :3] += rng.uniform(-_SCATTER, _SCATTER, (count, 3))
        offsets = rng.uniform(-1, 1, (count, len(home)))
        qpos[:, scene.joint_qpos] += config.start_pose_offset * offsets
        rest: Any = np.zeros((count, model.nv))
        state = PhysicsState(qpos, rest, rest)
        native.load(batch, scene.grips, state, inertials, Hardware(friction, *gains))
        batch.rollout(targets.shape[1], targets[wanting], record=(), ids=wanting)

        is_near = np.linalg.norm(batch.qpos[:, :3] - scene.home_qpos[:3], axis=1) < _NEAR
        held = wanting & is_near & (np.linalg.norm(batch.qvel[:, :3], axis=1) < _STILL)
        grasps[held, found[held]] = batch.qpos[held]
        found += held

    if not found.all():
        raise InputError(
            f"{np.sum(found == 0)} of {count} hands cannot hold their ball in robot.home. Change "
            "that or task.ball, or narrow the ball's ranges in task.randomisation."
        )
    return grasps[np.arange(count)[:, None], np.arange(GRASPS) % found[:, None]]
