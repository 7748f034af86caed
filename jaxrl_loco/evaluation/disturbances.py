"""What the fitness drills and the live viewer do to robots by hand. Each is for a batch."""

import jax.numpy as jnp
import mujoco
import numpy as np
from jax.typing import ArrayLike

from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.state import Inertials
from jaxrl_loco.tasks.robot.state import RobotState

LONGEST_DELAY = 0.1  # s: the room that their delay lines have


def kicked(state: RobotState, velocity: ArrayLike) -> RobotState:
    """With this added to the base's, along the world's x and y."""
    qvel = state.physics.qvel.at[:, :2].add(velocity)
    return state.replace(physics=state.physics.replace(qvel=qvel))


def with_friction(state: RobotState, sliding: ArrayLike) -> RobotState:
    friction = state.hardware.friction.at[:, 0].set(sliding)
    return state.replace(hardware=state.hardware.replace(friction=friction))


def with_delay(state: RobotState, seconds: ArrayLike, model: mujoco.MjModel) -> RobotState:
    steps = jnp.rint(jnp.asarray(seconds) / model.opt.timestep)
    return state.replace(delay=jnp.full_like(state.delay, steps))


def carrying(model: mujoco.MjModel, payloads: np.ndarray) -> Inertials:
    """Of nominal robots, with these shares of their mass on their bases."""
    count = len(payloads)
    return vary_inertials(model, np.ones((count, model.nbody)), payloads, np.zeros((count, 3)))
